// Writes and reads large JSON in small pieces, between which the event loop can turn.

import { isPlainObject } from "./arguments.js";

/** About how many characters a piece of text has. */
export const PIECE_CHARS = 64 << 10;
/** What a value counts for, beside the characters of its strings. */
const VALUE_CHARS = 32;

/** The text of `JSON.stringify(value)`, in pieces. `outer` has the arrays and objects that `value` lies in. */
export function* stringifyInPieces(value: unknown, outer: readonly unknown[] = []): Generator<string> {
  if (outer.includes(value)) throw new TypeError("it contains itself");
  if (isSmall(value)) {
    yield JSON.stringify(value) ?? "null";
  } else if (typeof value === "string") {
    yield '"';
    for (const slice of slicesOf(value)) yield JSON.stringify(slice).slice(1, -1);
    yield '"';
  } else if (Array.isArray(value)) {
    yield* arrayInPieces([...value], [...outer, value]);
  } else {
    yield* objectInPieces(value as Container, [...outer, value]);
  }
}

/** Neighbouring elements share a piece, as far as they fit into it. */
function* arrayInPieces(elements: readonly unknown[], outer: readonly unknown[]): Generator<string> {
  yield "[";
  for (let start = 0, end = 0; start < elements.length; start = end) {
    for (let room = PIECE_CHARS; end < elements.length; end++) {
      room = roomAfter(elements[end], room);
      if (room < 0) break;
    }
    if (start > 0) yield ",";
    if (end > start) yield JSON.stringify(elements.slice(start, end)).slice(1, -1);
    else yield* stringifyInPieces(elements[end++], outer);
  }
  yield "]";
}

function* objectInPieces(object: Container, outer: readonly unknown[]): Generator<string> {
  let separator = "";
  yield "{";
  for (const key of Object.keys(object)) {
    const member = object[key];
    // JSON has no text for such members as `undefined` and functions, and leaves them out.
    const text = isSmall(member) ? JSON.stringify(member) : "";
    if (text === undefined) continue;
    yield `${separator}${JSON.stringify(key)}:${text}`;
    if (text === "") yield* stringifyInPieces(member, outer);
    separator = ",";
  }
  yield "}";
}

/** Whether `value` is written as one piece. So is whatever has a class or a `toJSON` of its own. */
function isSmall(value: unknown): boolean {
  return roomAfter(value, PIECE_CHARS) >= 0;
}

/** About how many of `room` characters are left after `value`. The count stops as soon as it is negative. */
function roomAfter(value: unknown, room: number): number {
  let left = room - VALUE_CHARS;
  if (typeof value === "string") return left - value.length;
  if (typeof (value as Container | null)?.toJSON === "function") return left;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && left >= 0; index++) left = roomAfter(value[index], left);
  } else if (isPlainObject(value)) {
    for (const key in value) {
      if (left < 0) break;
      left = roomAfter(value[key], left);
    }
  }
  return left;
}

/** `text` in slices of at most `PIECE_CHARS`, none of which cuts a surrogate pair. */
export function* slicesOf(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const limit = start + PIECE_CHARS;
    const end = (text.codePointAt(limit - 1) ?? 0) > 0xffff ? limit - 1 : limit;
    yield text.slice(start, end);
    start = end;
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
