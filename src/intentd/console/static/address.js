// A sign-in's pages lie under a secret path. The address bar leaves it out, since people share
// addresses, and so a bookmark outlasts the sign-in. Storage, unlike a cookie, is this port's alone.

export const ROOT = "/console";
export const home = document.documentElement.dataset.home;
export const page = location.pathname.slice(home.length) + location.search;

history.replaceState(null, "", ROOT + page + location.hash);

export const rememberedHome = () => localStorage.getItem("home");

// A reload, or going back, passes through another page, and the browser forgets how far down it was.
export function remember() {
  localStorage.setItem("home", home);
  addEventListener("pagehide", () => sessionStorage.setItem(`scroll ${page}`, scrollY));
  if (sessionStorage.getItem("returning") === page) {
    scrollTo(0, Number(sessionStorage.getItem(`scroll ${page}`)));
  }
  sessionStorage.removeItem("returning");
}
