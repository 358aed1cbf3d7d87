/** A scratch home with the sample sessions, `pwarc serve` on it, and headless Chromium. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { type Browser, chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");
export const PWARC = resolve(process.env.PWARC_BIN ?? join(ROOT, "target/debug/pwarc"));
const LONG_AGO = new Date("2026-01-01T00:00:00Z");

export function launch(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("put chromium on PATH, or set CHROMIUM to it");
  return chromium.launch({ executablePath });
}

export class Home {
  readonly path = mkdtempSync(join(tmpdir(), "pwarc-viewer-"));
  readonly sessions = join(this.path, ".pi/agent/sessions");
  readonly #options = { cwd: this.path, env: { HOME: this.path } };
  #server?: ChildProcess;

  constructor() {
    cpSync(join(ROOT, "samples"), this.sessions, { recursive: true });
    for (const file of readdirSync(this.sessions, { recursive: true, encoding: "utf8" })) {
      utimesSync(join(this.sessions, file), LONG_AGO, LONG_AGO);
    }
  }

  /** Writes a Pi session and gives its path. A message's `parent` is the index of the one that it follows. */
  add(
    id: string,
    name: string,
    messages: { parent?: number; [key: string]: unknown }[],
    time = LONG_AGO,
    cwd = "/work",
  ) {
    const timestamp = time.toISOString();
    const lines = [
      { type: "session", version: 3, id, timestamp, cwd },
      { type: "session_info", id: "-1", parentId: null, timestamp, name },
      ...messages.map(({ parent, ...message }, index) => {
        return { type: "message", id: `${index}`, parentId: `${parent ?? index - 1}`, timestamp, message };
      }),
    ];
    const folder = join(this.sessions, `-${cwd.replaceAll("/", "-")}--`);
    return this.#write(join(folder, `${id.replace(/\W/g, "-")}.jsonl`), lines, time);
  }

  /** Writes a Claude Code session of one prompt and the replies with `contents`, and gives its path. */
  addClaude(id: string, prompt: string, ...contents: object[][]) {
    const messages = [
      { role: "user", content: prompt },
      ...contents.map((content) => ({ role: "assistant", content })),
    ];
    const lines = messages.map((message, index) => ({
      type: message.role,
      sessionId: id,
      uuid: `${index}`,
      parentUuid: index > 0 ? `${index - 1}` : null,
      cwd: "/work",
      timestamp: LONG_AGO.toISOString(),
      message,
    }));
    return this.#write(join(this.path, ".claude/projects/-work", `${id}.jsonl`), lines, LONG_AGO);
  }

  /** Writes a Codex session of one prompt and then `items`, and gives its path. */
  addCodex(id: string, prompt: string, ...items: object[]) {
    const timestamp = LONG_AGO.toISOString();
    const first = { type: "message", role: "user", content: [{ type: "input_text", text: prompt }] };
    const lines = [
      { timestamp, type: "session_meta", payload: { id, timestamp, cwd: "/work" } },
      ...[first, ...items].map((payload) => ({ timestamp, type: "response_item", payload })),
    ];
    const file = join(this.path, ".codex/sessions/2026/01/01", `rollout-2026-01-01T00-00-00-${id}.jsonl`);
    return this.#write(file, lines, LONG_AGO);
  }

  #write(file: string, lines: object[], time: Date): string {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    utimesSync(file, time, time);
    return file;
  }

  pwarc(...args: string[]): string {
    return execFileSync(PWARC, args, { ...this.#options, encoding: "utf8", stdio: "pipe" });
  }

  /** Starts the server, and gives the address that it prints. */
  async serve(port = "0"): Promise<string> {
    const server = spawn(PWARC, ["serve", "--port", port], { ...this.#options, stdio: ["ignore", "pipe", "ignore"] });
    this.#server = server;
    for await (const line of createInterface(server.stdout)) return line;
    throw new Error("pwarc serve printed no address");
  }

  async stop(): Promise<void> {
    if (this.#server?.kill()) await once(this.#server, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.path, { recursive: true });
  }
}
