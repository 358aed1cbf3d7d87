/** The dialog that archives many sessions at once. It shows a plan, and agreeing applies that very plan. */

/** @import { Plan, Run, Session, Status } from "./types.js" */
import { post, Requests } from "./api.js";
import { agentName, bytes, counted, projectName, time, titleOf } from "./format.js";
import { announceChange, confirmed, el, fill, messageOf, part, setQuestion, toast } from "./ui.js";

const MAX_LISTED = 500;

/** @param {Status["settings"]} settings */
export async function offerArchiving({ archiveAgeDays, maxLiveSizeMb }) {
  const agent = /** @type {HTMLSelectElement} */ (part("#filters [name=agent]").cloneNode(true));
  const days = el("input", { type: "number", min: "0", step: "any", required: true, value: String(archiveAgeDays) });
  const listed = el("div", { className: "plan", tabIndex: 0 });
  const requests = new Requests();
  /** @type {Plan | undefined} */
  let plan;

  const replan = async () => {
    const signal = requests.restart();
    setQuestion("Archive sessions", false);
    if (!days.validity.valid) return fill(listed, el("p", "muted", "Give an age in days."));
    try {
      /** @type {Plan} */
      const fresh = await post("archive/plan", { agent: agent.value || "all", ageDays: days.valueAsNumber }, signal);
      plan = fresh;
      showPlan(fresh, listed);
    } catch (error) {
      if (!signal.aborted) fill(listed, el("p", "failure", messageOf(error)));
    }
  };
  agent.oninput = replan;
  days.oninput = replan;
  await replan();

  const rule = el("p", "rule", agent, el("label", "", "older than ", days, " days"), `or over ${maxLiveSizeMb} MiB`);
  const effect = el("p", "", "They leave their agent’s own list. You can still read, search and restore them here.");
  const agreed = await confirmed("Archive", "primary", rule, listed, effect);
  requests.restart();
  if (!agreed || !plan) return;
  toast("Archiving…");
  try {
    reportArchiving(await post("archive/run", { plan: plan.id }));
  } finally {
    // Some sessions may have been archived even if the request failed.
    announceChange();
  }
}

/**
 * @param {Plan} plan
 * @param {HTMLElement} listed
 */
function showPlan({ sessions, skipped, failed }, listed) {
  const size = sessions.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const question = `Archive ${counted(sessions.length, "session")} (${bytes(size)})?`;
  setQuestion(sessions.length > 0 ? question : "Nothing to archive", sessions.length > 0);
  const staying = Map.groupBy(skipped, ({ reason }) => reason);
  fill(
    listed,
    ...sessions.slice(0, MAX_LISTED).map(plannedRow),
    sessions.length > MAX_LISTED && el("p", "muted", `and ${(sessions.length - MAX_LISTED).toLocaleString()} more`),
    sessions.length === 0 && el("p", "muted", "No session that can be archived is this old or this large."),
    ...[...staying].map(([reason, { length }]) =>
      el("p", "muted", `${counted(length, "session")} left out: ${reason}`),
    ),
    ...failed.map(({ error }) => el("p", "failure", error)),
  );
}

/** @param {Session} session */
function plannedRow(session) {
  const facts = el(
    "p",
    "facts",
    el("span", "project", projectName(session.cwd)),
    el("span", "", agentName(session.agent)),
    time(session.modified, "day"),
  );
  return el("article", "", el("h3", "", titleOf(session)), facts);
}

/** @param {Run} run */
export function reportArchiving({ archived, skipped, leftBehind }) {
  const reasons = Map.groupBy(skipped, ({ reason }) => reason);
  toast(archived > 0 ? `Archived ${counted(archived, "session")}.` : "Nothing was archived.", [
    ...[...reasons].map(([reason, { length }]) => `${counted(length, "session")} left out: ${reason}`),
    ...leftBehind.map((path) => `${path} is not archived, and stays.`),
  ]);
}
