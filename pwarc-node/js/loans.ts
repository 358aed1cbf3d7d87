// Buffers that a call reads while the caller still owns them.
//
// A copy would double the memory. So their checksums are noted at the start, and a later change fails the call and never
// reaches the archive.

import { invalid, PwarcError } from "./errors.js";
import { nextTurn } from "./json.js";
import { addon } from "./native.js";

/** Each chunk of this size has a checksum of its own. */
const CHUNK_BYTES = 256 << 10;
/** The most bytes that are checksummed in one turn of the event loop. */
const TURN_BYTES = 32 << 20;
/** What the handling of a buffer counts for, beside its bytes. */
const BUFFER_BYTES = 8 << 10;

/** The copy of the chunk of shared memory that is being read. */
let unshared: Uint8Array | undefined;

export interface Loan {
  bytes: Uint8Array;
  /** Their number at the start, since a transfer makes it 0. */
  length: number;
  checksums: number[];
  /** What messages call them. */
  name: string;
  mediaType?: string;
}

/** Work that can be paused. Each step yields what it has cost, in bytes. */
export type Steps<Result> = Generator<number, Result>;

/** Runs as many steps at once as fit into a turn of the event loop, and the others in the next turns. */
export async function inTurns<Result>(steps: Steps<Result>): Promise<Result> {
  let spent = 0;
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    spent += step.value;
    if (spent >= TURN_BYTES) {
      spent = 0;
      await nextTurn();
    }
  }
}

/** Notes what `bytes` hold. */
export function* borrow(bytes: Uint8Array, name: string): Steps<Loan> {
  if (!ArrayBuffer.isView(bytes) || bytes[Symbol.toStringTag] !== "Uint8Array") {
    throw invalid(`${name} must be a Buffer or a Uint8Array`);
  }
  if (bytes.length === 0 && isDetached(bytes)) throw invalid(`${name} has been transferred to another thread`);
  const loan: Loan = { bytes, length: bytes.length, checksums: [], name };
  for (let start = 0; start < loan.length; start += CHUNK_BYTES) {
    const chunk = chunkAt(loan, start);
    loan.checksums.push(addon.checksum(chunk));
    yield chunk.length;
  }
  yield BUFFER_BYTES;
  return loan;
}

/** The bytes as they were when they were borrowed. Each chunk is valid only until the event loop turns. */
export function* chunksOfLoan(loan: Loan): Generator<Uint8Array> {
  for (const [index, checksum] of loan.checksums.entries()) {
    const chunk = chunkAt(loan, index * CHUNK_BYTES);
    if (addon.checksum(chunk) !== checksum) throw changed(loan);
    yield chunk;
  }
}

function chunkAt(loan: Loan, start: number): Uint8Array {
  const { bytes, length } = loan;
  if (bytes.length !== length) throw changed(loan);
  const chunk = length > CHUNK_BYTES ? bytes.subarray(start, start + CHUNK_BYTES) : bytes;
  if (bytes.buffer[Symbol.toStringTag] === "ArrayBuffer") return chunk;
  // Another thread may write to shared memory at any time, so the addon gets only a copy.
  unshared ??= new Uint8Array(CHUNK_BYTES);
  unshared.set(chunk);
  return unshared.subarray(0, chunk.length);
}

function changed(loan: Loan): PwarcError {
  return new PwarcError("PWARC_CHANGED", `${loan.name} was changed or transferred before the call had ended`);
}

function isDetached(bytes: Uint8Array): boolean {
  try {
    new Uint8Array(bytes.buffer, 0, 0);
    return false;
  } catch {
    return true;
  }
}
