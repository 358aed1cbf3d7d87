/** The middle pane: sessions, or the results of a search. */

/** @import { Found, Hit, Listing, Match, Place, Scroll, Session } from "./types.js" */
import { get, Requests } from "./api.js";
import { agentName, bytes, counted, learnProjects, projectName, time, titleOf } from "./format.js";
import { CLOSED, currentPlace, link } from "./place.js";
import { showProjects } from "./sidebar.js";
import { el, fill, messageOf, moreButton, part, setTabStop } from "./ui.js";

const PAGE = 100;
/** Titles that agree this far look the same once they are cut to fit. */
const VISIBLE_TITLE = 50;

const list = part("#list");
const requests = new Requests();

/** @returns {Scroll["list"]} */
export function listScroll() {
  return { top: list.scrollTop, rows: list.querySelectorAll("article").length };
}

/**
 * Fills the pane, and the sidebar's projects, which depend on the same filters.
 * @param {Place} place
 * @param {Scroll["list"]} scroll
 */
export async function showList({ q, all, exact, regex, state, agent, cwd }, scroll) {
  const signal = requests.restart();
  /** @type {(offset: number, limit: number) => Promise<Listing | Found>} */
  const load = (offset, limit) => {
    const query = { state, agent, cwd, offset, limit };
    return q ? get("search", { ...query, q, all, exact, regex }, signal) : get("sessions", query, signal);
  };
  /** @type {(page: Listing | Found, offset: number) => void} */
  const append = (page, offset) => {
    const rows = "results" in page ? page.results.map((match) => result(match, q)) : page.sessions.map(plainRow);
    const next = offset + rows.length;
    list.append(...rows);
    if (rows.length > 0 && next < page.total) {
      list.append(moreButton("Show more", list, async () => append(await load(next, PAGE), next)));
    }
    markLookalikes();
    markCurrent();
  };

  if (q) fill(part("#count"), "Searching…");
  try {
    const page = await load(0, Math.max(PAGE, scroll?.rows ?? 0));
    /** @type {Listing} */
    const { projects } = "projects" in page ? page : await get("sessions", { state, agent, limit: 0 }, signal);
    learnProjects([...projects.map((project) => project.cwd ?? ""), cwd ?? ""]);
    showProjects(projects, cwd);
    const count = counted(page.total, "session");
    fill(part("#count"), q ? `Found in ${count}` : count, cwd !== undefined && ` of ${projectName(cwd)}`);
    fill(part("#problems"), ...page.problems.map((problem) => el("p", "failure", problem)));
    fill(
      list,
      page.total === 0 && q && !all && el("p", "blank muted", "Try fewer words, or “Tools and thinking too”."),
    );
    append(page, 0);
    list.scrollTop = scroll?.top ?? 0;
  } catch (error) {
    if (signal.aborted) return;
    fill(part("#count"), el("span", "failure plain", messageOf(error)));
    fill(list);
  }
}

/** Highlights the row of the open session. */
export function markCurrent() {
  const { key } = currentPlace();
  for (const row of list.querySelectorAll("article")) {
    const link = /** @type {HTMLElement} */ (row.firstElementChild);
    link.ariaCurrent = String(row.dataset.key === key);
  }
  if (!list.contains(document.activeElement)) setTabStop(list);
}

/** Gives the keyboard focus to the row that last had it. */
export function focusList() {
  (list.querySelector("a[tabindex='0']") ? part("#list a[tabindex='0']") : list).focus();
}

/** Shows the end of the key on rows that have the same title and facts, as forks and copies of one session do. */
function markLookalikes() {
  const groups = Map.groupBy(list.querySelectorAll("article"), (row) => row.dataset.looks);
  for (const rows of groups.values()) {
    for (const row of rows) row.classList.toggle("lookalike", rows.length > 1);
  }
}

/**
 * @param {Session} session
 * @param {Place} opening where in the session a click leads
 */
function row(session, opening) {
  const title = titleOf(session);
  const origin = el(
    "p",
    "facts",
    el("span", { className: "project", title: session.cwd ?? "" }, projectName(session.cwd)),
    el("span", "", agentName(session.agent)),
  );
  const extent = el("p", "facts", time(session.modified), el("span", "", bytes(session.sizeBytes)));
  const tags = el(
    "p",
    "tags",
    el("code", "key", session.key.slice(-8)),
    session.archived && el("small", "badge", "archived"),
  );
  const target = { ...CLOSED, key: session.key, ...opening };
  const element = el("article", "", link(target, "session", el("h3", "", title), origin, tags, extent));
  element.dataset.key = session.key;
  element.dataset.looks = title.slice(0, VISIBLE_TITLE) + origin.textContent + extent.firstChild?.textContent;
  return element;
}

/** @param {Session} session */
function plainRow(session) {
  return row(session, {});
}

/**
 * @param {Match} match
 * @param {string | undefined} find the words that were searched for
 */
function result({ session, hits, more }, find) {
  const placeOf = (/** @type {Hit | undefined} */ hit) => ({
    ...CLOSED,
    key: session.key,
    find,
    at: hit && isInMessage(hit) ? String(hit.at) : undefined,
  });
  const element = row(session, placeOf(hits[0]));
  element.append(...hits.map((hit) => link(placeOf(hit), "snippet", source(hit), ...snippet(hit))));
  if (more) element.append(link({ ...placeOf(hits[0]), hits: "1" }, "rest", "and more…"));
  return element;
}

/**
 * A label for a hit that the conversation does not show.
 * @param {Hit} hit
 */
function source({ file, kind }) {
  if (file) return el("small", "muted", `In ${file.split(/[\\/]/).at(-1)}: `);
  return kind === "other" && el("small", "muted", "Only in the session’s file: ");
}

/**
 * Whether a hit has a message to go to. One in the title, in a companion file or between the messages has none.
 * @param {Hit} hit
 */
export function isInMessage({ file, kind }) {
  return !file && kind !== "title" && kind !== "other";
}

/**
 * The words around a hit, with the matches marked.
 * @param {Hit} hit
 */
export function snippet({ parts }) {
  return parts.map((text, index) => (index % 2 === 1 ? el("mark", "", text) : text));
}
