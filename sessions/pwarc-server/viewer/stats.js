/** Space and tokens by month, project, agent and model, as charts. */

/** @import { Group, Place, Stats } from "./types.js" */
import { get } from "./api.js";
import { agentName, bytes, counted, projectName } from "./format.js";
import { link } from "./place.js";
import { el } from "./ui.js";

const MAX_BARS = 12;
const MAX_MONTHS = 24;
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const MONTH = new Intl.DateTimeFormat(undefined, { month: "short", year: "numeric", timeZone: "UTC" });

/**
 * @typedef {object} Measure what the bars show
 * @property {string} label
 * @property {string[]} legend the name of each part of a bar
 * @property {(group: Group) => number[]} parts
 * @property {(value: number) => string} format
 */

/** @type {Measure} */
const SPACE = {
  label: "Space",
  legend: ["Live", "Archived, at its original size"],
  parts: ({ live, archived }) => [live.sizeBytes, archived.sizeBytes],
  format: bytes,
};

/** @type {Measure} */
const TOKENS = {
  label: "Tokens",
  legend: ["Input and output", "Read from or written to the cache"],
  parts: ({ tokens }) => [tokens.input + tokens.output, tokens.cacheRead + tokens.cacheWrite],
  format: (value) => COMPACT.format(value),
};

/**
 * The panel with the charts of all sessions.
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function showStats({ measure: chosen }, signal) {
  /** @type {(by: string) => Promise<Stats>} */
  const load = (by) => get("stats", { by, utcOffset: -new Date().getTimezoneOffset() }, signal);
  const [months, projects, agents, models] = await Promise.all([
    load("month"),
    load("project"),
    load("agent"),
    load("model"),
  ]);
  const measure = chosen === "tokens" ? TOKENS : SPACE;
  const tabs = [SPACE, TOKENS].map((each) => {
    const tab = link({ measure: each === TOKENS ? "tokens" : undefined }, "button", each.label);
    return Object.assign(tab, { ariaCurrent: String(each === measure) });
  });
  const legend = measure.legend.map((name, index) => el("span", "", el("i", `part-${index}`), name));
  return el(
    "div",
    "stats",
    el("header", "", el("h2", "", "Space and tokens"), el("nav", "tabs", ...tabs)),
    totals(months.total),
    el("p", "legend muted", ...legend),
    monthChart(months.groups, measure),
    barChart("By project", projects.groups, measure, projectName),
    barChart("By agent", agents.groups, measure, agentName),
    measure === TOKENS && barChart("By model", models.groups, measure, (name) => name || "Unknown model"),
    ...months.problems.map((problem) => el("p", "failure", problem)),
  );
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {Group} total */
function totals(total) {
  /** @type {(value: string, label: string) => HTMLElement} */
  const card = (value, label) => el("p", "", el("b", "", value), el("span", "muted", label));
  return el(
    "div",
    "totals",
    card(bytes(total.live.sizeBytes), `in ${counted(total.live.count, "live session")}`),
    card(bytes(total.archived.sizeBytes), `in ${counted(total.archived.count, "archived session")}`),
    card(TOKENS.format(sum(TOKENS.parts(total))), "tokens"),
  );
}

/**
 * One bar, whose parts are sized as their share of `largest`.
 * @param {number[]} parts
 * @param {number} largest
 * @param {Measure} measure
 */
function bar(parts, largest, { legend, format }) {
  const pieces = parts.map((value, index) => {
    const piece = el("i", { className: `part-${index}`, title: `${legend[index]}: ${format(value)}` });
    piece.style.flexBasis = `${(100 * value) / (largest || 1)}%`;
    return piece;
  });
  return el("span", "bar", ...pieces);
}

/**
 * Columns for the latest months. A month without sessions keeps its place.
 * @param {Group[]} groups
 * @param {Measure} measure
 */
function monthChart(groups, measure) {
  const byMonth = new Map(groups.map((group) => [group.name, measure.parts(group)]));
  const known = [...byMonth.keys()].filter((month) => /^\d{4}-\d\d$/.test(month)).sort();
  /** @type {{ date: Date, parts: number[] }[]} */
  const months = [];
  const date = new Date(`${known.at(-1)}-01T00:00Z`);
  while (date >= new Date(`${known[0]}-01T00:00Z`) && months.length < MAX_MONTHS) {
    months.unshift({ date: new Date(date), parts: byMonth.get(date.toISOString().slice(0, 7)) ?? [] });
    date.setUTCMonth(date.getUTCMonth() - 1);
  }
  const largest = Math.max(...months.map(({ parts }) => sum(parts)));
  const columns = months.map(({ date, parts }) => {
    const value = el("small", "", sum(parts) > 0 && measure.format(sum(parts)));
    const column = bar(parts, largest, measure);
    column.append(value);
    return el("li", "", column, el("small", "muted", MONTH.format(date)));
  });
  return el("section", "", el("h3", "", "By month"), el("div", "months", el("ol", "", ...columns)));
}

/**
 * Bars for the largest groups.
 * @param {string} title
 * @param {Group[]} groups
 * @param {Measure} measure
 * @param {(name: string) => string} nameOf
 */
function barChart(title, groups, measure, nameOf) {
  const rows = groups.map((group) => ({ name: group.name, parts: measure.parts(group) }));
  rows.sort((a, b) => sum(b.parts) - sum(a.parts));
  const largest = sum(rows[0]?.parts ?? []);
  const bars = rows.slice(0, MAX_BARS).map(({ name, parts }) => {
    const label = el("span", { title: name }, nameOf(name));
    return el("li", "", label, bar(parts, largest, measure), el("small", "", measure.format(sum(parts))));
  });
  const rest = rows.length > MAX_BARS && el("p", "muted", `and ${(rows.length - MAX_BARS).toLocaleString()} smaller`);
  return el("section", "", el("h3", "", title), el("ol", "bars", ...bars), rest);
}
