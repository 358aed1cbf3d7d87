/** The middle pane: sessions, or the results of a search. */

/** @import { Found, Hit, Listing, Session } from "./types.js" */
/** @import { Query } from "./api.js" */
import { get } from "./api.js";
import { agentName, bytes, counted, el, moreButton, part, projectName, time, titleOf } from "./ui.js";

const PAGE = 100;

let loading = new AbortController();

/**
 * Fills the pane. A plain listing is returned, since it also names the projects.
 * @param {Query} filters
 */
export async function showList(filters) {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const list = part("#list");
  /** @type {(offset: number) => Promise<Listing | Found>} */
  const load = (offset) => get(filters.q ? "search" : "sessions", { ...filters, offset, limit: PAGE }, signal);
  /** @type {(page: Listing | Found, offset: number) => void} */
  const append = (page, offset) => {
    const rows = "results" in page ? page.results.map(result) : page.sessions.map((session) => row(session));
    const next = offset + rows.length;
    list.append(...rows);
    if (rows.length > 0 && next < page.total) list.append(moreButton(list, async () => append(await load(next), next)));
    markCurrent();
  };
  if (filters.q) part("#count").textContent = "Searching…";
  try {
    const page = await load(0);
    const count = counted(page.total, "session");
    part("#count").replaceChildren(filters.q ? `Found in ${count}` : count);
    part("#problems").replaceChildren(...page.problems.map((problem) => el("p", "failure", problem)));
    list.replaceChildren();
    append(page, 0);
    return "projects" in page ? page : undefined;
  } catch (error) {
    if (signal.aborted) return undefined;
    part("#count").replaceChildren(el("span", "failure plain", Object(error).message));
    list.replaceChildren();
    return undefined;
  }
}

/** Shows which row the address points at. */
export function markCurrent() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  for (const item of part("#list").querySelectorAll("article")) item.ariaCurrent = String(item.dataset.key === key);
}

/**
 * @param {Session} session
 * @param {Hit} [hit]
 */
function link({ key }, hit) {
  const found = hit && { at: String(hit.at), match: hit.parts[1] ?? "" };
  return `#${new URLSearchParams({ key, ...found })}`;
}

/**
 * @param {Session} session
 * @param {Hit} [hit] where opening it should lead
 */
function row(session, hit) {
  const facts = el(
    "p",
    "facts",
    el("span", "project", projectName(session.cwd)),
    session.agent !== "pi" && el("span", "", agentName(session)),
    time(session.modified),
    el("span", "", bytes(session.sizeBytes)),
  );
  const title = el("h3", "", el("span", "", titleOf(session)), session.archived && el("small", "badge", "archived"));
  const element = el("article", "", el("a", { href: link(session, hit) }, title, facts));
  element.dataset.key = session.key;
  return element;
}

/** @param {Found["results"][number]} found */
function result({ session, hits, more }) {
  const element = row(session, hits[0]);
  for (const hit of hits) {
    const words = hit.parts.map((text, index) => (index % 2 === 1 ? el("mark", "", text) : text));
    element.append(el("a", { className: "snippet", href: link(session, hit) }, ...words));
  }
  if (more) element.append(el("p", "rest muted", "and more"));
  return element;
}
