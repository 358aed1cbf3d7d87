/** Messages as elements. */

/** @import { Block, Message } from "./types.js" */
import { button, counted, el, time } from "./ui.js";

const IMAGE_TYPES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);
/** Laying out more characters than this at once makes a browser stall. */
const CLIP = 50_000;
/** The argument that says most about a tool call. */
const SUBJECT = /^(?:command|cmd|path|file_path|pattern|query|url|description): (.+)/m;

/** Renders consecutive messages: one heading for each turn, and each tool result inside the fold of its call. */
export class Renderer {
  /** @type {Map<string, HTMLDetailsElement>} */
  #calls = new Map();
  #speaker = "";

  /**
   * Gives the message's element, and the elements that hold its words.
   * @param {Message} message
   */
  render({ role, label, timestamp, blocks }) {
    const element = el("article", `message ${role}`);
    if ((role === "user" || role === "assistant") && (role !== this.#speaker || role === "user")) {
      const name = el("b", "", role === "user" ? "You" : (label ?? "Assistant"));
      element.append(el("header", "", name, timestamp && time(timestamp, true)));
    }
    if (role !== "tool") this.#speaker = role;
    const aside = role === "note" || role === "context" ? (label ?? "Context") : undefined;
    const holders = blocks.map((block) => this.#block(block, aside));
    element.append(...holders.filter((holder) => !holder.parentNode));
    return { element, holders };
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
        return fold("aside", "Thinking", block.text, plain("div", block.text));
      case "toolCall": {
        const subject = SUBJECT.exec(block.text)?.[1] ?? block.text;
        const call = fold("tool", block.name, subject, plain("pre", block.text));
        if (block.id !== null) this.#calls.set(block.id, call);
        return call;
      }
      case "toolResult": {
        const call = block.id === null ? undefined : this.#calls.get(block.id);
        const holder = call ?? fold("tool", block.name ?? "Result", block.text);
        const output = plain("pre", block.text || "No output");
        output.classList.add("result");
        holder.append(output);
        if (block.isError) holder.firstElementChild?.append(el("span", "failed", "failed"));
        return call ? output : holder;
      }
      case "image":
        return image(block);
      default:
        return el("p", "failure", block.text);
    }
  }
}

/**
 * @param {string} className
 * @param {string} name
 * @param {string} text whose first line is shown while it is folded
 * @param {HTMLElement} [content]
 */
function fold(className, name, text, content) {
  const preview = el("span", "preview", text.slice(0, 300).trim().split("\n", 1)[0]);
  return el("details", className, el("summary", "", el("b", "", name), preview), content);
}

/**
 * @param {"pre" | "div"} tag
 * @param {string} text
 */
function plain(tag, text) {
  const element = el(tag, "plain", text.slice(0, CLIP));
  if (text.length > CLIP) {
    const rest = async () => element.replaceChildren(text);
    element.append(button(`Show ${counted(text.length - CLIP, "more character")}`, rest, "more"));
  }
  return element;
}

/** @param {{ text: string, html?: string }} block */
function prose({ text, html }) {
  if (html === undefined) return plain("div", text);
  // The server made this from Markdown, with the session's own tags escaped and no images or unsafe links.
  const element = el("div", { className: "prose", innerHTML: html });
  for (const link of element.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return element;
}

/** @param {{ mimeType: string, data: string }} block */
function image({ mimeType, data }) {
  if (!IMAGE_TYPES.has(mimeType)) return el("p", "muted", `An image of type ${mimeType} is not shown.`);
  const picture = el("img", { src: `data:${mimeType};base64,${data}`, alt: "Image from the session" });
  const element = el("button", { type: "button", className: "picture", title: "Enlarge or shrink" }, picture);
  element.onclick = () => element.classList.toggle("large");
  return element;
}

/**
 * Unfolds the first of `holders` that has `text`, marks it there, and scrolls to it.
 * @param {HTMLElement[]} holders
 * @param {string} text
 */
export function reveal(holders, text) {
  const holder = holders.find((each) => each.textContent.includes(text)) ?? holders[0];
  if (!holder) return;
  holder.closest("details")?.setAttribute("open", "");
  const walker = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); text && node; node = walker.nextNode()) {
    const start = node.parentElement?.closest("summary") ? -1 : (node.textContent ?? "").indexOf(text);
    if (start < 0) continue;
    const [range, mark] = [new Range(), el("mark", "")];
    range.setStart(node, start);
    range.setEnd(node, start + text.length);
    range.surroundContents(mark);
    return mark.scrollIntoView({ block: "center" });
  }
  holder.scrollIntoView({ block: "center" });
}
