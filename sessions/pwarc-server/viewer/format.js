/** The wording of sizes, counts, times and names. */

/** @import { Agent, Session } from "./types.js" */
import { el } from "./ui.js";

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
/** A folder name that says nothing without its parent: a number, a hash, or one or two letters. */
const VAGUE_NAME = /^(?:[\d._-]+|(?=.*\d)[\da-f-]{4,}|[a-z]{1,2})$/i;

/** @type {Map<string, string>} */
const agentLabels = new Map();
/** @type {Map<string, string>} */
let projectNames = new Map();

/** @param {number} count */
export function bytes(count) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(count) / 10)));
  const value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {number} count
 * @param {string} noun in the singular
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} iso
 * @param {"day" | "minute"} precision
 */
export function time(iso, precision = "minute") {
  const date = new Date(iso);
  const format = precision === "day" ? DAY : MOMENT;
  return el("time", { dateTime: iso }, Number.isNaN(date.getTime()) ? iso : format.format(date));
}

/** @param {Session} session */
export function titleOf(session) {
  return session.title ?? session.sessionId;
}

/** @param {Agent[]} agents */
export function learnAgents(agents) {
  for (const { name, label } of agents) agentLabels.set(name, label);
}

/** @param {string | null} name */
export function agentName(name) {
  return name ? (agentLabels.get(name) ?? name) : "Unknown agent";
}

/**
 * Names each project by the shortest end of its path that means something and that no other project ends with.
 * @param {string[]} paths
 */
export function learnProjects(paths) {
  const endingsOf = (/** @type {string} */ path) => {
    const folders = path.split(/[/\\]/).filter(Boolean);
    return folders.map((_, index) => folders.slice(-1 - index));
  };
  const projects = [...new Set(paths)].map((path) => ({ path, endings: endingsOf(path) }));
  const allEndings = projects.flatMap(({ endings }) => endings);
  const uses = Map.groupBy(allEndings, (ending) => ending.join("/"));
  const isClear = (/** @type {string[]} */ ending) =>
    uses.get(ending.join("/"))?.length === 1 && !ending.every((folder) => VAGUE_NAME.test(folder));
  projectNames = new Map(projects.map(({ path, endings }) => [path, endings.find(isClear)?.join("/") ?? path]));
}

/** @param {string | null} cwd */
export function projectName(cwd) {
  return cwd ? (projectNames.get(cwd) ?? cwd) : "No project";
}
