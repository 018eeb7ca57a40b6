// Selecting decisions, and clearing away those that are settled.

import { isCooling } from "./cooling.js";
import { hasDraft } from "./morph.js";

const decisions = () => [...document.querySelectorAll(".decision")];
const isSettled = (node) => node.hasAttribute("data-settled");

// The selection is the focus, so it follows a decision and never a place in the list.
export const selected = () => document.activeElement?.closest(".decision");

export function sweep({ evenDrafts = false } = {}) {
  const settled = [...document.querySelectorAll("[data-settled]")].filter((node) => evenDrafts || !hasDraft(node));
  for (const node of settled) node.remove();
}

// The cards that the broker is to draw as they are. With nobody near, it may arrange them anew.
// A further prompt may join the last card, since nothing lies below that one.
export function kept(isNear) {
  const cards = [...document.querySelectorAll("#queue .decision")];
  const mayGrow = (card) => card === cards.at(-1) && !card.matches(":hover, :focus-within") && !hasDraft(card);
  return cards
    .filter((card) => !isSettled(card) && (isNear || hasDraft(card)))
    .map((card) => card.dataset.covers + (mayGrow(card) ? "+" : ""))
    .join(" ");
}

export function step(forwards) {
  const all = forwards ? decisions() : decisions().reverse();
  const current = selected();
  const waiting = (node) => !isSettled(node);
  const next =
    all.slice(all.indexOf(current) + 1).find(waiting) ?? all.findLast(waiting);
  sweep();
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

// A key decides only what is in sight. Otherwise it brings that into sight.
export function press(key) {
  const decision = selected();
  const button = decision?.querySelector(`[aria-keyshortcuts="${key}"]`);
  if (!button || isSettled(decision) || isCooling(button)) return;
  const { top, bottom } = decision.getBoundingClientRect();
  const margin = 80;
  if (bottom < margin || top > innerHeight - margin) decision.scrollIntoView({ block: "nearest" });
  else button.click();
}
