// Watches abort signals. All calls that share a signal share one listener, so Node does not warn of a leak.

import { PwarcError } from "./errors.js";

type Stop = (error: PwarcError) => void;

const watchers = new WeakMap<AbortSignal, Set<Stop>>();

function abortError(signal: AbortSignal): PwarcError {
  return new PwarcError("ABORT_ERR", "The operation was aborted", { cause: signal.reason });
}

function onAbort(this: AbortSignal): void {
  for (const stop of watchers.get(this) ?? []) stop(abortError(this));
}

/** Calls `stop` when `signal` is aborted, or throws if it is already. Returns the function that ends the watch. */
export function watch(signal: AbortSignal, stop: Stop): () => void {
  if (signal.aborted) throw abortError(signal);
  const stops = watchers.get(signal) ?? new Set();
  watchers.set(signal, stops);
  if (stops.size === 0) signal.addEventListener("abort", onAbort);
  stops.add(stop);
  return () => {
    stops.delete(stop);
    if (stops.size === 0) signal.removeEventListener("abort", onAbort);
  };
}
