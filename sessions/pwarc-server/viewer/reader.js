/** The right pane: one session, read page by page, and what can be done with it. */

/** @import { Deleted, Page, Run, Session } from "./types.js" */
import { exportLink, get, post } from "./api.js";
import { Renderer, reveal } from "./messages.js";
import { agentName, button, bytes, confirmed, counted, el, moreButton, part, time, titleOf, toast } from "./ui.js";

const PAGE = 100;

/**
 * @typedef {object} Place
 * @property {string} key
 * @property {string} [branch]
 * @property {number} [start] the index of the first message to show
 * @property {string} [at] where a search found `match`
 * @property {string} [match]
 */

/** @typedef {(moved?: Session) => Promise<void>} Changed told when the store has changed, and which session to follow */

let loading = new AbortController();

export function closeSession() {
  loading.abort();
  document.title = "pwarc";
  const hint = el("p", "muted", "Press ", el("kbd", "", "/"), " to search live and archived sessions.");
  part("#reader").replaceChildren(el("div", "blank", el("p", "", "Choose a session to read it."), hint));
}

/**
 * @param {Place} place
 * @param {Changed} changed
 */
export async function openSession(place, changed) {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const route = `archive/session/${encodeURIComponent(place.key)}`;
  /** @type {(query: import("./api.js").Query) => Promise<Page>} */
  const load = (query) => get(route, { html: 1, limit: PAGE, ...query }, signal);
  const reader = part("#reader");
  reader.replaceChildren(el("div", "blank waiting", "Opening…"));

  /** @type {Page} */
  let first;
  try {
    first = await load({ branch: place.branch, start: place.start, at: place.at });
  } catch (error) {
    if (!signal.aborted) reader.replaceChildren(el("div", "blank", el("p", "failure", Object(error).message)));
    return;
  }
  const { session, branch, total, offBranch } = first;
  const go = (/** @type {Partial<Place>} */ to) => openSession({ key: place.key, branch, ...to }, changed);
  const [column, renderer] = [el("div", "column"), new Renderer()];
  const scroller = el("div", { className: "conversation", tabIndex: 0 }, column);

  const append = (/** @type {Page} */ { messages, next }) => {
    const rendered = messages.map((message) => renderer.render(message));
    column.append(...rendered.map(({ element }) => element));
    if (next !== null) column.append(moreButton(scroller, async () => append(await load({ branch, start: next }))));
    return rendered;
  };

  /** Offers the messages before the one at index `end`. */
  const offerEarlier = (/** @type {number} */ end) => {
    const earlier = async () => {
      const [start, messages] = [Math.max(0, end - PAGE), /** @type {Page["messages"]} */ ([])];
      // A page of large messages ends early.
      for (let next = /** @type {number | null} */ (start); next !== null && next < end; ) {
        const page = await load({ branch, start: next, limit: end - next });
        messages.push(...page.messages);
        next = page.next;
      }
      const [above, fromBottom] = [new Renderer(), scroller.scrollHeight - scroller.scrollTop];
      offer.replaceWith(...messages.map((message) => above.render(message).element));
      offerEarlier(start);
      scroller.scrollTop = scroller.scrollHeight - fromBottom;
    };
    const offer = button(`Show earlier (${counted(end, "message")})`, earlier, "more");
    if (end > 0) column.prepend(offer);
  };

  const other = branch === "all" ? "Only the active branch" : `${offBranch.toLocaleString()} more on other branches`;
  const moves = [
    offBranch > 0 && button(other, () => go({ branch: branch === "all" ? "active" : "all" }), "link"),
    first.start > 0 && button("Go to the start", () => go({}), "link"),
    first.next !== null && button("Go to the end", () => go({ start: Math.max(first.next ?? 0, total - 20) }), "link"),
  ];
  document.title = `${titleOf(session)} · pwarc`;
  reader.replaceChildren(heading(session, [el("span", "", counted(total, "message")), ...moves], changed), scroller);
  const rendered = append(first);
  offerEarlier(first.start);
  if (total === 0) column.append(el("p", "muted", "This file holds no messages. Its bytes can still be exported."));
  if (first.found !== null) reveal(rendered[first.found - first.start]?.holders ?? [], place.match ?? "");
  else if (first.start > 0 && first.next === null) scroller.scrollTop = scroller.scrollHeight;
}

/**
 * @param {Session} session
 * @param {(HTMLElement | false)[]} extras
 * @param {Changed} changed
 */
function heading(session, extras, changed) {
  const state = session.archived ? "Archived" : session.hasArchivedCopy && "Has an archived copy";
  const download = (/** @type {string} */ label, /** @type {"md" | "jsonl"} */ format) =>
    el("a", { className: "button", href: exportLink(session.key, format), download: "" }, label);
  return el(
    "header",
    "",
    el("a", { className: "back", href: "#" }, "← Sessions"),
    el("h2", { title: session.path }, titleOf(session)),
    el("div", "actions", download("Markdown", "md"), download("JSONL", "jsonl"), ...actions(session, changed)),
    el(
      "p",
      "facts",
      el("span", "", agentName(session)),
      session.cwd && el("span", "", session.cwd),
      time(session.modified),
      el("span", "", bytes(session.sizeBytes)),
      state && el("span", "", state),
      ...extras,
    ),
  );
}

/**
 * @param {Session} session
 * @param {Changed} changed
 */
function actions(session, changed) {
  const ids = [session.key];
  const stays = (/** @type {string} */ path) => `${path} is not archived, and stays.`;
  const report = (/** @type {string} */ done, /** @type {string[]} */ caveats) =>
    toast([done, ...caveats].join(" "), caveats.length > 0 ? "failure" : "");
  const archive = async () => {
    /** @type {Run} */
    const { skipped, leftBehind } = await post("archive/run", { ids });
    if (skipped[0]) throw new Error(`Not archived: ${skipped[0].reason}`);
    report("Archived.", leftBehind.map(stays));
    await changed(session);
  };
  const restore = async () => {
    /** @type {{ restored: [{ path: string }], problems: string[] }} */
    const { restored, problems } = await post("archive/restore", { ids });
    report(
      `Restored to ${restored[0].path}`,
      problems.map((problem) => `More of it may be in what cannot be read: ${problem}`),
    );
    await changed(session);
  };
  const remove = async () => {
    const detail = `“${titleOf(session)}” will be removed from the archive. This cannot be undone.`;
    if (!(await confirmed("Delete this session for good?", detail, "Delete for good", "danger"))) return;
    /** @type {Deleted} */
    const { stillLiveIds, leftBehind, piWebIndex, problems } = await post("archive/delete", { ids });
    report("Deleted.", [
      ...stillLiveIds.slice(0, 1).map(() => "Its live file stays."),
      ...leftBehind.map(stays),
      ...piWebIndex.slice(0, 1).map(() => "pi-web’s index was removed too; if pi-web is running, restart it."),
      ...problems.map((problem) => `Another copy may be in what cannot be read: ${problem}`),
    ]);
    await changed();
  };
  const hide = async () => {
    await post("archive/ext", { ids, hidden: !session.hidden });
    await changed(session);
  };
  return [
    session.agent !== "pi" && button(session.hidden ? "Unhide" : "Hide", hide),
    session.archived ? button("Restore", restore, "primary") : button("Archive", archive),
    session.archived && button("Delete", remove, "caution"),
  ];
}
