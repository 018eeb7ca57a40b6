// Every page works without this script. It adds live updates, keys and notifications.

import { ROOT, home, remember } from "./address.js";
import "./keys.js";
import { listen, refresh } from "./live.js";
import { settle } from "./morph.js";
import { sweep } from "./queue.js";

const SAID_MS = 4_000;
const READING_MS_PER_CHARACTER = 80;
const byId = (id) => document.getElementById(id);

remember();

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `intentd_zone=${zone}; path=${ROOT}; max-age=31536000; samesite=lax`;
if (location.hash === "#search") byId("search")?.focus();

const thisTask = document.querySelector(".graph .this");
if (thisTask) {
  const frame = thisTask.closest(".scrolls");
  const [box, seen] = [thisTask, frame].map((each) => each.getBoundingClientRect());
  frame.scrollTo(box.x - seen.x - (seen.width - box.width) / 2, box.y - seen.y - seen.height / 2);
}

let known = new Set(JSON.parse(byId("waiting").dataset.events));

function showWaiting(waiting) {
  const title = document.title.replace(/^\(\d+\) /, "");
  document.title = waiting.length ? `(${waiting.length}) ${title}` : title;
  byId("waiting").textContent = waiting.length || "";
  const arrived = waiting.filter((key) => !known.has(key));
  known = new Set(waiting);
  if (arrived.length && !document.hasFocus() && window.Notification?.permission === "granted") {
    const body = waiting.length === 1 ? "1 thing waits for you." : `${waiting.length} things wait for you.`;
    // Tabs that give the same tag show one notification between them.
    const notification = new Notification("intentd", { body, tag: `intentd-${arrived[0]}` });
    notification.onclick = () => {
      window.focus();
      if (!byId("queue")) location.assign(home);
    };
  }
}

let saying;

function say(words, { refused = false } = {}) {
  byId("refused").textContent = refused ? words : "";
  byId("said").textContent = refused ? "" : words;
  clearTimeout(saying);
  const shownMs = Math.max(SAID_MS, words.length * READING_MS_PER_CHARACTER);
  saying = setTimeout(() => (byId("said").textContent = ""), shownMs);
}

// What a form did is still said when it leads to another page.
say(sessionStorage.getItem("said") ?? "");
sessionStorage.removeItem("said");

async function submit(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const headers = { Accept: "application/json" };
  form.dataset.unanswered = "";
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers });
  const reply = await response.json();
  if (response.status < 500) delete form.dataset.unanswered;
  if (!response.ok) return say(`${reply.detail} ${reply.hint}`, { refused: true });
  say(reply.said);
  const decision = form.closest("#queue .decision");
  if (decision) return showDecided(decision, button);
  form.reset();
  form.closest("details")?.removeAttribute("open");
  if (!reply.location) return;
  sessionStorage.setItem("said", reply.said);
  location.assign(reply.location);
}

// The note stays, no longer as a draft, since emptying it would shrink the card.
function showDecided(decision, button) {
  for (const note of decision.querySelectorAll("textarea")) note.defaultValue = note.value;
  for (const box of decision.querySelectorAll(".options input")) box.defaultChecked = box.checked;
  if (decision.contains(document.activeElement)) decision.focus({ preventScroll: true });
  settle(decision, button?.dataset.settles ?? (button?.name === "decision" ? "Approved" : "Answered"));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || form.hasAttribute("data-leaves")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || form.closest("[data-settled]")) return;
  form.setAttribute("aria-busy", "true");
  try {
    await submit(form, event.submitter);
  } catch {
    say("The broker did not answer. What you wrote is kept; send it again.", { refused: true });
  }
  form.removeAttribute("aria-busy");
  refresh();
});

// Opening the digest is one look. An update is none, since nobody may be there to read it.
function markSeen() {
  if (document.hidden) return document.addEventListener("visibilitychange", markSeen, { once: true });
  const [form, headers] = [byId("seen"), { Accept: "application/json" }];
  const body = new URLSearchParams(new FormData(form));
  fetch(form.getAttribute("action"), { method: "POST", body, headers, keepalive: true }).catch(() => {});
}
if (byId("seen")) markSeen();

byId("refused").addEventListener("click", () => say(""));
byId("sweep")?.addEventListener("click", () => sweep({ evenDrafts: true }));

const notify = byId("notify");
notify.hidden = window.Notification?.permission !== "default";
notify.addEventListener("click", async () => {
  notify.hidden = (await Notification.requestPermission()) !== "default";
});

listen(showWaiting);
