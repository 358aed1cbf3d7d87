/** Real Pi in RPC mode, offline, on a machine that is one scratch folder. */

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { PiSession } from "../../testing/agents/drivers/pi.ts";
import { PWARC, ROOT } from "../../testing/agents/machine.ts";

const PI = join(ROOT, "testing/node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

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

/** One running Pi that has the extension. */
export class Pi extends PiSession {
  async command(args: string): Promise<string> {
    await this.request("prompt", { message: `/session-sync ${args}` });
    return this.notice();
  }

  async file(): Promise<string> {
    return (await this.request("get_state")).data?.sessionFile ?? "";
  }

  /** What the user has said in the conversation that Pi holds in memory. */
  async prompts(): Promise<(string | undefined)[]> {
    const messages = (await this.request("get_messages")).data?.messages ?? [];
    return messages.filter(({ role }) => role === "user").map(({ content }) => content[0]?.text);
  }
}
