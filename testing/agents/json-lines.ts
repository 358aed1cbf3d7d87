/** A child process that reads and writes one JSON value a line, as each agent can. */

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { EventEmitter, once } from "node:events";

/** How long any one event may take. It only ends a test that hangs, so it is long enough for a very slow machine. */
export const PATIENCE_MS = 120_000;

export class JsonLines<Output> {
  readonly child: ChildProcessWithoutNullStreams;
  stderr = "";
  readonly #unread: Output[] = [];
  readonly #events = new EventEmitter();
  #closed = false;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
    // Node's readline is not used here, since it also breaks lines at U+2028, which JSON strings may hold.
    let partial = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop() ?? "";
      this.#unread.push(...lines.map((line) => JSON.parse(line)));
      this.#events.emit("change");
    });
    child.stderr.on("data", (text) => {
      this.stderr += text;
    });
    // A write fails when the process has ended, which `next` reports along with its last words.
    child.stdin.on("error", () => {});
    child.on("close", () => {
      this.#closed = true;
      this.#events.emit("change");
    });
  }

  send(input: object): void {
    this.child.stdin.write(`${JSON.stringify(input)}\n`);
  }

  /** Takes the first output that `wanted` accepts, waiting for it. */
  async next(wanted: (output: Output) => boolean): Promise<Output> {
    for (;;) {
      const found = this.#unread.find(wanted);
      if (found) {
        this.#unread.splice(this.#unread.indexOf(found), 1);
        return found;
      }
      if (this.#closed) throw new Error(`${this.child.spawnfile} has ended: ${this.stderr}`);
      await this.#change();
    }
  }

  /** Closes the input, or sends `signal`, and waits for the process to end. */
  async end(signal?: NodeJS.Signals): Promise<void> {
    if (signal) this.child.kill(signal);
    else this.child.stdin.end();
    while (!this.#closed) await this.#change();
  }

  async #change(): Promise<void> {
    try {
      await once(this.#events, "change", { signal: AbortSignal.timeout(PATIENCE_MS) });
    } catch (cause) {
      throw new Error(`${this.child.spawnfile} has gone silent: ${this.stderr}`, { cause });
    }
  }
}
