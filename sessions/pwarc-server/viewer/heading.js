/** The top of the reader: a session's facts, and what can be done with it. */

/** @import { Deleted, Page, Restoring, Session } from "./types.js" */
import { download, post } from "./api.js";
import { reportArchiving } from "./archive.js";
import { agentName, bytes, counted, time, titleOf } from "./format.js";
import { CLOSED, go, link } from "./place.js";
import { announceChange, button, confirmed, el, fill, part, setQuestion, toast } from "./ui.js";

/**
 * @param {Page} page
 * @param {string | null} resume the command that resumes the session
 * @param {HTMLElement[]} moves buttons that move within the conversation
 */
export function showHeading({ session, branch, total, offBranch, unreadable }, resume, moves) {
  const otherBranch = branch === "all" ? "active" : "all";
  const branchLabel =
    branch === "all" ? "Only the active branch" : `${offBranch.toLocaleString()} more on other branches`;
  const actions = el(
    "div",
    "actions",
    ...exportMenu(session.key, branch),
    button(session.hidden ? "Unhide" : "Hide", () => setHidden(session, !session.hidden)),
    session.archived && button("Delete", () => remove(session), "caution"),
    session.archived ? button("Restore", () => restore(session), "primary") : button("Archive", () => archive(session)),
  );
  const facts = el(
    "p",
    "facts",
    el("span", "", agentName(session.agent)),
    session.cwd && el("span", "", session.cwd),
    time(session.modified),
    el("span", "", counted(total, "message")),
    el("span", "", bytes(session.sizeBytes)),
    session.archived && el("span", "", "Archived"),
    session.hasArchivedCopy && el("span", "", "Has an archived copy"),
    session.hidden && el("span", "", "Hidden"),
    unreadable > 0 && el("span", "failure", `${counted(unreadable, "line")} could not be read`),
  );
  const branchLink = offBranch > 0 && link({ branch: otherBranch, at: undefined }, "", branchLabel);
  fill(
    part("#heading"),
    el("h2", { title: `${titleOf(session)}\n${session.path}` }, titleOf(session)),
    facts,
    resume && resumeLine(resume),
    el("div", "toolbar", el("div", "moves", ...moves, branchLink), actions),
  );
}

/**
 * The Export button and its menu.
 * @param {string} key
 * @param {string} branch the branches that are shown, which are the ones that Markdown gets
 */
function exportMenu(key, branch) {
  const menu = el("div", { className: "menu", popover: "auto" });
  /** @type {(name: string, detail: string, query: import("./api.js").Query) => HTMLElement} */
  const choice = (name, detail, query) => {
    const element = button(name, () => download(key, query).finally(() => menu.togglePopover(false)));
    element.append(el("small", "muted", detail));
    return element;
  };
  menu.append(
    choice("Conversation", "Markdown of what you and the model said", { format: "md", branch, conversation: 1 }),
    choice("Everything", "Markdown with tools and thinking too", { format: "md", branch }),
    choice("Original", "The agent’s own file, byte for byte", { format: "jsonl" }),
  );
  return [el("button", { type: "button", popoverTargetElement: menu }, "Export"), menu];
}

/** @param {string} command */
function resumeLine(command) {
  const copy = async () => {
    await navigator.clipboard.writeText(command);
    toast("Copied. Paste it into a terminal to resume the session.");
  };
  return el(
    "p",
    "resume",
    el("span", "", "Resume"),
    el("code", { title: command }, command),
    button("Copy", copy, "link"),
  );
}

/**
 * Goes on showing a session that has moved into or out of the archive.
 * @param {Session} session
 */
function follow(session) {
  // A key names one copy, and that copy may be the one that has just gone.
  go({ key: session.sessionId }, { replace: true });
  announceChange();
}

/** @param {Session} session */
async function archive(session) {
  reportArchiving(await post("archive/run", { ids: [session.key] }));
  follow(session);
}

/** @param {Session} session */
async function restore(session) {
  /** @type {Restoring} */
  const { problems } = await post("archive/restore", { ids: [session.key] });
  const warnings = problems.map((problem) => `More of it may be in what cannot be read: ${problem}`);
  toast(`Restored. ${agentName(session.agent)} can resume it again.`, warnings);
  follow(session);
}

/**
 * @param {Session} session
 * @param {boolean} hidden
 */
async function setHidden(session, hidden) {
  await post("archive/ext", { ids: [session.key], hidden });
  toast(hidden ? "Hidden. Choose “Hidden” in the first menu to find it again." : "It is listed again.");
  announceChange();
}

/** @param {Session} session */
async function remove(session) {
  /** @type {Deleted} */
  const plan = await post("archive/delete", { ids: [session.key], dryRun: true });
  const staysLive = plan.stillLiveIds.length > 0;
  const copies = plan.deletedIds.length > 1 ? `The ${plan.deletedIds.length} archived copies` : "The archived copy";
  const effect = staysLive ? "Its live file stays, with the conversation in it." : "This cannot be undone.";
  const detail = el("p", "", `${copies} of “${titleOf(session)}” will be removed. ${effect}`);
  setQuestion(staysLive ? "Delete the archived copy?" : "Delete this session for good?");
  if (!(await confirmed(staysLive ? "Delete the copy" : "Delete for good", "danger", detail))) return;

  /** @type {Deleted} */
  const { stillLiveIds, leftBehind, traces, piWebIndex, problems } = await post("archive/delete", {
    ids: [session.key],
  });
  toast(stillLiveIds.length > 0 ? "Deleted the archived copy. The live file stays." : "Deleted.", [
    ...leftBehind.map((path) => `${path} is not archived, and stays.`),
    ...traces.map((path) => `${path} belongs to the agent, and still has text of this session.`),
    ...(piWebIndex.length > 0 ? ["pi-web’s index was removed too. If pi-web is running, restart it."] : []),
    ...problems.map((problem) => `Another copy may be in what cannot be read: ${problem}`),
  ]);
  go(CLOSED, { replace: true });
  announceChange();
}
