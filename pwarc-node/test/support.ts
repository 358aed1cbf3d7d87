// What the tests share. They run in an app that has installed the package, outside the checkout.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as nodeTest } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type ErrorCode, type NewEntry, PwarcError } from "pwarc";

export function variable(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set; \`cargo xtask ci npm\` runs these tests`);
  return value;
}

export const inCheckout = (path: string) => join(variable("PWARC_CHECKOUT"), path);
export const inPackage = (path: string) => fileURLToPath(new URL(`../node_modules/pwarc/${path}`, import.meta.url));
export const chatboxFixture = (name: string) => inCheckout(`chatbox-backup/tests/fixtures/${name}`);
export const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

/** Gives the path of a name in a test's own folder. */
export type At = (name: string) => string;

/** A test with an empty folder of its own. */
export function test(name: string, body: (at: At) => Promise<void>): void {
  nodeTest(name, { timeout: 120_000 }, async () => {
    const folder = mkdtempSync(join(tmpdir(), "pwarc-test-"));
    try {
      await body((name) => join(folder, name));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  });
}

/** Checks that `promise` rejects with `code`, and gives the error. */
export async function failure(promise: Promise<unknown>, code: ErrorCode, message?: RegExp): Promise<PwarcError> {
  const error = await promise.then(
    () => assert.fail(`expected ${code}, but the call succeeded`),
    (error: unknown) => error,
  );
  assert(error instanceof PwarcError, `expected ${code}, but got ${error}`);
  assert.equal(error.code, code, error.message);
  if (message) assert.match(error.message, message);
  return error;
}

/** Text that compresses about as well as a session does. */
export function prose(bytes: number, seed = 1): Buffer {
  const words: string[] = [];
  for (let length = 0, state = seed; length < bytes; length += 1 + (words.at(-1)?.length ?? 0)) {
    state = (state * 48271) % 2147483647;
    words.push((state % 5000).toString(36));
  }
  return Buffer.from(words.join(" ").padEnd(bytes)).subarray(0, bytes);
}

/** Entries that take many minutes to pack at level 11, so a test ends only if the work is really stopped. */
export function endlessEntries(): NewEntry[] {
  const data = prose(20_000);
  return Array.from({ length: 10_000 }, (_, index) => ({ id: `entry-${index}`, data }));
}

/** Copies the sample sessions to `folder`, as files that nothing has touched for a long time. */
export function copySamples(folder: string): void {
  cpSync(inCheckout("samples"), folder, { recursive: true });
  for (const name of readdirSync(folder, { recursive: true })) utimesSync(join(folder, String(name)), 1e9, 1e9);
}

/** The digest of each session below `folder`, by its relative path. */
export function sessionDigests(folder: string): Record<string, string> {
  const names = readdirSync(folder, { recursive: true }).map(String);
  const sessions = names.filter((name) => name.endsWith(".jsonl"));
  return Object.fromEntries(sessions.map((name) => [name, sha256(readFileSync(join(folder, name)))]));
}

export function flipBit(path: string, offset: number): void {
  const bytes = readFileSync(path);
  bytes.writeUInt8(bytes.readUInt8(offset) ^ 1, offset);
  writeFileSync(path, bytes);
}

/** Runs a program that must succeed and end by itself, with `home` as its home and working folder. */
export async function run(program: string, args: string[], home: string): Promise<string> {
  const env = { PATH: process.env.PATH, HOME: home, DO_NOT_TRACK: "1" };
  return (await promisify(execFile)(program, args, { cwd: home, env, timeout: 60_000 })).stdout;
}

/** Saves `source` where it can import the package, and gives its path. */
export function script(source: string, extension = "mjs"): string {
  const path = fileURLToPath(
    new URL(`script-${sha256(Buffer.from(source)).slice(0, 8)}.${extension}`, import.meta.url),
  );
  writeFileSync(path, source);
  return path;
}

/**
 * Serves the file `path` on the loopback address while `body` runs. After `stall(onRequest)`, each request only calls
 * `onRequest`, and gets no answer.
 */
export async function serving(
  path: string,
  body: (url: URL, stall: (onRequest: () => void) => void) => Promise<void>,
): Promise<void> {
  const bytes = readFileSync(path);
  let instead: (() => void) | undefined;
  const server = createServer((request, response) => {
    if (instead) return instead();
    const [, from, to] = /(\d*)-(\d*)/.exec(request.headers.range ?? "0-") ?? [];
    const start = from ? Number(from) : Math.max(0, bytes.length - Number(to));
    const part = bytes.subarray(start, from && to ? Number(to) + 1 : undefined);
    response.writeHead(request.headers.range ? 206 : 200, {
      "content-length": part.length,
      "content-range": `bytes ${start}-${start + part.length - 1}/${bytes.length}`,
      connection: "close",
    });
    response.end(part);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  try {
    await body(new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/a.pwarc`), (onRequest) => {
      instead = onRequest;
    });
  } finally {
    server.closeAllConnections();
    server.close();
  }
}
