// Writing Chatbox backups. Each appears only once it is synced and has been read back.

import {
  type Address,
  type CallOptions,
  expectArray,
  expectObject,
  type ReadOptions,
  resolveAddress,
  splitOptions,
} from "./arguments.js";
import type { Resource } from "./backup.js";
import { call } from "./call.js";
import { invalid } from "./errors.js";
import type { BackupSettings, WrittenBackup } from "./generated.js";
import { lanes } from "./lanes.js";
import { borrow, inTurns, type Steps } from "./loans.js";
import type { Part } from "./outbox.js";

/** A blob as the app stores it, which is a data URL or any other text, or else its decoded content. */
export type BlobContent = string | Resource<Uint8Array>;

/** Gives the blob with a storage key, or nothing if it is gone. */
export type BlobLoader = (key: string) => BlobContent | null | undefined | Promise<BlobContent | null | undefined>;

/** The app's data. Each object is read when its turn comes, so leave them unchanged until the call ends. */
export interface ChatboxData {
  chats?: readonly { id: string }[];
  /** The app's list records, which give the chats their `sortOrder` and `createdAt`. */
  records?: readonly { id: string }[];
  /** The other values of its store by their keys, such as `settings` and `myCopilots`. */
  values?: Record<string, unknown>;
  /**
   * The images and attachments, by storage key. Only those that something refers to are written. With a function, only
   * a few are in memory at a time.
   */
  blobs?: BlobLoader | ReadonlyMap<string, BlobContent> | Record<string, BlobContent>;
}

export interface WriteBackupOptions extends CallOptions, Partial<BackupSettings> {}

export interface ConvertOptions extends ReadOptions, Partial<BackupSettings> {
  /** The app's `chatbox-blobs` folder, for the images and attachments that a legacy backup lacks. */
  blobsFolder?: string;
}

/** Writes a backup of data in memory. Credentials are removed from all of it, unless `items` has `key`. */
export async function writeBackup(
  data: ChatboxData,
  output: Address,
  options: WriteBackupOptions = {},
): Promise<WrittenBackup> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(output, "output");
  const { chats = [], records = [], values = {}, blobs = {}, ...unknown } = expectObject(data, "data");
  const [mistake] = Object.keys(unknown);
  if (mistake) throw invalid(`data has the unknown key \`${mistake}\`, expected chats, records, values or blobs`);

  const keys = Object.keys(expectObject(values, "data.values"));
  const parts: Part[] = Object.values(values).map((json) => ({ json }));
  for (const chat of expectArray(chats, "data.chats")) {
    if (typeof chat?.id !== "string") throw invalid("each of data.chats must be an object with an id");
    keys.push(`session:${chat.id}`);
    parts.push({ json: chat });
  }
  if (expectArray(records, "data.records").some((record) => typeof record?.id !== "string")) {
    throw invalid("each of data.records must be an object with an id");
  }
  parts.push({ json: [...records] });

  const lane = typeof blobs === "function" ? lanes.unlimited : lanes.bulk;
  const supply = { parts, blob: await inTurns(blobSupply(blobs)) };
  const setup = { lane, controls, addresses: [address], supply };
  return (await call("writeBackup", { keys, output: address, options: own }, setup)).value;
}

function* blobSupply(blobs: NonNullable<ChatboxData["blobs"]>): Steps<(key: string) => Promise<Part | undefined>> {
  if (typeof blobs === "function") return async (key) => inTurns(blobPart(await blobs(key), key));
  const entries = blobs instanceof Map ? blobs : Object.entries(expectObject(blobs, "data.blobs"));
  const parts = new Map<string, Part | undefined>();
  for (const [key, blob] of entries) parts.set(key, yield* blobPart(blob, key));
  return async (key) => parts.get(key);
}

function* blobPart(blob: BlobContent | null | undefined, key: string): Steps<Part | undefined> {
  if (blob === null || blob === undefined) return undefined;
  if (typeof blob === "string") return { text: blob };
  const { mimeType, data } = blob;
  if (mimeType !== null && (typeof mimeType !== "string" || mimeType === "")) {
    throw invalid(`the blob ${key} must be a string, or an object with mimeType and data`);
  }
  const part = yield* borrow(data, `the data of the blob ${key}`);
  part.mediaType = mimeType ?? undefined;
  return part;
}

/** Writes a backup again: upgrades a legacy or re-zipped one, strips its keys, or picks chats. */
export async function convertBackup(
  input: Address,
  output: Address,
  options: ConvertOptions = {},
): Promise<WrittenBackup> {
  return rewrite("convert", [input], output, options);
}

/** Joins backups without losing a message. Where nothing else decides, as for settings, the earlier one wins. */
export async function mergeBackups(
  inputs: readonly Address[],
  output: Address,
  options: ConvertOptions = {},
): Promise<WrittenBackup> {
  return rewrite("merge", expectArray(inputs, "inputs"), output, options);
}

async function rewrite(
  name: "convert" | "merge",
  inputs: readonly Address[],
  output: Address,
  options: ConvertOptions,
) {
  const [controls, { blobsFolder, ...own }] = splitOptions(options);
  const request = {
    inputs: inputs.map((input) => resolveAddress(input, "each input")),
    blobsFolder: blobsFolder === undefined ? null : resolveAddress(blobsFolder, "options.blobsFolder"),
    output: resolveAddress(output, "output"),
    options: own,
  };
  const addresses = [...request.inputs, request.output];
  return (await call(name, request, { lane: lanes.bulk, controls, addresses })).value;
}
