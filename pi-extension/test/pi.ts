/** Real Pi in RPC mode, offline, on a machine that is one scratch folder. */

import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { TestContext } from "node:test";

const ROOT = resolve(import.meta.dirname, "../..");
const PWARC = resolve(process.env.PWARC_BIN ?? join(ROOT, "target/debug/pwarc"));
const PI = join(ROOT, "testing/node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

/** The parts of Pi's output that the tests look at. */
interface Output {
  type: string;
  id?: string;
  method?: string;
  message?: string;
  notifyType?: string;
  data?: { sessionFile?: string; messages?: { role: string; content: { text?: string }[] }[] };
}

/** A home folder with one project. */
export class Machine {
  readonly home: string;
  readonly project: string;
  readonly env: NodeJS.ProcessEnv;

  constructor(home: string) {
    this.home = home;
    this.project = join(home, "my app");
    this.env = { HOME: home, PATH: process.env.PATH, PWARC_BIN: PWARC };
    mkdirSync(this.project, { recursive: true });
  }

  configure(settings: object, folder = join(this.home, ".pi/agent")): void {
    const file = join(folder, "extensions/pi-session-sync/config.json");
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(settings));
  }

  pwarc(...args: string[]): string {
    return execFileSync(PWARC, args, { cwd: this.project, env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  markers(): { pid: number; session: string | null }[] {
    const folder = join(this.home, ".pi/agent/pwarc-local/open");
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  }

  start(test: TestContext, ...args: string[]): Pi {
    const extensions = ["-e", join(ROOT, "pi-extension"), "-e", join(import.meta.dirname, "model.ts")];
    const all = [PI, "--mode", "rpc", "--offline", ...extensions, "--provider", "faux", "--model", "faux-1", ...args];
    const child = spawn(process.execPath, all, { cwd: this.project, env: this.env });
    test.after(() => child.kill("SIGKILL"));
    return new Pi(child);
  }
}

/** One running Pi. */
export class Pi {
  readonly child: ChildProcessWithoutNullStreams;
  stderr = "";
  readonly #unread: Output[] = [];
  readonly #events = new EventEmitter();
  #closed = false;
  #requests = 0;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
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
    child.on("close", () => {
      this.#closed = true;
      this.#events.emit("change");
    });
  }

  /** Takes the first output that `wanted` accepts, waiting for it. */
  async next(wanted: (output: Output) => boolean): Promise<Output> {
    for (;;) {
      const failure = this.#unread.find((output) => output.type === "extension_error");
      if (failure) throw new Error(JSON.stringify(failure));
      const found = this.#unread.find(wanted);
      if (found) {
        this.#unread.splice(this.#unread.indexOf(found), 1);
        return found;
      }
      if (this.#closed) throw new Error(`Pi has ended: ${this.stderr}`);
      await once(this.#events, "change", { signal: AbortSignal.timeout(60_000) });
    }
  }

  request(type: string, fields: object = {}): Promise<Output> {
    const id = String(++this.#requests);
    this.child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    return this.next((output) => output.type === "response" && output.id === id);
  }

  /** The next notification, as `level: text`. */
  async notice(): Promise<string> {
    const { notifyType, message } = await this.next((output) => output.method === "notify");
    return `${notifyType}: ${message}`;
  }

  async command(args: string): Promise<string> {
    await this.request("prompt", { message: `/session-sync ${args}` });
    return this.notice();
  }

  async say(message: string): Promise<void> {
    await this.request("prompt", { message });
    await this.next((output) => output.type === "agent_settled");
  }

  async file(): Promise<string> {
    return (await this.request("get_state")).data?.sessionFile ?? "";
  }

  /** What the user has said in the conversation that Pi holds in memory. */
  async prompts(): Promise<(string | undefined)[]> {
    const messages = (await this.request("get_messages")).data?.messages ?? [];
    return messages.filter(({ role }) => role === "user").map(({ content }) => content[0]?.text);
  }

  async end(signal?: NodeJS.Signals): Promise<void> {
    const closed = once(this.child, "close");
    if (signal) this.child.kill(signal);
    else this.child.stdin.end();
    await closed;
  }
}
