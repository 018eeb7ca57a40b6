// A button that takes the place of another cannot be pressed at once, since the press, such as the
// second half of a double tap, was meant for the one before.

const COOLING_MS = 700;

// What pressing it would do. A form's `also` grows when a card takes in another prompt.
const effectOf = (button) =>
  [button.form?.getAttribute("action"), button.form?.elements.also?.value, button.value, button.textContent].join("\n");

const inSight = () =>
  [...document.querySelectorAll("main form[method=post] button")]
    .filter((button) => button.checkVisibility({ visibilityProperty: true }))
    .map((button) => ({ button, effect: effectOf(button), box: button.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > 0 && box.top < innerHeight);

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

const cooling = new WeakMap();
export const isCooling = (button) => cooling.has(button);

function cool(button) {
  cooling.get(button)?.cancel();
  // An animation is no attribute, so drawing the page again does not end it.
  const animation = button.animate({ opacity: [0.4, 0.4], pointerEvents: ["none", "none"] }, COOLING_MS);
  cooling.set(button, animation);
  animation.onfinish = () => cooling.delete(button);
}

export function shifting(change) {
  const before = inSight();
  change();
  for (const { button, effect, box } of inSight()) {
    const displaces = (old) => old.effect !== effect && (old.button === button || overlap(old.box, box));
    if (before.some(displaces)) cool(button);
  }
}
