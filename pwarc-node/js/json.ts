// Writes and reads large JSON in small pieces, between which the event loop can turn.

import { isPlainObject } from "./arguments.js";

/**
 * The text of `JSON.stringify(value)`, in pieces. An element of an array is one piece, unless it holds further lists of
 * messages, as the threads and forks of a chat do.
 */
export function* stringifyInPieces(value: unknown): Generator<string> {
  if (Array.isArray(value)) {
    let separator = "[";
    for (const element of [...value]) {
      if (element?.messages || element?.lists) {
        yield separator;
        yield* stringifyInPieces(element);
      } else {
        yield separator + (JSON.stringify(element) ?? "null");
      }
      separator = ",";
    }
    yield separator === "[" ? "[]" : "]";
  } else if (isPlainObject(value) && typeof value.toJSON !== "function") {
    let separator = "{";
    for (const [key, member] of Object.entries(value)) {
      if (member === undefined || typeof member === "function" || typeof member === "symbol") continue;
      yield `${separator}${JSON.stringify(key)}:`;
      yield* stringifyInPieces(member);
      separator = ",";
    }
    yield separator === "{" ? "{}" : "}";
  } else {
    yield JSON.stringify(value) ?? "null";
  }
}

type Container = Record<string | number, unknown>;

/** Adds one piece of a reply to `root`. src/pieces.rs describes the pieces. */
export function addPiece(root: object, piece: string): void {
  const [path, part]: [(string | number)[], string | object] = JSON.parse(piece);
  const follow = (keys: typeof path) => keys.reduce((outer, key) => outer[key] as Container, root as Container);
  if (typeof part === "string") {
    follow(path.slice(0, -1))[path.at(-1) ?? ""] += part;
  } else if (Array.isArray(part)) {
    const array = follow(path) as unknown as unknown[];
    for (const element of part) array.push(element);
  } else {
    // An assignment would take a member called `__proto__` for the object's prototype.
    Object.defineProperties(follow(path), Object.getOwnPropertyDescriptors(part));
  }
}

/** Lets the event loop serve timers and I/O. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
