/** Joins the three panes. The part of the address after `#` says which session is open. */

/** @import { Listing } from "./types.js" */
import { markCurrent, showList } from "./list.js";
import { closeSession, openSession } from "./reader.js";
import { showProjects, showStatus } from "./sidebar.js";
import { part, showFailure } from "./ui.js";

const TYPING_PAUSE_MS = 200;

const form = /** @type {HTMLFormElement} */ (part("#filters"));
/** @type {string | undefined} */
let project;
/** @type {Listing["projects"]} */
let projects = [];
let typing = 0;

async function find() {
  clearTimeout(typing);
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const { q, all, regex, ...filters } = Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
  const listing = await showList({ ...filters, cwd: project, ...(q && { q, all, regex }) });
  if (listing) projects = listing.projects;
  showProjects(projects, project, choose);
}

/** @param {string | undefined} chosen */
async function choose(chosen) {
  project = chosen;
  part("#list").scrollTop = 0;
  await find();
}

async function refresh() {
  await find();
  await showStatus(() => refresh().then(route));
}

/** @type {import("./reader.js").Changed} */
async function changed(moved) {
  // A key names one copy, which may be the one that has just gone.
  history.replaceState(null, "", moved ? `#${new URLSearchParams({ key: moved.sessionId })}` : "#");
  await Promise.all([route(), refresh()]);
}

async function route() {
  const { key, at, match } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  document.body.classList.toggle("reading", key !== undefined);
  markCurrent();
  if (key === undefined) closeSession();
  else await openSession({ key, at, match }, changed);
}

form.addEventListener("input", (event) => {
  clearTimeout(typing);
  part("#list").scrollTop = 0;
  if (!(event instanceof InputEvent)) find();
  else if (!event.isComposing) typing = window.setTimeout(find, TYPING_PAUSE_MS);
});
form.addEventListener("compositionend", find);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  find();
});
window.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  part("[name=q]").focus();
});
window.addEventListener("hashchange", route);

Promise.all([route(), refresh()]).catch(showFailure);
