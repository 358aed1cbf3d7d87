/** The left pane: space saved, the projects, and what is due for archiving. */

/** @import { Listing, Run, Status } from "./types.js" */
import { get, post } from "./api.js";
import { button, bytes, confirmed, counted, el, part, projectName, time, toast } from "./ui.js";

/** @param {Status["archived"]} archived */
function showSpace({ sessions, sizeBytes, storedBytes }) {
  if (sessions === 0) return part("#space").replaceChildren(el("p", "muted", "Nothing is archived yet."));
  part("#space").replaceChildren(
    el("p", "saved", el("b", "", bytes(Math.max(0, sizeBytes - storedBytes))), " saved"),
    el("progress", { max: sizeBytes, value: storedBytes, ariaLabel: "Stored size as a share of the original" }),
    el("p", "muted", `${bytes(sizeBytes)} stored in ${bytes(storedBytes)}`),
    el("p", "muted", `${counted(sessions, "session")} archived`),
  );
}

/**
 * @param {Listing["projects"]} projects
 * @param {string | undefined} chosen a working directory; empty for the sessions without one
 * @param {(project: string | undefined) => Promise<void>} choose
 */
export function showProjects(projects, chosen, choose) {
  /** @type {(project: string | undefined, name: string, count: number) => HTMLElement} */
  const row = (project, name, count) => {
    const element = button("", () => choose(project));
    element.append(el("span", "", name), el("small", "", count.toLocaleString()));
    return Object.assign(element, { title: project ?? "", ariaCurrent: String(project === chosen) });
  };
  const namesakes = Map.groupBy(projects, ({ cwd }) => projectName(cwd));
  const name = (/** @type {string | null} */ cwd) => projectName(cwd, namesakes.get(projectName(cwd))?.[1] ? 2 : 1);
  const all = projects.reduce((sum, { sessions }) => sum + sessions, 0);
  const emptied = chosen !== undefined && !projects.some(({ cwd }) => (cwd ?? "") === chosen);
  part("#projects").replaceChildren(
    row(undefined, "All projects", all),
    ...(emptied ? [row(chosen, name(chosen || null), 0)] : []),
    ...projects.map(({ cwd, sessions }) => row(cwd ?? "", name(cwd), sessions)),
  );
}

/** @param {() => Promise<void>} changed */
export async function showStatus(changed) {
  /** @type {Status} */
  const { archived, candidates, settings, nextAutoArchive } = await get("archive/status");
  showSpace(archived);
  const size = candidates.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const due = `${counted(candidates.length, "session")} (${bytes(size)})`;
  const archive = async () => {
    const detail =
      `These Pi sessions are older than ${counted(settings.archiveAgeDays, "day")} or larger than ` +
      `${settings.maxLiveSizeMb} MiB. They leave Pi's list, and you can still read, search and restore them here.`;
    if (!(await confirmed(`Archive ${due}?`, detail, "Archive", "primary"))) return;
    /** @type {Run} */
    const { archived: count, skipped } = await post("archive/run", {});
    const left = skipped[0] ? ` Skipped ${skipped.length}: ${skipped[0].reason}` : "";
    toast(`Archived ${counted(count, "session")}.${left}`);
    await changed();
  };
  const automatic = nextAutoArchive
    ? ["Next automatic pass: ", time(nextAutoArchive, true)]
    : ["No automatic archiving."];
  part("#due").replaceChildren(
    candidates.length > 0 ? button(`Archive ${due}`, archive) : el("p", "muted", "Nothing is due for archiving."),
    el("p", "muted", ...automatic),
  );
}
