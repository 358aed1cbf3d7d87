/** Messages as elements. */

/** @import { Block, Message, ToolCall, ToolResult } from "./types.js" */
import { time } from "./format.js";
import { diff, diffSize, plain, prose } from "./text.js";
import { el } from "./ui.js";

const IMAGE_TYPES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);
/** The argument that says most about a tool call. */
const SUBJECT = /^(?:command|cmd|path|file_path|pattern|query|url|description): (.+)/m;
const PREVIEW_LENGTH = 300;

/** Renders consecutive messages, with one heading for each turn and each tool result inside the fold of its call. */
export class Renderer {
  /**
   * The fold of the latest call with each id.
   * @type {Map<string, HTMLElement>}
   */
  #calls = new Map();
  /**
   * The results whose calls come before the first message that was rendered. Each has a fold of its own meanwhile.
   * @type {{ id: string, fold: HTMLElement, output: HTMLElement, isError: boolean }[]}
   */
  #strays = [];
  #speaker = "";
  /**
   * The heading of the first turn if that is a reply, which may be the rest of a reply that began earlier.
   * @type {HTMLElement | undefined}
   */
  #openingHeading;
  #cwd;

  /** @param {string | null} cwd the session's folder, which previews leave out of the paths that are inside it */
  constructor(cwd) {
    this.#cwd = cwd;
  }

  /**
   * Gives the message's element, and an element for each of its blocks. A result's element is inside its call.
   * @param {Message} message
   */
  render({ role, label, timestamp, blocks }) {
    const element = el("article", `message ${role}`);
    if (role === "user" || (role === "assistant" && this.#speaker !== role)) {
      const name = el("b", "", role === "user" ? "You" : (label ?? "Assistant"));
      const heading = el("header", "", name, timestamp && time(timestamp));
      if (role === "assistant" && this.#speaker === "") this.#openingHeading = heading;
      element.append(heading);
    }
    if (role === "user" || role === "assistant") this.#speaker = role;
    const aside = role === "note" || role === "context" ? (label ?? "Context") : undefined;
    const rendered = blocks.map((block) => this.#block(block, aside));
    for (const block of rendered) if (!block.parentNode) element.append(block);
    return { element, blocks: rendered };
  }

  /**
   * Joins these messages to the ones just before them: results move into their calls, and a turn keeps one heading.
   * @param {Renderer} earlier
   */
  joinEarlier(earlier) {
    const strays = [...earlier.#strays];
    for (const stray of this.#strays) {
      const call = earlier.#calls.get(stray.id);
      if (call) {
        addResult(call, stray.output, stray.isError);
        stray.fold.remove();
      } else {
        strays.push(stray);
      }
    }
    this.#strays = strays;
    this.#calls = new Map([...earlier.#calls, ...this.#calls]);
    if (earlier.#speaker === "") return;
    if (earlier.#speaker === "assistant") this.#openingHeading?.remove();
    this.#openingHeading = earlier.#openingHeading;
  }

  /**
   * @param {Block} block
   * @param {string | undefined} aside the kind of a message that is nobody's turn
   * @returns {HTMLElement}
   */
  #block(block, aside) {
    switch (block.type) {
      case "text":
        return aside ? fold("aside", aside, block.text, prose(block)) : prose(block);
      case "thinking":
        return fold("aside", "Thinking", block.text, plain("div", block));
      case "toolCall":
        return this.#call(block);
      case "toolResult":
        return this.#result(block);
      case "image":
        return image(block);
      default:
        return el("p", "failure", block.text);
    }
  }

  /** @param {ToolCall} call */
  #call(call) {
    const { id, name, text, diffs } = call;
    const fileNames = diffs?.map(({ path }) => path.split(/[/\\]/).at(-1));
    const subject = fileNames?.join(", ") ?? SUBJECT.exec(text)?.[1] ?? text;
    const preview = this.#cwd && subject.startsWith(`${this.#cwd}/`) ? subject.slice(this.#cwd.length + 1) : subject;
    const element = fold("tool", name, preview, ...(diffs?.map(diff) ?? [plain("pre", call)]));
    if (diffs) element.firstElementChild?.append(diffSize(diffs));
    if (id !== null) this.#calls.set(id, element);
    return element;
  }

  /** @param {ToolResult} result */
  #result(result) {
    const { id, name, text, spans, isError } = result;
    const output = plain("pre", text ? result : { text: "No output" });
    output.classList.add("result");
    const call = id === null ? undefined : this.#calls.get(id);
    const holder = call ?? fold("tool", name ?? "Result", spans ? output.textContent : text);
    addResult(holder, output, isError);
    if (call) return output;
    if (id !== null) this.#strays.push({ id, fold: holder, output, isError });
    return holder;
  }
}

/**
 * @param {HTMLElement} call
 * @param {HTMLElement} output
 * @param {boolean} isError
 */
function addResult(call, output, isError) {
  // A fold that is open stays open when its content moves to the call.
  if (output.closest("details[open]")) call.setAttribute("open", "");
  call.append(output);
  if (isError) call.firstElementChild?.append(el("span", "failed", "failed"));
}

/**
 * @param {string} className
 * @param {string} name
 * @param {string} text whose first line is shown while it is folded
 * @param {...HTMLElement} content
 */
function fold(className, name, text, ...content) {
  const preview = el("span", "preview", text.slice(0, PREVIEW_LENGTH).trim().split("\n", 1)[0]);
  return el("details", className, el("summary", "", el("b", "", name), preview), ...content);
}

/** @param {{ mimeType: string, data: string }} block */
function image({ mimeType, data }) {
  if (!IMAGE_TYPES.has(mimeType)) return el("p", "muted", `An image of type ${mimeType} is not shown.`);
  const picture = el("img", { src: `data:${mimeType};base64,${data}`, alt: "Image from the session" });
  const element = el("button", { type: "button", className: "picture", title: "Enlarge or shrink" }, picture);
  element.onclick = () => element.classList.toggle("large");
  return element;
}
