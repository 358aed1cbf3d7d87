/** Elements, dialogs and the wording of sizes and times. Strings always become text nodes. */

/** @import { Session } from "./types.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties or a class name
 * @param {...(Node | string | false | null | undefined)} children
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} selector of something that index.html has */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A button that is disabled while its action runs, and shows the action's failure.
 * @param {string} label
 * @param {() => Promise<unknown>} action
 */
export function button(label, action, className = "") {
  const element = el("button", { type: "button", className }, label);
  element.onclick = async () => {
    element.disabled = true;
    await action().catch(showFailure);
    element.disabled = false;
  };
  return element;
}

/**
 * A button at the end of a list, which presses itself when it is scrolled near.
 * @param {HTMLElement} scroller
 * @param {() => Promise<unknown>} action
 */
export function moreButton(scroller, action) {
  const element = button("Show more", () => action().then(() => element.remove()), "more");
  const press = (/** @type {IntersectionObserverEntry[]} */ entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    element.click();
  };
  const observer = new IntersectionObserver(press, { root: scroller, rootMargin: "600px" });
  observer.observe(element);
  return element;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text, className = "") {
  const element = Object.assign(part("#toast"), { textContent: text, className, hidden: false });
  const hide = () => {
    element.hidden = true;
  };
  element.onclick = hide;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(hide, className ? 15_000 : 6_000);
}

/** @param {Error} error */
export function showFailure(error) {
  if (error.name !== "AbortError") toast(error.message, "failure");
}

/**
 * @param {string} question
 * @param {string} detail
 * @param {string} verb
 * @param {"danger" | "primary"} className
 * @returns {Promise<boolean>}
 */
export function confirmed(question, detail, verb, className) {
  const dialog = /** @type {HTMLDialogElement} */ (part("#confirm"));
  part("#confirm h2").textContent = question;
  part("#confirm p").textContent = detail;
  Object.assign(part("#confirm [value=yes]"), { textContent: verb, className });
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((done) => {
    dialog.onclose = () => done(dialog.returnValue === "yes");
  });
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(count) / 10)));
  const value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {number} count
 * @param {string} one
 */
export function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString()} ${count === 1 ? one : many}`;
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} iso */
export function time(iso, withClock = false) {
  const date = new Date(iso);
  return el("time", { dateTime: iso }, Number.isNaN(date.getTime()) ? iso : (withClock ? MOMENT : DAY).format(date));
}

/** @param {string | null} cwd */
export function projectName(cwd, segments = 1) {
  return cwd === null ? "No project" : cwd.split(/[/\\]/).filter(Boolean).slice(-segments).join("/") || cwd;
}

/** @param {Session} session */
export function agentName({ agent }) {
  return agent === null ? "Unknown agent" : ({ pi: "Pi", claude: "Claude Code", codex: "Codex" }[agent] ?? agent);
}

/** @param {Session} session */
export function titleOf(session) {
  return session.title ?? session.sessionId;
}
