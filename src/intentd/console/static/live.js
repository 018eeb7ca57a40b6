// Hearing from the broker that something changed, and drawing the page again.

import { home, page } from "./address.js";
import { shifting } from "./cooling.js";
import { morph } from "./morph.js";
import { kept, sweep } from "./queue.js";

// The broker sends something every 15 s.
const SILENCE_MS = 40_000;
const MOST_RETRY_MS = 3_000;

const main = document.querySelector("main");
const connection = document.getElementById("connection");
const hasQueue = document.getElementById("queue") !== null;
let drawing = null;
let stale = false;
let signedOut = false;

// Whether a finger or a key may be near. If not, the list may close up.
const isNear = () => !document.hidden && (document.hasFocus() || document.body.matches(":hover"));

async function draw() {
  const [address, wasNear] = [new URL(home + page, location.origin), isNear()];
  if (hasQueue) address.searchParams.set("kept", kept(wasNear));
  const start = main.querySelector("[data-kept]");
  if (start) address.searchParams.set("kept", start.dataset.kept);
  const response = await fetch(address, { signal: AbortSignal.timeout(SILENCE_MS) });
  signedOut = response.status === 401;
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (hasQueue && isNear() && !wasNear) return draw();
  const focused = document.activeElement;
  shifting(() => morph(main, fresh.querySelector("main")));
  if (focused?.isConnected && document.activeElement !== focused) {
    focused.focus({ preventScroll: true });
  }
  if (!(wasNear || isNear())) sweep();
}

function sayLost() {
  connection.textContent = signedOut
    ? "You are signed out. Run `intentd open` to sign in again."
    : "The connection to the broker is lost. Trying again…";
}

// One request at a time, and one more if there was news meanwhile.
export function refresh() {
  stale = true;
  drawing ??= (async () => {
    try {
      while (stale) {
        stale = false;
        await draw();
      }
      connection.textContent = "";
    } catch {
      sayLost();
    }
    drawing = null;
  })();
}

export function listen(onWaiting, failures = 0) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}${home}/live`);
  let silence;
  const retry = () => {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    sayLost();
    // A browser does not say why a socket was refused.
    fetch(`${home}/live`).then(({ status }) => (signedOut = status === 401), () => {});
    setTimeout(() => listen(onWaiting, failures + 1), Math.min(250 * 2 ** failures, MOST_RETRY_MS));
  };
  silence = setTimeout(retry, SILENCE_MS);
  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    failures = 0;
    clearTimeout(silence);
    silence = setTimeout(retry, SILENCE_MS);
    onWaiting(JSON.parse(data).waiting);
    // The queue is kept current even out of sight, lest it shift just as the user comes back.
    if (hasQueue || !document.hidden) refresh();
  };
}

document.addEventListener("visibilitychange", refresh);
