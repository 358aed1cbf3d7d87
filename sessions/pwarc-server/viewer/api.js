/** Calls to the server, with the token from the page's address, and the banner that says when it cannot be reached. */

import { el, part } from "./ui.js";

const BASE = "/api/extensions/session-manager/";
const HEARTBEAT_MS = 4000;
const STOPPED = "The server has stopped. Run pwarc serve again, and open the new address that it prints.";
const RESTARTED = "The server was restarted, so this address has expired. Open the new one that pwarc serve printed.";

const token = new URLSearchParams(location.search).get("token") ?? "";

/** @typedef {Record<string, string | number | undefined>} Query */

/**
 * @param {string} route
 * @param {Query} query
 */
function address(route, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${BASE}${route}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @param {string} problem why the server cannot be used, or nothing if it can */
function showBanner(problem) {
  // A screen reader would announce the same text again if it were set again.
  if (part("#offline").textContent !== problem) part("#offline").textContent = problem;
}

/**
 * Sends a request and gives its reply, or throws an error that can be shown to the user.
 * @param {string} url
 * @param {RequestInit} options
 */
async function send(url, options) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url, { ...options, headers }).catch(() => undefined);
  options.signal?.throwIfAborted();
  if (!response || response.status === 401) {
    const problem = response ? RESTARTED : STOPPED;
    showBanner(problem);
    throw new Error(problem);
  }
  showBanner("");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/**
 * @param {string} route
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export async function get(route, query = {}, signal) {
  const response = await send(address(route, query), { signal });
  return response.json();
}

/**
 * @param {string} route
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export async function post(route, body, signal) {
  const response = await send(BASE + route, { method: "POST", body: JSON.stringify(body), signal });
  return response.json();
}

/**
 * Has the browser save an export of the session `key`.
 * @param {string} key
 * @param {Query} query
 */
export async function download(key, query) {
  const route = `archive/export/${encodeURIComponent(key)}`;
  // A browser does not tell the page that a download failed, so first check that the server will send it.
  const trial = await send(address(route, query), {});
  await trial.body?.cancel();
  // A link cannot send a header, so it carries the token itself.
  el("a", { href: address(route, { ...query, token }), download: "" }).click();
}

/** Keeps the banner up to date while the page is visible. */
export function watchServer() {
  const check = () => {
    // The banner is the only report that a failure needs.
    if (!document.hidden) get("about").catch(() => {});
  };
  window.setInterval(check, HEARTBEAT_MS);
  document.addEventListener("visibilitychange", check);
}

/** The requests of one pane. Starting a new round cancels those that are still running. */
export class Requests {
  #round = new AbortController();

  restart() {
    this.#round.abort();
    this.#round = new AbortController();
    return this.#round.signal;
  }
}
