/** Elements, buttons, messages and dialogs. A string always becomes a text node, never markup. */

const TOAST_MS = 5000;

/** @typedef {Node | string | false | null | undefined} Child a false or missing child is left out */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties or a class name
 * @param {...Child} children
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * Replaces the children of `element`.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
}

/** @param {string} selector of something that index.html has */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A button that ignores clicks while its action runs, and shows the action's failure.
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const element = el("button", { type: "button", className }, label);
  element.onclick = async () => {
    // A button that is really disabled would lose the keyboard focus.
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      showFailure(error);
    }
    element.ariaDisabled = null;
  };
  return element;
}

/**
 * A button that loads more of a list. It presses itself when it is scrolled near, and goes once it has succeeded.
 * @param {string} label
 * @param {HTMLElement} scroller
 * @param {(element: HTMLElement) => Promise<unknown>} load
 */
export function moreButton(label, scroller, load) {
  const loadAndGo = async () => {
    await load(element);
    element.remove();
  };
  const element = button(label, loadAndGo, "more");
  const press = (/** @type {IntersectionObserverEntry[]} */ entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    element.click();
  };
  const observer = new IntersectionObserver(press, { root: scroller, rootMargin: "600px" });
  observer.observe(element);
  return element;
}

/**
 * Makes the links in `container` one stop for the Tab key, and moves among them with the arrow keys, Home and End.
 * @param {HTMLElement} container
 */
export function useArrowKeys(container) {
  container.addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLAnchorElement) setTabStop(container, target);
  });
  container.addEventListener("keydown", (event) => {
    const links = [...container.querySelectorAll("a")];
    const from = links.indexOf(/** @type {HTMLAnchorElement} */ (event.target));
    const to = { ArrowDown: from + 1, ArrowUp: from - 1, Home: 0, End: links.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    links[to]?.focus();
  });
}

/**
 * @param {HTMLElement} container
 * @param {Element | null} [stop] the one link that Tab reaches: by default the current one, or else the first
 */
export function setTabStop(container, stop = container.querySelector("[aria-current=true]")) {
  const links = [...container.querySelectorAll("a")];
  for (const link of links) link.tabIndex = link === (stop ?? links[0]) ? 0 : -1;
}

let toastTimer = 0;

/**
 * Says what has been done. With `warnings`, the message stays until it is dismissed.
 * @param {string} done
 * @param {string[]} warnings
 */
export function toast(done, warnings = []) {
  const element = part("#toast");
  const dismiss = () => fill(element);
  const lines = [done && el("p", "", done), ...warnings.map((warning) => el("p", "failure", warning))];
  fill(element, el("div", "", ...lines), warnings.length > 0 && button("Dismiss", dismiss));
  clearTimeout(toastTimer);
  if (warnings.length === 0) toastTimer = window.setTimeout(dismiss, TOAST_MS);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function showFailure(error) {
  const wasCancelled = error instanceof DOMException && error.name === "AbortError";
  if (!wasCancelled) toast("", [messageOf(error)]);
}

/**
 * Sets the question of the dialog. It can be changed while the dialog is open.
 * @param {string} question
 * @param {boolean} canAgree
 */
export function setQuestion(question, canAgree = true) {
  part("#confirm-title").textContent = question;
  part("#confirm [value=yes]").toggleAttribute("disabled", !canAgree);
}

/**
 * Opens the dialog with the focus on Cancel, and tells whether the user agreed.
 * @param {string} verb the label of the button that agrees
 * @param {"danger" | "primary"} className
 * @param {...Child} detail
 * @returns {Promise<boolean>}
 */
export function confirmed(verb, className, ...detail) {
  const dialog = /** @type {HTMLDialogElement} */ (part("#confirm"));
  fill(part("#confirm-detail"), ...detail);
  Object.assign(part("#confirm [value=yes]"), { textContent: verb, className });
  dialog.returnValue = "no";
  dialog.showModal();
  part("#confirm [value=no]").focus();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/** Tells the panes that sessions have been archived, restored, hidden or deleted. */
export function announceChange() {
  window.dispatchEvent(new Event("storechange"));
}
