/** Tells pwarc which session this Pi has open, so that it is neither archived nor replaced. */

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";

/** Other hosts cannot see this process, and trust its marker for a day after it was last written. */
const REFRESH_MS = 10 * 60 * 1000;
const ABANDONED_MS = 30 * 24 * 60 * 60 * 1000;

/** The marker of one loaded session. */
export class Marker {
  readonly #path: string;
  readonly #timer: NodeJS.Timeout;

  /** Marks `session` as open. A Pi that saves no session also writes one, to show that it has none open. */
  constructor(agentDir: string, session: string | undefined) {
    const folder = resolve(agentDir, "pwarc-local", "open");
    this.#path = join(folder, `${process.pid}-${randomBytes(4).toString("hex")}.json`);
    const text = JSON.stringify({
      version: 1,
      pid: process.pid,
      host: hostname() || process.env.HOSTNAME || "unknown-host",
      session: session === undefined ? null : resolve(session),
      processStart: attempt(processStart),
      pidNamespace: attempt(() => readlinkSync("/proc/self/ns/pid")),
    });
    const write = () => {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${this.#path}.tmp`, text, { mode: 0o600 });
      renameSync(`${this.#path}.tmp`, this.#path);
    };
    write();
    this.#timer = setInterval(() => attempt(write), REFRESH_MS).unref();
    attempt(() => sweep(folder));
  }

  remove(): void {
    clearInterval(this.#timer);
    rmSync(this.#path, { force: true });
  }
}

/** When this process started, in the form that pwarc works out for a process id. */
function processStart(): string | undefined {
  if (process.platform === "linux") {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    const stat = readFileSync("/proc/self/stat", "utf8");
    const fromThirdField = stat.slice(stat.lastIndexOf(") ") + 2).split(" ");
    return `${boot}:${fromThirdField[22 - 3]}`;
  }
  if (process.platform === "win32") return undefined;
  const env = { ...process.env, LC_ALL: "C", TZ: "UTC" };
  return execFileSync("ps", ["-o", "lstart=", "-p", String(process.pid)], { env, encoding: "utf8" }).trim();
}

/** Removes what killed processes left long ago. pwarc already passes over those markers. */
function sweep(folder: string): void {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    if (Date.now() - statSync(path).mtimeMs > ABANDONED_MS) rmSync(path);
  }
}

/** Runs a step that the marker can do without, and gives `undefined` if it fails. */
function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
