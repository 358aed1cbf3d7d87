/** A session's messages in a pane that scrolls. More of them load at either end as the user gets near it. */

/** @import { Message, Page, Scroll } from "./types.js" */
import { counted } from "./format.js";
import { markWords } from "./marks.js";
import { Renderer } from "./messages.js";
import { el, fill, moreButton } from "./ui.js";

export const PAGE = 100;

export class Conversation {
  #scroller;
  #load;
  #branch;
  #column = el("div", "column");
  #cwd;
  #renderer;
  /**
   * What has been rendered of each message, by its index in the branch.
   * @type {Map<number, ReturnType<Renderer["render"]>>}
   */
  #rendered = new Map();

  /**
   * @param {HTMLElement} scroller
   * @param {Page} first
   * @param {(start: number, limit: number) => Promise<Page>} load
   */
  constructor(scroller, first, load) {
    this.#scroller = scroller;
    this.#load = load;
    this.#branch = first.branch;
    this.#cwd = first.session.cwd;
    this.#renderer = new Renderer(this.#cwd);
    fill(scroller, this.#column);
    this.#append(first);
    this.#offerEarlier(first.start);
    if (first.total === 0) fill(this.#column, el("p", "blank muted", "This file holds no messages."));
  }

  /**
   * The first message in view, and how far its top is from the top of the pane.
   * @returns {Scroll["conversation"]}
   */
  scroll() {
    const edge = this.#scroller.getBoundingClientRect().top;
    const messages = /** @type {NodeListOf<HTMLElement>} */ (this.#column.querySelectorAll(".message"));
    const first = [...messages].find((message) => message.getBoundingClientRect().bottom > edge);
    if (!first) return undefined;
    return { branch: this.#branch, index: Number(first.dataset.index), top: first.getBoundingClientRect().top - edge };
  }

  /** @param {NonNullable<Scroll["conversation"]>} scroll */
  scrollTo({ index, top }) {
    const message = this.#rendered.get(index)?.element;
    if (!message) return;
    const edge = this.#scroller.getBoundingClientRect().top;
    this.#scroller.scrollTop += message.getBoundingClientRect().top - edge - top;
  }

  /**
   * Marks `words` in a message, unfolds the parts that have them, and scrolls to the first.
   * @param {number} index
   * @param {string[]} words
   */
  reveal(index, words) {
    const blocks = this.#rendered.get(index)?.blocks ?? [];
    const marks = blocks.flatMap((block) => markWords(block, words));
    const targets = marks.length > 0 ? marks : blocks.slice(0, 1);
    for (const target of targets) target.closest("details")?.setAttribute("open", "");
    targets[0]?.scrollIntoView({ block: "center" });
  }

  /**
   * @param {Renderer} renderer
   * @param {Message[]} messages
   * @param {number} start the index of the first of them
   */
  #render(renderer, messages, start) {
    return messages.map((message, offset) => {
      const rendered = renderer.render(message);
      rendered.element.dataset.index = String(start + offset);
      this.#rendered.set(start + offset, rendered);
      return rendered.element;
    });
  }

  /** @param {Page} page */
  #append({ messages, start, next }) {
    this.#column.append(...this.#render(this.#renderer, messages, start));
    if (next === null) return;
    const loadLater = async () => this.#append(await this.#load(next, PAGE));
    this.#column.append(moreButton("Show more", this.#scroller, loadLater));
  }

  /** @param {number} end the index of the first message that is shown */
  #offerEarlier(end) {
    if (end === 0) return;
    const loadEarlier = async (/** @type {HTMLElement} */ offer) => {
      const start = Math.max(0, end - PAGE);
      const messages = await this.#loadRange(start, end);
      // The new messages go above the ones in view, which must not move.
      const belowView = this.#scroller.scrollHeight - this.#scroller.scrollTop;
      const earlier = new Renderer(this.#cwd);
      offer.replaceWith(...this.#render(earlier, messages, start));
      this.#renderer.joinEarlier(earlier);
      this.#offerEarlier(start);
      this.#scroller.scrollTop = this.#scroller.scrollHeight - belowView;
    };
    this.#column.prepend(moreButton(`Show earlier (${counted(end, "message")})`, this.#scroller, loadEarlier));
  }

  /**
   * Loads all messages from `start` up to `end`. That takes several pages if they are large.
   * @param {number} start
   * @param {number} end
   */
  async #loadRange(start, end) {
    /** @type {Message[]} */
    const messages = [];
    while (start + messages.length < end) {
      const page = await this.#load(start + messages.length, end - start - messages.length);
      messages.push(...page.messages);
      if (page.next === null) break;
    }
    return messages;
  }
}
