// The store of archived sessions, and the live ones beside it.

import { type CallOptions, checked, expectObject, resolveAddress, splitOptions, variables } from "./arguments.js";
import { call } from "./call.js";
import { Closable } from "./closable.js";
import { PwarcError } from "./errors.js";
import type * as types from "./generated.js";
import { type Lane, lanes } from "./lanes.js";
import type { Handle } from "./native.js";

export interface StoreOptions extends CallOptions, Partial<types.StoreSettings> {
  /** The home folder, in which the agents' folders are looked for. The default is the user's. */
  home?: string;
  /** The variables that can move an agent's folder, such as `CODEX_HOME`. The default is `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface ListOptions extends CallOptions, Partial<types.FilterSettings> {}
export interface SearchOptions extends ListOptions, Partial<types.SearchSettings> {}
export interface ConversationOptions extends CallOptions, Partial<types.ConversationSettings> {}
export interface RestoreOptions extends CallOptions, Partial<types.RestoreSettings> {}

export interface ArchiveOptions extends CallOptions, Partial<types.ArchiveSettings> {
  /** Says what would be archived, and changes nothing. */
  dryRun?: boolean;
}

export interface DeleteOptions extends CallOptions {
  /** `true`, or a function that is shown the plan and returns `true`. Nothing beyond that plan is then deleted. */
  confirm?: boolean | ((plan: types.Deletion) => boolean | Promise<boolean>);
  /** Says what would be deleted, and changes nothing. It needs no confirmation. */
  dryRun?: boolean;
}

/** Finds the store and the sessions. Neither has to exist, and nothing is created yet. */
export async function openStore(options: StoreOptions = {}): Promise<Store> {
  const { home = require("node:os").homedir(), env = process.env, ...others } = expectObject(options, "options");
  const [controls, own] = splitOptions(others);
  const request = {
    home: resolveAddress(home, "options.home"),
    cwd: process.cwd(),
    env: variables(env ?? {}),
    options: own,
  };
  const { value, handle } = await call("openStore", request, { lane: lanes.query, controls });
  return new Store(handle, value);
}

/**
 * A folder of packages, and the live sessions beside it. Other processes may use the same store at the same time.
 *
 * A session is named by its id, an unambiguous start of that, or its `key`. If a call on several sessions fails for one
 * of them, it rejects with an error whose `report` says what was done.
 */
export class Store extends Closable {
  /** The store's folder. */
  readonly root: string;
  /** The folder of Pi's sessions. */
  readonly sessionsRoot: string;

  /** @internal */
  constructor(handle: Handle, places: types.StorePlaces) {
    super(handle);
    this.root = places.root;
    this.sessionsRoot = places.sessions;
  }

  /** The store's sizes and settings, and what is due for archiving. */
  async status(options: CallOptions = {}): Promise<types.Status> {
    const [controls, own] = splitOptions(options);
    return (await this.#call("status", { options: own }, lanes.query, controls)).value;
  }

  /** The live and archived sessions. */
  async list(options: ListOptions = {}): Promise<types.Listing> {
    const [controls, own] = splitOptions(options);
    return (await this.#call("list", { options: own }, lanes.query, controls)).value;
  }

  /** Finds sessions by their words, in any order and form. */
  async search(text: string, options: SearchOptions = {}): Promise<types.Found> {
    const [controls, { exact, regex, all, maxHits, ...filter }] = splitOptions(options);
    const request = { text, search: { exact, regex, all, maxHits }, options: filter };
    return (await this.#call("search", request, lanes.query, controls)).value;
  }

  /** The messages of a session, in one shape for every agent. */
  async conversation(id: string, options: ConversationOptions = {}): Promise<types.Conversation> {
    const [controls, own] = splitOptions(options);
    return (await this.#call("conversation", { id, options: own }, lanes.query, controls)).value;
  }

  /** The original lines of a session. */
  async read(id: string, options: CallOptions = {}): Promise<Buffer> {
    const [controls, own] = splitOptions(options);
    return (await this.#call("readSession", { id, options: own }, lanes.query, controls)).bytes;
  }

  /**
   * Moves the sessions that are due, or those in `ids`, into packages. An original is removed only after its package has
   * been read back. A session that is open stays, and is listed in `skipped`.
   */
  archive(options?: ArchiveOptions & { dryRun?: false }): Promise<types.ArchiveReport>;
  archive(options: ArchiveOptions): Promise<types.ArchivePlan>;
  async archive(options: ArchiveOptions = {}): Promise<types.ArchivePlan> {
    const [controls, { dryRun, ...own }] = splitOptions(options);
    const name = expectFlag(dryRun, "dryRun") ? "planArchive" : "archive";
    return (await this.#call(name, { options: own }, lanes.change, controls)).value;
  }

  /** Moves archived sessions back to where their agent finds them. It never replaces other content. */
  async restore(ids: readonly string[], options: RestoreOptions = {}): Promise<types.Restoration> {
    const [controls, own] = splitOptions(options);
    const request = { ids: checked(ids as string[], "ids"), options: own };
    return (await this.#call("restore", request, lanes.change, controls)).value;
  }

  /**
   * Deletes archived sessions, for good. Without `confirm` it rejects with `PWARC_UNCONFIRMED`. If one of the ids names
   * nothing that can be deleted, nothing is.
   */
  async delete(ids: readonly string[], options: DeleteOptions = {}): Promise<types.Deletion> {
    const { confirm, ...others } = expectObject(options, "options");
    const [controls, { dryRun, ...own }] = splitOptions(others);
    const isConfirmed = typeof confirm === "function" ? confirm : () => confirm;
    if (typeof confirm !== "function") expectFlag(confirm, "confirm");
    const isDryRun = expectFlag(dryRun, "dryRun");
    const request = { ids: checked(ids as string[], "ids"), options: own };
    const { value: plan, handle: target } = await this.#call("planDelete", request, lanes.query, controls);
    try {
      if (isDryRun) return plan;
      if ((await isConfirmed(plan)) !== true) {
        const message = "deleting cannot be undone, and `confirm` did not allow it; nothing was deleted";
        throw new PwarcError("PWARC_UNCONFIRMED", message, { report: plan });
      }
      return (await this.use(() => call("applyDelete", null, { lane: lanes.change, controls, target }))).value;
    } finally {
      target.close();
    }
  }

  #call<Name extends keyof types.Calls>(
    name: Name,
    request: types.Calls[Name]["request"],
    lane: Lane,
    controls: CallOptions,
  ) {
    return this.use((target) => call(name, request, { lane, controls, target }));
  }
}

function expectFlag(value: boolean | undefined, name: string): boolean {
  if (value === undefined || typeof value === "boolean") return value === true;
  throw new PwarcError("PWARC_INVALID_ARGUMENT", `options.${name} must be true or false`);
}
