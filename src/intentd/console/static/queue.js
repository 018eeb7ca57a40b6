// Selecting decisions, and clearing away those that are settled.

import { hasDraft } from "./morph.js";

const decisions = () => [...document.querySelectorAll(".decision")];
const isSettled = (node) => node.hasAttribute("data-settled");

// The selection is the focus, so it follows a decision and never a place in the list.
export const selected = () => document.activeElement?.closest(".decision");

export function sweep({ evenDrafts = false } = {}) {
  for (const node of document.querySelectorAll("[data-settled]")) {
    if (evenDrafts || !hasDraft(node)) node.remove();
  }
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
  if (!button || isSettled(decision)) return;
  const { top, bottom } = decision.getBoundingClientRect();
  const margin = 80;
  if (bottom < margin || top > innerHeight - margin) decision.scrollIntoView({ block: "nearest" });
  else button.click();
}
