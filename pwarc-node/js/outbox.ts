// Copies a call's data to the addon, a little in each turn of the event loop.

import { PwarcError } from "./errors.js";
import { nextTurn, PIECE_CHARS, slicesOf, stringifyInPieces } from "./json.js";
import { chunksOfLoan, type Loan } from "./loans.js";
import type { NativeCall } from "./native.js";

/** The most bytes that are copied in one turn of the event loop. */
const TURN_BYTES = 256 << 10;
/** What the handling of a part counts for, beside its bytes. */
const PART_BYTES = 256;
/** Pieces of JSON are joined up to this length. Longer ones are sent as they are, which saves a copy. */
const JOINED_CHARS = 4 << 10;
/** How many bytes of numbered parts are sent beyond the one that was asked for. */
const AHEAD_BYTES = 4 << 20;

export type Part = { json: unknown } | { text: string } | Loan;

/** What the work of a call may ask for. */
export interface Supply {
  /** The parts that it asks for by their index. */
  parts: readonly Part[];
  /** The Chatbox blob with this storage key. */
  blob?: (key: string) => Promise<Part | undefined>;
}

const encoder = new TextEncoder();
/** Text is encoded here on its way to the addon. A UTF-16 unit takes at most three bytes. */
const scratch = new Uint8Array(3 * PIECE_CHARS);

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
    for (const chunk of chunksOf(part)) {
      this.#call.append(chunk);
      if (this.#fillsTurn(chunk.length)) await nextTurn();
      if (this.#isClosed) return;
    }
    this.#call.deliver(name, "bytes" in part ? part.mediaType : undefined);
    if (this.#fillsTurn(PART_BYTES)) await nextTurn();
  }

  /** Counts `bytes` as sent, and says whether that is enough for this turn of the event loop. */
  #fillsTurn(bytes: number): boolean {
    this.#sentBytes += bytes;
    if (this.#sentBytes < this.#turnEndsAt) return false;
    this.#turnEndsAt = this.#sentBytes + TURN_BYTES;
    return true;
  }
}

/** The bytes of `part`. Each chunk is valid only until the event loop turns. */
function chunksOf(part: Part): Generator<Uint8Array> {
  if ("bytes" in part) return chunksOfLoan(part);
  return "text" in part ? encode(part.text) : encodeJson(part.json);
}

function* encodeJson(value: unknown): Generator<Uint8Array> {
  let text = "";
  try {
    for (const piece of stringifyInPieces(value)) {
      if (text.length + piece.length < JOINED_CHARS) {
        text += piece;
      } else {
        yield* encode(text);
        yield* encode(piece);
        text = "";
      }
    }
  } catch (cause) {
    throw new PwarcError("PWARC_INVALID_ARGUMENT", `a value cannot be written as JSON: ${cause}`, { cause });
  }
  yield* encode(text);
}

function* encode(text: string): Generator<Uint8Array> {
  for (const slice of slicesOf(text)) yield scratch.subarray(0, encoder.encodeInto(slice, scratch).written);
}
