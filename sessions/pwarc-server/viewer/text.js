/** The kinds of text in a message: plain, coloured, Markdown and diffs. */

/** @import { Color, Diff, Span } from "./types.js" */
import { counted } from "./format.js";
import { button, el, fill } from "./ui.js";

/** Laying out more characters than this at once makes a browser stall. */
const CLIP = 50_000;
const LINE_CLASSES = new Map([
  ["+", "added"],
  ["-", "removed"],
  ["@", "gap"],
]);

/**
 * Text as it was written, in its terminal colours if it has any. A very long text is cut until the user asks for more.
 * @param {"pre" | "div"} tag
 * @param {{ text: string, spans?: Span[] }} content
 */
export function plain(tag, { text, spans = [{ text }] }) {
  const element = el(tag, "plain");
  let room = CLIP;
  for (const span of spans) {
    if (room > 0) element.append(styled({ ...span, text: span.text.slice(0, room) }));
    room -= span.text.length;
  }
  if (room < 0) {
    const showRest = () => fill(element, ...spans.map(styled));
    element.append(button(`Show ${counted(-room, "more character")}`, showRest, "more"));
  }
  return element;
}

/**
 * Undoes the cuts of long texts in `element`.
 * @param {HTMLElement} element
 */
export function showWhole(element) {
  for (const more of element.querySelectorAll("button")) if (more.matches(".more")) more.click();
}

/** @param {Span} span */
function styled({ text, color, background, ...marks }) {
  const classes = Object.keys(marks);
  if (color === undefined && background === undefined && classes.length === 0) return text;
  const element = el("span", classes.join(" "), text);
  // The program chose its colours for another background, so they are toned to stay readable on this one.
  if (color !== undefined) element.style.color = `color-mix(in srgb, ${cssColor(color)} 80%, var(--text))`;
  if (background !== undefined)
    element.style.background = `color-mix(in srgb, ${cssColor(background)} 22%, transparent)`;
  return element;
}

/**
 * A terminal's palette has 16 named colours, then a cube of 6 × 6 × 6 colours, and then 24 greys.
 * @param {Color} color
 */
function cssColor(color) {
  if (typeof color === "number" && color < 16) return `var(--terminal-${color % 8})`;
  if (typeof color === "number" && color >= 232) return "var(--muted)";
  const cube = (/** @type {number} */ index) => [36, 6, 1].map((step) => (Math.floor(index / step) % 6) * 51);
  const channels = typeof color === "number" ? cube(color - 16) : color;
  return `oklch(from rgb(${channels.join(" ")}) var(--terminal-lightness) c h)`;
}

/** @param {{ text: string, html?: string, spans?: Span[] }} block */
export function prose(block) {
  if (block.html === undefined) return plain("div", block);
  // The server made this from Markdown, with the session's own tags escaped and no images or unsafe links.
  const element = el("div", { className: "prose", innerHTML: block.html });
  for (const link of element.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return element;
}

/** @param {Diff} change */
export function diff({ path, lines }) {
  const body = el("pre", "");
  for (const line of lines) {
    const kind = LINE_CLASSES.get(line.charAt(0)) ?? "";
    body.append(el("span", kind, kind === "gap" ? "⋯" : line.slice(1) || " "));
  }
  return el("figure", "diff", el("figcaption", "", path), body);
}

/**
 * How many lines the diffs add and remove.
 * @param {Diff[]} diffs
 */
export function diffSize(diffs) {
  const lines = diffs.flatMap((change) => change.lines);
  const count = (/** @type {string} */ sign) => lines.filter((line) => line.startsWith(sign)).length;
  return el("span", "size", el("ins", "", `+${count("+")}`), " ", el("del", "", `−${count("-")}`));
}
