/** Finding in the open session: the box, the list of every hit, and the steps to the next and previous one. */

/** @import { Hit, Hits, Place } from "./types.js" */
import { get } from "./api.js";
import { counted } from "./format.js";
import { isInMessage, snippet } from "./list.js";
import { currentPlace, go, link } from "./place.js";
import { el, fill, messageOf, part, setTabStop } from "./ui.js";

const form = part("#find");
const box = /** @type {HTMLInputElement} */ (part("#find input"));
const counter = part("#hit-count");

/** The last search, which is kept while the user steps through its hits. There is one hit for each message. */
let last = { request: "", hits: /** @type {Hit[]} */ ([]), more: false };

export function openFind() {
  form.hidden = false;
  box.select();
  box.focus();
}

export function closeFind() {
  last = { request: "", hits: [], more: false };
  if (form.contains(document.activeElement)) part("#content").focus();
  form.hidden = true;
  box.value = "";
  fill(counter);
  part("#hits").hidden = true;
}

/**
 * Shows the hits of `place.find`, and gives where the first one is and the words that the current one matched.
 * @param {string} key
 * @param {Place} place
 * @param {AbortSignal} signal
 * @returns {Promise<{ first?: string, words: string[] }>}
 */
export async function showHits(key, place, signal) {
  if (place.find === undefined) {
    closeFind();
    return { words: [] };
  }
  form.hidden = false;
  box.value = place.find;
  try {
    await search(key, place, signal);
  } catch (error) {
    // The session can be read even if it cannot be searched.
    signal.throwIfAborted();
    fill(counter, el("span", "failure", messageOf(error)));
    return { words: [] };
  }
  const { hits, more } = last;
  const index = indexOf(place);
  const total = `${hits.length.toLocaleString()}${more ? "+" : ""}`;
  fill(counter, index >= 0 ? `${index + 1} of ${total}` : counted(hits.length, "hit"));
  showList(place.hits !== undefined, index);
  const words = hits[index]?.parts.filter((_, part) => part % 2 === 1) ?? [];
  return { first: hits[0]?.at.toString(), words };
}

/**
 * @param {string} key
 * @param {Place} place
 * @param {AbortSignal} signal
 */
async function search(key, { find, q, all, exact, regex }, signal) {
  // A search from the list keeps its options. Other words are looked for everywhere, as a browser's own find would.
  const query = find === q ? { q: find, all, exact, regex } : { q: find, all: 1, exact: 1 };
  const request = JSON.stringify([key, query]);
  if (request === last.request) return;
  last = { request: "", hits: [], more: false };
  const route = `search/${encodeURIComponent(key)}`;
  /** @type {Hits} */
  let found = await get(route, query, signal);
  // Words that do not stand side by side are looked for one by one, as the list would.
  if (found.hits.length === 0 && find !== q) found = await get(route, { q: find, all: 1 }, signal);
  const { hits, more } = found;
  const openable = hits.filter(isInMessage);
  last = { request, hits: openable.filter((hit, index) => hit.at !== openable[index - 1]?.at), more };
}

/** @param {Place} place */
function indexOf({ at }) {
  return last.hits.findIndex((hit) => String(hit.at) === at);
}

/**
 * The place of a hit. It leaves the branch open, so that the server can choose the one that has the hit.
 * @param {Hit} hit
 * @returns {Place}
 */
function placeOf(hit) {
  return { at: String(hit.at), branch: undefined };
}

/**
 * @param {boolean} isOpen
 * @param {number} current
 */
function showList(isOpen, current) {
  const list = part("#hits");
  const hadFocus = list.contains(document.activeElement);
  const rows = (isOpen ? last.hits : []).map((hit, index) => {
    const source = hit.kind === "text" ? hit.role : hit.kind;
    const row = link(placeOf(hit), "", el("small", "", source), el("span", "", ...snippet(hit)));
    return Object.assign(row, { ariaCurrent: String(index === current) });
  });
  fill(list, ...rows);
  list.hidden = !isOpen;
  counter.ariaExpanded = String(isOpen);
  setTabStop(list);
  rows[current]?.scrollIntoView({ block: "nearest" });
  if (hadFocus) rows[current]?.focus();
}

/**
 * Goes to the next or the previous hit, and around at either end.
 * @param {1 | -1} step
 */
export function stepToHit(step) {
  const from = indexOf(currentPlace());
  const hit = last.hits.at(from < 0 ? 0 : (from + step) % last.hits.length);
  if (hit) go(placeOf(hit), { replace: true });
}

export function startFind() {
  form.onsubmit = (event) => {
    event.preventDefault();
    if (box.value === currentPlace().find) stepToHit(1);
    else go({ find: box.value || undefined, at: undefined, branch: undefined });
  };
  counter.onclick = () => go({ hits: currentPlace().hits ? undefined : "1" }, { replace: true });
  part("#next-hit").onclick = () => stepToHit(1);
  part("#previous-hit").onclick = () => stepToHit(-1);
  part("#close-find").onclick = () => {
    closeFind();
    go({ find: undefined, hits: undefined }, { replace: true });
  };
}
