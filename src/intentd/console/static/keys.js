// The keyboard. The help overlay in page.html lists these.

import { home } from "./address.js";
import { press, selected, step } from "./queue.js";

const help = document.getElementById("keys");
let going = false;

function whileTyping(event) {
  if (event.key === "Escape") {
    if (selected()) selected().focus();
    else event.target.blur();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.form?.querySelector("[data-sends]")?.click();
  }
}

function search() {
  const field = document.getElementById("search");
  if (field) field.select();
  else location.assign(`${home}/history#search`);
}

const actions = {
  j: () => step(true),
  k: () => step(false),
  a: (event) => event.repeat || press("a"),
  r: (event) => event.repeat || press("r"),
  n: () => selected()?.querySelector("textarea")?.focus(),
  g: () => (going = true),
  "/": search,
  "?": () => help.showModal(),
};

document.addEventListener("keydown", (event) => {
  if (event.isComposing || help.open) return;
  if (event.target.closest("input, textarea, select")) return whileTyping(event);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // However long after `g` it comes, an `a` is meant for Agents and must not approve.
  if (going) {
    going = false;
    document.querySelector(`[data-go="${CSS.escape(event.key)}"]`)?.click();
  } else if (Object.hasOwn(actions, event.key)) {
    event.preventDefault();
    actions[event.key](event);
  }
});

const opener = document.getElementById("show-keys");
opener.hidden = false;
opener.addEventListener("click", () => help.showModal());
