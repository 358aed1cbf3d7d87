/** Calls to the server, with the token that the page's address holds. */

const BASE = "/api/extensions/session-manager/";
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

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function call(url, options) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The server does not answer. Is pwarc serve still running?");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

/**
 * @param {string} route
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export function get(route, query = {}, signal) {
  return call(address(route, query), { signal });
}

/**
 * @param {string} route
 * @param {object} body
 */
export function post(route, body) {
  return call(BASE + route, { method: "POST", body: JSON.stringify(body) });
}

/**
 * A link cannot send a header, so it carries the token itself.
 * @param {string} key
 * @param {"jsonl" | "md"} format
 */
export function exportLink(key, format) {
  return address(`archive/export/${encodeURIComponent(key)}`, { format, token });
}
