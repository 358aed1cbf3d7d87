/** The search box and the menus above the list. They write to the address, and are filled from it. */

/** @import { Agent, Place } from "./types.js" */
import { currentPlace, go } from "./place.js";
import { el, part } from "./ui.js";

const TYPING_PAUSE_MS = 200;

const form = /** @type {HTMLFormElement} */ (part("#filters"));
const fields = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...form.querySelectorAll("[name]")]);
let typingTimer = 0;

function apply() {
  clearTimeout(typingTimer);
  const data = new FormData(form);
  /** @type {Place} */
  const changes = Object.fromEntries(fields.map(({ name }) => [name, data.get(name) || undefined]));
  // Going on typing refines one search, so Back does not step through it letter by letter.
  const { q } = currentPlace();
  go(changes, { replace: q !== undefined && changes.q !== undefined && q !== changes.q });
}

/** @param {Place} place */
export function showFilters(place) {
  for (const field of fields) {
    const value = place[/** @type {keyof Place} */ (field.name)] ?? "";
    if (field instanceof HTMLInputElement && field.type === "checkbox") field.checked = value !== "";
    else if (field.value !== value) field.value = value;
  }
  part("#search-options").hidden = !place.q;
}

/** @param {Agent[]} agents */
export function startFilters(agents) {
  part("[name=agent]").append(...agents.map(({ name, label }) => el("option", { value: name }, label)));
  form.addEventListener("input", (event) => {
    clearTimeout(typingTimer);
    if (!(event instanceof InputEvent)) apply();
    else if (!event.isComposing) typingTimer = window.setTimeout(apply, TYPING_PAUSE_MS);
  });
  form.addEventListener("compositionend", apply);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
}
