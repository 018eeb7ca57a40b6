// Bringing the page up to date in place, so that typed text, focus, scrolling and open details stay.

const keyOf = (node) =>
  node.nodeType === Node.ELEMENT_NODE
    ? (node.getAttribute("id") ?? node.dataset.key ?? node.getAttribute("action") ??
      (node.nodeName === "OPTION" ? node.value : ""))
    : "";

const isChanged = (field) =>
  field.matches("[type=checkbox], [type=radio]")
    ? field.checked !== field.defaultChecked
    : field.value !== field.defaultValue;

export const hasDraft = (node) =>
  [...(node.querySelectorAll?.("textarea, input:not([type]), .options input") ?? [])].some(isChanged);

// It stays where it is, with what was typed in it, but can no longer be sent.
export function settle(node, outcome) {
  node.dataset.settled = "";
  for (const field of node.querySelectorAll("textarea")) field.readOnly = true;
  const label = node.querySelector(".outcome") ?? document.createElement("span");
  label.className = "outcome";
  label.textContent = label.title = outcome;
  node.querySelector(".reply")?.append(label);
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-settled") || old.isEqualNode(fresh)) return;
  if (fresh.hasAttribute("data-outcome")) return settle(old, fresh.dataset.outcome);
  // This goes on meaning what it meant when it was first read.
  if (old.matches("[data-holds]:not(details:not([open]))")) return;
  // A form that has had no reply keeps its intent_id, so that sending it again does nothing twice.
  if (old.nodeName === "FORM" && old.hasAttribute("data-unanswered")) return;
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// In a steady list nothing leaves or changes its place, and what is new goes last.
function morphChildren(old, fresh) {
  const steady = old.hasAttribute("data-steady");
  const childrenOf = (parent) => [...(steady ? parent.children : parent.childNodes)];
  const identity = (node) => `${node.nodeName} ${keyOf(node)}`;
  const unmatched = new Map();
  for (const node of childrenOf(old)) {
    if (!unmatched.has(identity(node))) unmatched.set(identity(node), []);
    unmatched.get(identity(node)).push(node);
  }
  const pairs = childrenOf(fresh).map((node) => [unmatched.get(identity(node))?.shift(), node]);
  const gone = new Set([...unmatched.values()].flat());
  for (const node of gone) {
    if (!steady && !hasDraft(node)) node.remove();
    else if (!node.hasAttribute("data-settled")) settle(node, "No longer waiting");
  }
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (steady) {
      if (!kept && !node.hasAttribute("data-outcome")) old.append(node);
      continue;
    }
    // Moving an element would take its focus away, so blank text and drafts are stepped over.
    if (kept?.nodeType === Node.ELEMENT_NODE) {
      while (next && next !== kept && (gone.has(next) || next.nodeType !== Node.ELEMENT_NODE)) {
        next = next.nextSibling;
      }
    }
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}
