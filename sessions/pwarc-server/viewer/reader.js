/** The right pane: one session, the statistics, or a hint. */

/** @import { Page, Place, Scroll } from "./types.js" */
import { get, Requests } from "./api.js";
import { Conversation, PAGE } from "./conversation.js";
import { closeFind, openFind, showHits } from "./find.js";
import { titleOf } from "./format.js";
import { showHeading } from "./heading.js";
import { CLOSED, go, link } from "./place.js";
import { showStats } from "./stats.js";
import { button, el, fill, messageOf, part } from "./ui.js";

/** How many messages "End" shows before the last one. */
const TAIL = 30;

const content = part("#content");
const requests = new Requests();
/** @type {Conversation | undefined} */
let conversation;

export function conversationScroll() {
  return conversation?.scroll();
}

/**
 * Shows what `place` has open.
 * @param {Place} place
 * @param {Scroll["conversation"]} scroll
 */
export async function showReader(place, scroll) {
  const signal = requests.restart();
  content.ariaBusy = "true";
  try {
    if (place.key !== undefined) {
      await showSession(place.key, place, scroll, signal);
    } else if (place.view === "stats") {
      showPanel("Space and tokens", await showStats(place, signal));
    } else {
      showPanel("", welcome());
    }
  } catch (error) {
    if (signal.aborted) return;
    const retry = button("Try again", () => showReader(place, scroll));
    const ways = el("p", "row", link(CLOSED, "button", "Back to the list"), retry);
    showPanel("", el("div", "blank", el("p", "failure", messageOf(error)), ways));
  }
  content.ariaBusy = null;
}

/**
 * Shows something that is not a session.
 * @param {string} title
 * @param {HTMLElement} panel
 */
function showPanel(title, panel) {
  conversation = undefined;
  document.title = title ? `${title} · pwarc` : "pwarc";
  closeFind();
  keepingFocus(() => {
    fill(part("#heading"));
    fill(content, panel);
  });
  content.scrollTop = 0;
}

/**
 * Redraws the pane. If that removes the element with the keyboard focus, the content gets the focus.
 * @param {() => void} redraw
 */
function keepingFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (focused && !focused.isConnected) content.focus();
}

function welcome() {
  /** @type {[string, string][]} */
  const keys = [
    ["/", "Search every session"],
    ["↑ ↓", "Move in the list"],
    ["Enter", "Read a session"],
    ["f", "Find in it; n and p go to the next and previous hit"],
    ["Esc", "Back to the list"],
  ];
  const rows = keys.flatMap(([key, use]) => [el("dt", "", el("kbd", "", key)), el("dd", "", use)]);
  return el("div", "blank", el("p", "", "Choose a session to read it."), el("dl", "keys muted", ...rows));
}

/**
 * @param {string} key
 * @param {Place} place
 * @param {Scroll["conversation"]} scroll where to start, if not at the hit or the first message
 * @param {AbortSignal} signal
 */
async function showSession(key, place, scroll, signal) {
  /** @type {(query: import("./api.js").Query) => Promise<Page>} */
  const load = (query) => get(`archive/session/${encodeURIComponent(key)}`, { html: 1, limit: PAGE, ...query }, signal);
  // A session can be read even if its command cannot be found.
  const resuming = get(`archive/resume/${encodeURIComponent(key)}`, {}, signal).catch(() => ({ command: null }));
  const hits = await showHits(key, place, signal);
  if (place.at === undefined && !scroll && place.branch === undefined && hits.first !== undefined) {
    return go({ at: hits.first }, { replace: true });
  }
  const first = await load({ branch: scroll?.branch ?? place.branch, start: scroll?.index, at: place.at });
  const { session, branch, total } = first;
  const { command } = await resuming;
  signal.throwIfAborted();

  /** @type {(index: number) => Promise<void>} */
  const jumpTo = (index) => showReader(place, { branch, index, top: 0 });
  const toEnd = async () => {
    await jumpTo(Math.max(0, total - TAIL));
    content.scrollTop = content.scrollHeight;
  };
  const moves = [
    button("Find", openFind, "link"),
    button("Start", () => jumpTo(0), "link"),
    button("End", toEnd, "link"),
  ];

  document.title = `${titleOf(session)} · pwarc`;
  keepingFocus(() => {
    showHeading(first, command, moves);
    conversation = new Conversation(content, first, (start, limit) => load({ branch, start, limit }));
  });
  content.scrollTop = 0;
  if (scroll) conversation?.scrollTo(scroll);
  else if (first.found !== null) conversation?.reveal(first.found, hits.words);
}
