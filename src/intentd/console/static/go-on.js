// From an address that is not signed in, to the same page of this browser's latest sign-in.

import { home, page, rememberedHome } from "./address.js";

const latest = rememberedHome();
if (latest && latest !== home) {
  const [arrival] = performance.getEntriesByType("navigation");
  if (arrival?.type !== "navigate") sessionStorage.setItem("returning", page);
  document.body.hidden = true;
  location.replace(latest + (page.startsWith("/enter?") ? "" : page + location.hash));
}
