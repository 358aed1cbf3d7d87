/** Starts the page, redraws the panes whose part of the place has changed, and handles the keyboard. */

/** @import { About, Place } from "./types.js" */
import { get, watchServer } from "./api.js";
import { showFilters, startFilters } from "./filters.js";
import { openFind, startFind, stepToHit } from "./find.js";
import { learnAgents } from "./format.js";
import { focusList, listScroll, markCurrent, showList } from "./list.js";
import { CLOSED, currentPlace, differ, FILTERS, followPlace, go, link, savedScroll } from "./place.js";
import { conversationScroll, showReader } from "./reader.js";
import { showStatus } from "./sidebar.js";
import { fill, part, showFailure, useArrowKeys } from "./ui.js";

/** The keys of the place that the reader depends on. */
const READING = /** @type {const} */ (["view", "measure", "key", "branch", "find", "at", "hits"]);

/**
 * The place that the panes show, or nothing if all of them must be drawn anew.
 * @type {Place | undefined}
 */
let shown;

async function draw() {
  const place = currentPlace();
  const before = shown;
  const scroll = savedScroll();
  shown = place;
  const wasReading = document.body.classList.contains("reading");
  const isReading = place.key !== undefined || place.view !== undefined;
  document.body.classList.toggle("reading", isReading);
  part("#sidebar").togglePopover(false);
  markCurrent();
  if (wasReading && !isReading) focusList();

  let listed;
  if (!before || differ(before, place, FILTERS)) {
    showFilters(place);
    listed = showList(place, scroll.list);
  }
  if (!before || differ(before, place, READING)) {
    // The statistics name projects as the list does, so they wait for it.
    if (place.view) await listed;
    if (shown === place) await showReader(place, scroll.conversation);
  }
}

function refresh() {
  shown = undefined;
  Promise.all([draw(), showStatus()]).catch(showFailure);
}

/** Leaves the reader for the list. A narrow window shows only one of the two, so there the session is closed. */
function backToList() {
  if (getComputedStyle(part("#finder")).visibility === "hidden") go(CLOSED);
  else focusList();
}

function startSearch() {
  backToList();
  part("[name=q]").focus();
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (hasModifier || event.isComposing || document.querySelector("dialog[open], :popover-open")) return;
  /** @type {Record<string, () => void>} */
  let actions = { "/": startSearch, Escape: backToList };
  if (event.target === part("[name=q]")) actions = { ArrowDown: focusList };
  else if (event.target === part("[name=find]")) actions = { Escape: () => part("#close-find").click() };
  else if (event.target instanceof HTMLSelectElement) actions = {};
  else if (currentPlace().key) actions = { ...actions, f: openFind, n: () => stepToHit(1), p: () => stepToHit(-1) };
  const action = actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

async function start() {
  /** @type {About} */
  const { agents } = await get("about");
  learnAgents(agents);
  startFilters(agents);
  startFind();
  fill(part("#back"), link(CLOSED, "", "← Sessions"));
  for (const links of ["#projects", "#list", "#hits"]) useArrowKeys(part(links));
  // Opening a session moves the focus into it, so that the arrow keys and the space bar scroll the conversation.
  part("#list").addEventListener("click", ({ defaultPrevented }) => {
    if (defaultPrevented) part("#content").focus();
  });
  window.addEventListener("keydown", handleKey);
  window.addEventListener("storechange", () => {
    // Going nowhere records how far the panes are scrolled, which the redrawn panes then return to.
    go({}, { replace: true });
    refresh();
  });
  followPlace(
    () => draw().catch(showFailure),
    () => ({ list: listScroll(), conversation: conversationScroll() }),
  );
  refresh();
}

watchServer();
start().catch(showFailure);
