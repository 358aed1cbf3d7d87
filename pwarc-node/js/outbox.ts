// Copies a call's data to the addon, a little in each turn of the event loop.

import { invalid, PwarcError } from "./errors.js";
import { nextTurn, stringifyInPieces } from "./json.js";
import { addon, type NativeCall } from "./native.js";

/** The most bytes that are copied in one turn of the event loop. */
const TURN_BYTES = 256 << 10;
/** What the handling of a part counts for, beside its bytes. */
const PART_BYTES = 256;
/** How many bytes of numbered parts are sent beyond the one that was asked for. */
const AHEAD_BYTES = 4 << 20;

/** Bytes that the caller still owns, with their checksum at the time of the call. */
export interface LentBytes {
  bytes: Uint8Array;
  checksum: number;
  /** What messages call them. */
  name: string;
  mediaType?: string;
}

export type Part = { json: unknown } | { text: string } | LentBytes;

/** What the work of a call may ask for. */
export interface Supply {
  /** The parts that it asks for by their index. */
  parts: readonly Part[];
  /** The Chatbox blob with this storage key. */
  blob?: (key: string) => Promise<Part | undefined>;
}

/**
 * Notes what `bytes` hold now, so that a later change makes the call fail and never reaches the archive. That is several
 * times quicker than a copy, which would hold the event loop and double the memory.
 */
export function borrow(bytes: Uint8Array, name: string): LentBytes {
  if (!ArrayBuffer.isView(bytes) || bytes[Symbol.toStringTag] !== "Uint8Array") {
    throw invalid(`${name} must be a Buffer or a Uint8Array`);
  }
  if (bytes.length === 0 && isDetached(bytes)) throw invalid(`${name} has been transferred to another thread`);
  // Another thread may write to shared memory at any time, so the addon must never look at it.
  const own = bytes.buffer[Symbol.toStringTag] === "ArrayBuffer" ? bytes : new Uint8Array(bytes);
  return { bytes: own, checksum: addon.checksum(own), name };
}

function isDetached(bytes: Uint8Array): boolean {
  try {
    new Uint8Array(bytes.buffer, 0, 0);
    return false;
  } catch {
    return true;
  }
}

const encoder = new TextEncoder();
/** Text is encoded here on its way to the addon. */
const scratch = new Uint8Array(TURN_BYTES);

export class Outbox {
  readonly #call: NativeCall;
  readonly #supply: Supply;
  /** The parts are sent one after the other. This is the end of that chain. */
  #last: Promise<void> = Promise.resolve();
  #nextNumber = 0;
  #sentBytes = 0;
  #turnEndsAt = TURN_BYTES;
  #isClosed = false;

  constructor(call: NativeCall, supply: Supply = { parts: [] }) {
    this.#call = call;
    this.#supply = supply;
  }

  /** Sends what the work waits for: the part with a number, or the blob that `[request, key]` names. */
  async answer(wanted: string): Promise<void> {
    const question: number | [number, string] = JSON.parse(wanted);
    if (typeof question === "number") return this.#enqueue(() => this.#sendThrough(question));
    const blob = await this.#supply.blob?.(question[1]);
    return blob ? this.#enqueue(() => this.send(wanted, blob)) : this.#call.decline(wanted);
  }

  /** Stops sending, because the call has been stopped or has ended. */
  close(): void {
    this.#isClosed = true;
  }

  #enqueue(send: () => Promise<void>): Promise<void> {
    this.#last = this.#last.then(send);
    return this.#last;
  }

  async #sendThrough(wanted: number): Promise<void> {
    let enough = 0;
    while (this.#nextNumber <= wanted || this.#sentBytes < enough) {
      const number = this.#nextNumber;
      const part = this.#supply.parts[number];
      if (!part || this.#isClosed) return;
      await this.send(String(number), part);
      this.#nextNumber++;
      if (number === wanted) enough = this.#sentBytes + AHEAD_BYTES;
    }
  }

  /** Sends one part. No other may be on its way. */
  async send(name: string, part: Part): Promise<void> {
    this.#sentBytes += PART_BYTES;
    for (const chunk of chunksOf(part)) {
      this.#call.append(chunk);
      this.#sentBytes += chunk.length;
      if (this.#sentBytes >= this.#turnEndsAt) {
        this.#turnEndsAt = this.#sentBytes + TURN_BYTES;
        await nextTurn();
      }
      if (this.#isClosed) return;
    }
    if ("checksum" in part && part.checksum !== this.#call.draftChecksum()) {
      throw new PwarcError("PWARC_CHANGED", `${part.name} was changed or transferred before the call had ended`);
    }
    this.#call.deliver(name, "checksum" in part ? part.mediaType : undefined);
  }
}

/** The bytes of `part`, in at least one chunk. Each is valid only until the event loop turns. */
function* chunksOf(part: Part): Generator<Uint8Array> {
  if ("bytes" in part) {
    for (let start = 0; start < part.bytes.length; start += TURN_BYTES) {
      yield part.bytes.subarray(start, start + TURN_BYTES);
    }
    if (part.bytes.length === 0) yield scratch.subarray(0, 0);
  } else if ("text" in part) {
    yield* encode(part.text);
  } else {
    yield* encodeJson(part.json);
  }
}

function* encodeJson(value: unknown): Generator<Uint8Array> {
  let text = "";
  try {
    for (const piece of stringifyInPieces(value)) {
      text += piece;
      if (text.length >= TURN_BYTES / 8) {
        yield* encode(text);
        text = "";
      }
    }
  } catch (cause) {
    throw new PwarcError("PWARC_INVALID_ARGUMENT", `a value cannot be written as JSON: ${cause}`, { cause });
  }
  yield* encode(text);
}

function* encode(text: string): Generator<Uint8Array> {
  let rest = text;
  do {
    const { read, written } = encoder.encodeInto(rest, scratch);
    yield scratch.subarray(0, written);
    rest = rest.slice(read);
  } while (rest !== "");
}
