/** Codex, driven through the JSON-RPC of its app server, which its own interfaces use too. */

import { JsonLines } from "../json-lines.ts";
import type { Machine } from "../machine.ts";
import type { Agent, OpenSession, Start } from "./agent.ts";

/** The parts of Codex's output that the driver looks at. */
interface Output {
  id?: number;
  method?: string;
  params?: { turn?: { id: string; status: string } };
  result?: { thread?: { id: string } };
  error?: { message: string };
}

export const codex = {
  name: "codex",
  sessionsFolder: ".codex/sessions",

  setUp(machine: Machine): void {
    const config = `
model = "mock"
model_provider = "mock"
model_providers.mock = { name = "mock", base_url = "${machine.model.url}/v1", wire_api = "responses" }
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "read-only"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none" }
features = { daemon_auto_start = false, daemon_updates = false, plugins = false, apps = false, remote_plugin = false }
projects.${JSON.stringify(machine.project)}.trust_level = "trusted"
`;
    machine.write(".codex/config.toml", config);
  },

  open(machine: Machine, start: Start): Promise<CodexThread> {
    return CodexThread.open(machine, start);
  },
} satisfies Agent;

class CodexThread implements OpenSession {
  readonly #server: JsonLines<Output>;
  #calls = 0;
  #threadId = "";
  #lastTurnId = "";

  private constructor(machine: Machine) {
    this.#server = new JsonLines(machine.spawn("codex", ["app-server"]));
  }

  static async open(machine: Machine, start: Start): Promise<CodexThread> {
    const thread = new CodexThread(machine);
    const clientInfo = { name: "test", version: "1" };
    await thread.#call("initialize", { clientInfo, capabilities: { experimentalApi: true } });
    thread.#server.send({ method: "initialized" });
    // Codex's own "latest" goes by the folder that a thread recorded, so a moved thread is continued by its id.
    const method = { new: "thread/start", fork: "thread/fork", resume: "thread/resume", continue: "thread/resume" };
    const threadId = start.how === "new" ? undefined : start.id;
    const result = await thread.#call(method[start.how], { threadId, cwd: machine.project });
    thread.#threadId = result?.thread?.id ?? "";
    return thread;
  }

  async id(): Promise<string> {
    return this.#threadId;
  }

  say(prompt: string): Promise<void> {
    return this.#turn("turn/start", { input: [{ type: "text", text: prompt }] });
  }

  /** Runs a command as `!command` does in the interface. */
  runShellCommand(command: string): Promise<void> {
    return this.#turn("thread/shellCommand", { command });
  }

  async undoLastTurn(): Promise<void> {
    await this.#call("thread/revert", { threadId: this.#threadId, beforeTurnId: this.#lastTurnId });
  }

  close(): Promise<void> {
    return this.#server.end();
  }

  async #turn(method: string, params: object): Promise<void> {
    await this.#call(method, { threadId: this.#threadId, ...params });
    const turn = (await this.#server.next((output) => output.method === "turn/completed")).params?.turn;
    if (turn?.status !== "completed") throw new Error(`Codex's turn failed: ${JSON.stringify(turn)}`);
    this.#lastTurnId = turn.id;
  }

  async #call(method: string, params: object): Promise<Output["result"]> {
    this.#calls += 1;
    const id = this.#calls;
    this.#server.send({ id, method, params });
    const { result, error } = await this.#server.next((output) => output.id === id && output.method === undefined);
    if (error) throw new Error(`Codex refused ${method}: ${error.message}`);
    return result;
  }
}
