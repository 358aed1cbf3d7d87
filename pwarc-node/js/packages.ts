// The calls that go through a whole archive.

import {
  type Address,
  type CallOptions,
  checked,
  expectArray,
  type ReadOptions,
  resolveAddress,
  splitOptions,
} from "./arguments.js";
import { call } from "./call.js";
import { invalid } from "./errors.js";
import type * as types from "./generated.js";
import { lanes } from "./lanes.js";
import { borrow, inTurns, type Loan, type Steps } from "./loans.js";

/** An entry whose content is in memory. */
export interface NewEntry {
  /** If an earlier entry has this id, this one becomes `id~2`. */
  id: string;
  /** Leave it unchanged until the call ends. A change that is noticed fails the call with `PWARC_CHANGED`. */
  data: Uint8Array;
  /** Where the file was, or belongs. The default is the id. */
  path?: string;
  /** Its modification time, in milliseconds since 1970. */
  mtimeMs?: number;
}

export interface PackOptions extends CallOptions, Partial<types.PackSettings> {}
export interface RemoveOptions extends ReadOptions, Partial<types.RemoveSettings> {}
export interface UnpackOptions extends ReadOptions, Partial<types.UnpackSettings> {}

/**
 * Packs files and folders, and after them the entries in memory. A session gets its own id, and another file its name
 * without the extension. The package appears only once it is synced and has been read back.
 */
export async function pack(
  inputs: readonly (Address | NewEntry)[],
  output: Address,
  options: PackOptions = {},
): Promise<types.Packed> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(output, "output");
  const { paths, buffers, parts } = await inTurns(sortInputs([...expectArray(inputs, "inputs")]));
  const setup = { lane: lanes.bulk, controls, addresses: [address], supply: { parts } };
  return (await call("pack", { paths, buffers, output: address, options: own }, setup)).value;
}

function* sortInputs(
  inputs: readonly (Address | NewEntry)[],
): Steps<{ paths: string[]; buffers: types.BufferEntry[]; parts: Loan[] }> {
  const paths: string[] = [];
  const buffers: types.BufferEntry[] = [];
  const parts: Loan[] = [];
  for (const input of inputs) {
    if (typeof input !== "object" || input === null || input instanceof URL) {
      paths.push(resolveAddress(input, "each input"));
    } else {
      const part = yield* borrow(input.data, "the data of an entry");
      buffers.push(describe(input, part.length));
      parts.push(part);
    }
  }
  return { paths, buffers, parts };
}

function describe(entry: NewEntry, size: number): types.BufferEntry {
  for (const key in entry) {
    if (key !== "id" && key !== "data" && key !== "path" && key !== "mtimeMs") {
      throw invalid(`an entry has the unknown key \`${key}\`, expected id, data, path or mtimeMs`);
    }
  }
  const { id, path = id, mtimeMs = 0 } = entry;
  if (typeof id !== "string" || typeof path !== "string") throw invalid("the id and path of an entry must be strings");
  if (!Number.isFinite(mtimeMs)) throw invalid("the mtimeMs of an entry must be a number");
  return { id, path, size, mtimeMs };
}

/**
 * Checks every entry of a .pwarc package, GUNNARAF archive or Chatbox backup, and compares it with its parity if it has
 * any. Damage rejects with `PWARC_DAMAGED`, and that error's `report` lists it, if the archive opens at all.
 */
export async function verify(archive: Address, options: ReadOptions = {}): Promise<types.Verification> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(archive, "archive");
  const setup = { lane: lanes.bulk, controls, addresses: [address] };
  return (await call("verify", { archive: address, options: own }, setup)).value;
}

/** Removes entries from a package, for good. If one of the ids is not there, nothing is removed. */
export async function remove(
  archive: Address,
  ids: readonly string[],
  options: RemoveOptions = {},
): Promise<types.Removed> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(archive, "archive");
  const request = { archive: address, ids: checked(ids as string[], "ids"), options: own };
  return (await call("remove", request, { lane: lanes.bulk, controls, addresses: [address] })).value;
}

/**
 * Writes entries to files below `folder`, never over a file or outside the folder. If one cannot be written, the others
 * still are, and the call rejects with an error whose `report` has them all.
 */
export async function unpack(
  archive: Address,
  folder: Address,
  options: UnpackOptions = {},
): Promise<types.Unpacked[]> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(archive, "archive");
  const request = { archive: address, folder: resolveAddress(folder, "folder"), options: own };
  return (await call("unpack", request, { lane: lanes.bulk, controls, addresses: [address] })).value;
}

/** Makes a pair of post-quantum age keys. */
export async function generateKey(): Promise<types.KeyPair> {
  return (await call("generateKey", null, { lane: lanes.read })).value;
}
