/** The left pane: space saved, the projects, and what is due for archiving. */

/** @import { Listing, Status } from "./types.js" */
import { get } from "./api.js";
import { offerArchiving } from "./archive.js";
import { agentName, bytes, counted, projectName, time } from "./format.js";
import { CLOSED, link } from "./place.js";
import { button, el, fill, part, setTabStop } from "./ui.js";

/**
 * @param {Listing["projects"]} projects
 * @param {string | undefined} chosen a working directory, which is empty for the sessions that have none
 */
export function showProjects(projects, chosen) {
  /** @type {(cwd: string | undefined, count: number) => HTMLElement} */
  const row = (cwd, count) => {
    const name = cwd === undefined ? "All projects" : projectName(cwd);
    // A long name may break after a slash, because the start that tells it from another must not be cut off.
    const folders = name.split(/(?<=\/)/).flatMap((folder) => [folder, el("wbr", "")]);
    const element = link({ cwd }, "", el("span", "", ...folders), el("small", "", count.toLocaleString()));
    return Object.assign(element, { title: cwd ?? "", ariaCurrent: String(cwd === chosen) });
  };
  const total = projects.reduce((sum, { sessions }) => sum + sessions, 0);
  const isChosenEmpty = chosen !== undefined && !projects.some(({ cwd }) => (cwd ?? "") === chosen);
  const container = part("#projects");
  const hadFocus = container.contains(document.activeElement);
  fill(
    container,
    row(undefined, total),
    isChosenEmpty && row(chosen, 0),
    ...projects.map(({ cwd, sessions }) => row(cwd ?? "", sessions)),
  );
  setTabStop(container);
  if (hadFocus) part("#projects [aria-current=true]").focus();
}

export async function showStatus() {
  /** @type {Status} */
  const status = await get("archive/status");
  showSpace(status.archived);
  showDue(status);
}

/** @param {Status["archived"]} archived */
function showSpace({ sessions, sizeBytes, storedBytes, savedBytes }) {
  const savings = [
    el("p", "saved", el("b", "", bytes(savedBytes)), " saved"),
    el("progress", { max: sizeBytes || 1, value: storedBytes, ariaLabel: "Stored size as a share of the original" }),
    el("p", "muted", `${bytes(sizeBytes)} stored in ${bytes(storedBytes)}`),
    el("p", "muted", `${counted(sessions, "session")} archived`),
  ];
  fill(
    part("#space"),
    ...(sessions > 0 ? savings : [el("p", "muted", "Nothing is archived yet.")]),
    link({ ...CLOSED, view: "stats" }, "", "Space and tokens"),
  );
}

/** @param {Status} status */
function showDue({ due, expiring, settings, nextAutoArchive }) {
  const container = part("#due");
  const hadFocus = container.contains(document.activeElement);
  const label = due.sessions > 0 ? `Archive ${counted(due.sessions, "old session")}…` : "Archive sessions…";
  const archive = button(label, () => offerArchiving(settings));
  const schedule = nextAutoArchive ? ["Next automatic pass: ", time(nextAutoArchive)] : [];
  const warnings = expiring.map(({ agent, sessions, from }) => {
    const threat = `${agentName(agent)} cleans up by itself: ${counted(sessions, "session")} with no copy here`;
    const when = new Date(from) > new Date() ? ["from ", time(from, "day")] : ["at any time"];
    return el("p", "muted", `${threat} may go `, ...when, ".");
  });
  fill(
    container,
    ...warnings,
    archive,
    el("p", "muted", ...schedule, !nextAutoArchive && "Automatic archiving is off."),
  );
  if (hadFocus) archive.focus();
}
