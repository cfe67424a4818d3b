// The reader's place at each address: how far the page and the list were scrolled, and what had the focus.

const narrowScreen = matchMedia("(max-width: 860px)");
const places = new Map();
// Where the page would go by itself is measured before it is drawn again, and so is wrong.
history.scrollRestoration = "manual";

function address(fields) {
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null && value !== ""))}`;
}

const placeKey = (wanted) => address(Object.fromEntries(Object.entries(wanted).sort()));

function placeNow() {
  const listing = document.getElementById("listing");
  return { top: scrollY, listTop: listing?.scrollTop ?? 0, listed: listing?.querySelectorAll("li").length ?? 0, focused: document.activeElement.id };
}

// Where to stand at `wanted`, having left the address `from` at the place `left`.
function placeFor(wanted, from, left) {
  const known = places.get(placeKey(wanted));
  if (!from) return history.state?.place ?? { top: 0 };
  // An entry of the browser's history has a state once it has been drawn, so this is Back or Forward.
  if (history.state && known) return known;
  if (wanted.view !== from.view) return { top: 0, focused: left.focused };
  if (wanted.q === from.q) return left;
  if (narrowScreen.matches) return wanted.q ? { top: 0, focused: "question" } : (known ?? { top: 0 });
  // Another question is read from its start, while the list stays where it was.
  const start = document.getElementById("question")?.getBoundingClientRect().top ?? 0;
  return { ...left, top: left.top + Math.min(0, start - 12) };
}

function goTo({ top, listTop = 0, focused }, takeFocus) {
  const listing = document.getElementById("listing");
  const chosen = listing?.querySelector("[aria-current]");
  if (listing) listing.scrollTop = listTop;
  if (chosen && (chosen.offsetTop + chosen.offsetHeight <= listTop || chosen.id === focused)) listing.scrollTop = Math.min(listTop, chosen.offsetTop);
  if (chosen && (chosen.offsetTop >= listTop + listing.clientHeight || chosen.id === focused)) {
    listing.scrollTop = Math.max(listing.scrollTop, chosen.offsetTop + chosen.offsetHeight - listing.clientHeight);
  }
  scrollTo(0, top);
  if (takeFocus) (document.getElementById(focused) ?? chosen ?? document.querySelector("main")).focus({ preventScroll: true });
}

// The fields of the address that is on show.
let drawn = null;

function leave() {
  const left = placeNow();
  if (drawn) places.set(placeKey(drawn), left);
  return left;
}

// Replaces the page by what `content` makes for the address `wanted`, given the reader's place there.
function drawPage(wanted, content) {
  const place = placeFor(wanted, drawn, leave());
  document.getElementById("page").replaceChildren(...content(place));
  goTo(place, drawn != null);
  history.replaceState({}, "");
  drawn = wanted;
}

// For a reload, or a return from another page.
addEventListener("beforeunload", () => history.replaceState({ place: placeNow() }, ""));
