/** A user's computer, as far as the agents and pwarc see it: a scratch home folder with one project. */

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { PATIENCE_MS } from "./json-lines.ts";
import { Model } from "./model.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const PWARC = resolve(process.env.PWARC_BIN ?? join(ROOT, "target/debug/pwarc"));
const PINNED_PROGRAMS = [join(ROOT, "testing/agents/node_modules/.bin"), join(ROOT, "testing/node_modules/.bin")];
const STORE = ".pi/agent/pwarc";

/** The usual project. Its name breaks a shell command that is not quoted properly. */
const PROJECT = "home/code/it's my $app";

/** Waits for a condition that no event announces, such as a file that another process writes. */
export async function until(condition: () => boolean, describe: () => string, intervalMs = 50): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${describe()}`);
    await setTimeout(intervalMs);
  }
}

export class Machine {
  /** The scratch folder. The home folder is `home` in it. */
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "pwarc-agents-")));
  readonly home = join(this.root, "home");
  readonly project: string;
  readonly model: Model;
  /** The whole environment of each program. Nothing but the search path is inherited, so no real credential is. */
  readonly env: NodeJS.ProcessEnv;
  readonly #children: ChildProcessWithoutNullStreams[] = [];
  readonly #cleanups: (() => void)[] = [];

  /** Makes a machine that is removed when `test` ends. `project` is relative to the scratch folder. */
  static async create(test: TestContext, project = PROJECT): Promise<Machine> {
    const machine = new Machine(await Model.start(test), project);
    test.after(() => machine.remove());
    return machine;
  }

  private constructor(model: Model, project: string) {
    this.model = model;
    this.project = join(this.root, project);
    this.env = {
      HOME: this.home,
      LANG: "C.UTF-8",
      PATH: [...PINNED_PROGRAMS, process.env.PATH].join(delimiter),
      PWARC_BIN: PWARC,
    };
    mkdirSync(this.home);
    mkdirSync(this.project, { recursive: true });
  }

  /** Writes a file. A relative path starts at the home folder. */
  write(path: string, content: string): void {
    const file = resolve(this.home, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }

  /** The sorted paths of all files below a folder of the home folder. */
  filesBelow(folder: string): string[] {
    const top = join(this.home, folder);
    const entries = existsSync(top) ? readdirSync(top, { recursive: true, withFileTypes: true }) : [];
    const files = entries.filter((entry) => entry.isFile());
    return files.map((file) => join(file.parentPath, file.name)).sort();
  }

  /** Starts a program, in a process group of its own that ends with the machine. */
  spawn(program: string, args: string[], cwd = this.project): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd, env: this.env, detached: true });
    this.#children.push(child);
    return child;
  }

  /** Runs pwarc in the home folder, whether it succeeds or not. */
  async tryPwarc(...args: string[]): Promise<{ status: number | null; stdout: string; stderr: string }> {
    const child = this.spawn(PWARC, args, this.home);
    child.stdin.end();
    const closed = once(child, "close", { signal: AbortSignal.timeout(PATIENCE_MS) });
    const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), closed]);
    return { status: child.exitCode, stdout, stderr };
  }

  /** Runs pwarc, which must succeed, and gives its standard output. */
  async pwarc(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.tryPwarc(...args);
    assert.equal(status, 0, `pwarc ${args.join(" ")} ended with ${status}:\n${stdout}${stderr}`);
    return stdout;
  }

  /** Copies the store to `other`, and removes this machine, so that none of its paths leads anywhere. */
  async moveStoreTo(other: Machine): Promise<void> {
    cpSync(join(this.home, STORE), join(other.home, STORE), { recursive: true });
    await this.remove();
  }

  /** Registers a step that stops a program which `spawn` did not start. */
  beforeRemoval(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  /** Stops the programs that still run, and deletes the scratch folder. */
  async remove(): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
    for (const child of this.#children) {
      if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) continue;
      const exited = once(child, "exit");
      process.kill(-child.pid, "SIGKILL");
      await exited;
    }
    rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}
