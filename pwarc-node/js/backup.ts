// An open Chatbox backup.

import { type Address, type CallOptions, type ReadOptions, resolveAddress, splitOptions } from "./arguments.js";
import { call, reading } from "./call.js";
import { Closable } from "./closable.js";
import type { BackupIndex, ChatListing, ResourceListing } from "./generated.js";
import { lanes } from "./lanes.js";
import type { Handle } from "./native.js";

/** A chat as the app stores it, with all its fields. Chatbox calls it a session. */
export interface Chat {
  id: string;
  name: string;
  messages: Record<string, unknown>[];
  [field: string]: unknown;
}

/** The content of an image or attachment. */
export interface Resource<Data = Buffer> {
  /** The type of what the app stores as a data URL, or `null` for UTF-8 text. */
  mimeType: string | null;
  data: Data;
}

/** Opens a Chatbox backup, also a legacy JSON one, and reads its list of chats and resources. */
export async function openBackup(backup: Address, options: ReadOptions = {}): Promise<Backup> {
  const [controls, own] = splitOptions(options);
  const archive = resolveAddress(backup, "backup");
  const setup = { lane: lanes.read, controls, addresses: [archive] };
  const { value, handle } = await call("openBackup", { archive, options: own }, setup);
  return new Backup(handle, value);
}

/** An open Chatbox backup. Each chat and resource is checked when it is read. One that is not there is `PWARC_NOT_FOUND`. */
export class Backup extends Closable {
  /** When it was written, or `null` for a legacy backup. */
  readonly exportedAt: string | null;
  /** What the user chose to export, or `null` for a legacy backup. */
  readonly items: readonly string[] | null;
  readonly chats: readonly ChatListing[];
  readonly resources: readonly ResourceListing[];

  /** @internal */
  constructor(handle: Handle, index: BackupIndex) {
    super(handle);
    this.exportedAt = index.exportedAt;
    this.items = index.items;
    this.chats = index.chats;
    this.resources = index.resources;
  }

  async chat(id: string, options: CallOptions = {}): Promise<Chat> {
    return (await this.#read("chat", id, options)).value as Chat;
  }

  /** The content of a storage key. */
  async resource(key: string, options: CallOptions = {}): Promise<Resource> {
    const { value, bytes } = await this.#read("resource", key, options);
    return { mimeType: value, data: bytes };
  }

  /** A value of the app's store other than a chat, such as `settings` or `myCopilots`. */
  async value(key: string, options: CallOptions = {}): Promise<unknown> {
    return (await this.#read("value", key, options)).value;
  }

  #read<Name extends "chat" | "resource" | "value">(name: Name, id: string, options: CallOptions) {
    const [controls, own] = splitOptions(options);
    return this.use((target) => call(name, { id, options: own }, { ...reading, controls, target }));
  }
}
