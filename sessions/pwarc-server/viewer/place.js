/**
 * Where the user is. The part of the address after `#` holds the filters and what is open, and the history entry
 * holds how far the panes are scrolled. So a reload, Back and Forward all return to the same place.
 */

/** @import { Place, Scroll } from "./types.js" */
import { el } from "./ui.js";

const SCROLL_PAUSE_MS = 150;

/** The keys that choose what the list shows. */
export const FILTERS = /** @type {const} */ (["q", "all", "exact", "regex", "state", "agent", "cwd"]);

/** The changes that close whatever is open in the reader. */
export const CLOSED = {
  view: undefined,
  key: undefined,
  branch: undefined,
  find: undefined,
  at: undefined,
  hits: undefined,
};

let onMove = () => {};
/** @type {() => Scroll} */
let measureScroll = () => ({});
let scrollTimer = 0;

/** @returns {Place} */
export function currentPlace() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @returns {Scroll} */
export function savedScroll() {
  return history.state ?? {};
}

/**
 * @param {Place} a
 * @param {Place} b
 * @param {readonly (keyof Place)[]} keys
 */
export function differ(a, b, keys) {
  return keys.some((key) => a[key] !== b[key]);
}

/** @param {Place} changes */
function addressWith(changes) {
  const entries = Object.entries({ ...currentPlace(), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== undefined))}`;
}

function saveScroll() {
  clearTimeout(scrollTimer);
  history.replaceState(measureScroll(), "");
}

/**
 * Moves to the current place with `changes`, in which an undefined value removes its key.
 * @param {Place} changes
 * @param {{ replace?: boolean }} [options] whether Back should skip the place that is left
 */
export function go(changes, { replace = false } = {}) {
  saveScroll();
  const from = currentPlace();
  const to = { ...from, ...changes };
  const { list, conversation } = savedScroll();
  const isNewSearch = to.find !== undefined && to.find !== from.find;
  const kept = {
    list: differ(from, to, FILTERS) ? undefined : list,
    conversation: isNewSearch || differ(from, to, ["key", "branch", "at"]) ? undefined : conversation,
  };
  const address = addressWith(changes);
  if (replace || address === addressWith({})) history.replaceState(kept, "", address);
  else history.pushState(kept, "", address);
  onMove();
}

/**
 * A link that calls `go`, and can also be opened in a new tab.
 * @param {Place} changes
 * @param {string} className
 * @param {...(Node | string | false)} children
 */
export function link(changes, className, ...children) {
  const element = el("a", { className, href: addressWith(changes) }, ...children);
  element.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return element;
}

/**
 * Starts following the user.
 * @param {() => void} moved called whenever the place has changed
 * @param {() => Scroll} measure tells how far the panes are scrolled now
 */
export function followPlace(moved, measure) {
  onMove = moved;
  measureScroll = measure;
  const saveSoon = () => {
    clearTimeout(scrollTimer);
    scrollTimer = window.setTimeout(saveScroll, SCROLL_PAUSE_MS);
  };
  document.addEventListener("scroll", saveSoon, { capture: true });
  window.addEventListener("popstate", () => {
    // A save that is still pending belongs to the history entry that was just left.
    clearTimeout(scrollTimer);
    moved();
  });
}
