// Checks the arguments that JSON could not carry faithfully. The names and types of options are checked in Rust.

import { invalid } from "./errors.js";
import type { Keys, Progress } from "./generated.js";

/** A path or a `file:` URL. That of an archive may also be an `s3://`, `gs://`, `az://` or `https://` URL. */
export type Address = string | URL;

/** The options that every call takes. */
export interface CallOptions {
  /**
   * Stops the work, after which the call rejects with an `AbortError` and leaves nothing half-written. Work that was
   * complete by then still resolves.
   */
  signal?: AbortSignal;
  /** Is called about ten times a second, and once at the end. If it throws, the call stops and rejects with that. */
  onProgress?: (progress: Progress) => unknown;
  /** The most threads to use. The default is one for each core. */
  threads?: number;
}

/** The options of a call that reads an archive. */
export interface ReadOptions extends CallOptions {
  /** The secret keys that open an encrypted archive. */
  identity?: Keys;
}

/** Separates the options that steer a call from its own. Both are copies, so later changes do not reach the call. */
export function splitOptions<T extends ReadOptions>(options: T): [ReadOptions, Omit<T, keyof ReadOptions>] {
  const { signal, onProgress, threads, identity, ...own } = expectObject(options, "options");
  if (signal !== undefined && (typeof signal?.addEventListener !== "function" || !("aborted" in signal))) {
    throw invalid("options.signal must be an AbortSignal");
  }
  if (onProgress !== undefined && typeof onProgress !== "function") {
    throw invalid("options.onProgress must be a function");
  }
  return [{ signal, onProgress, ...checked({ threads, identity }, "options") }, checked(own, "options")];
}

export function expectObject<T>(value: T, name: string): T {
  if (!isPlainObject(value)) throw invalid(`${name} must be a plain object`);
  return value;
}

export function expectArray<T>(value: readonly T[], name: string): readonly T[] {
  if (!Array.isArray(value)) throw invalid(`${name} must be an array`);
  return value;
}

/** Whether `value` is an object of no class, whichever realm it was made in. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** No argument has more levels than this, so one that has is circular or a mistake. */
const MAX_DEPTH = 4;

/** A copy of `value`. It refuses what JSON would silently drop, or turn into `null` as it does with NaN. */
export function checked<T>(value: T, name: string, depth = 0): T {
  if (value === undefined || value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return new Date(value) as T;
  if (Array.isArray(value) && depth < MAX_DEPTH) {
    return value.map((item) => checked(item, `an element of ${name}`, depth + 1)) as T;
  }
  if (isPlainObject(value) && depth < MAX_DEPTH) {
    const members = Object.entries(value).map(([key, item]) => [key, checked(item, `${name}.${key}`, depth + 1)]);
    return Object.fromEntries(members);
  }
  const isShown = typeof value === "number" || value instanceof Date;
  throw invalid(`${name} cannot be ${isShown ? value : `this ${typeof value}`}`);
}

export function isUrl(address: string): boolean {
  return /^[a-z][a-z0-9+.-]+:\/\//i.test(address);
}

/** A URL as text, or an absolute path, so that it means the same if the working directory changes during the call. */
export function resolveAddress(address: Address, name: string): string {
  if (address instanceof URL) return address.protocol === "file:" ? pathOfUrl(address, name) : address.href;
  if (typeof address !== "string" || address === "" || address.includes("\0")) {
    throw invalid(`${name} must be a path or a URL`);
  }
  if (/\p{Surrogate}/u.test(address)) throw invalid(`${name} has a lone surrogate, which no path or URL can hold`);
  if (isUrl(address)) return address;
  if (process.platform === "win32") return require("node:path").resolve(address);
  // `path.resolve` would remove `..`, which leads elsewhere after a symbolic link.
  return address.startsWith("/") ? address : `${process.cwd().replace(/\/$/, "")}/${address}`;
}

function pathOfUrl(url: URL, name: string): string {
  try {
    return require("node:url").fileURLToPath(url);
  } catch (error) {
    throw invalid(`${name} names no file on this machine: ${(error as Error).message}`);
  }
}

/** The variables of `env` that are set. */
export function variables(env: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined));
}
