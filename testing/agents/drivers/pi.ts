/** Pi, driven through its RPC mode. */

import { join } from "node:path";
import { JsonLines } from "../json-lines.ts";
import type { Machine } from "../machine.ts";
import type { Agent, OpenSession, Start } from "./agent.ts";

/** The parts of Pi's output that the tests look at. */
interface Output {
  type: string;
  id?: string;
  method?: string;
  message?: string;
  notifyType?: string;
  data?: { sessionId?: string; sessionFile?: string; messages?: { role: string; content: { text?: string }[] }[] };
}

export const pi = {
  name: "pi",
  sessionsFolder: ".pi/agent/sessions",

  setUp(machine: Machine): void {
    Object.assign(machine.env, { PI_OFFLINE: "1", PI_TELEMETRY: "0" });
    const mock = { baseUrl: machine.model.url, api: "anthropic-messages", apiKey: "mock", models: [{ id: "mock" }] };
    machine.write(".pi/agent/models.json", JSON.stringify({ providers: { mock } }));
    machine.write(".pi/agent/settings.json", JSON.stringify({ defaultProvider: "mock", defaultModel: "mock" }));
  },

  /** `extension` is the path of an extension to load. */
  async open(machine: Machine, start: Start, extension = join(import.meta.dirname, "pi-undo.ts")): Promise<PiSession> {
    return new PiSession(machine.spawn("pi", ["--mode", "rpc", "-e", extension, ...argumentsFor(start)]));
  },
} satisfies Agent;

function argumentsFor(start: Start): string[] {
  switch (start.how) {
    case "new":
      return [];
    case "resume":
      return ["--session", start.id];
    case "fork":
      return ["--fork", start.id];
    case "continue":
      return ["-c"];
  }
}

/** One running Pi. */
export class PiSession extends JsonLines<Output> implements OpenSession {
  #requests = 0;

  /** Takes the first output that `wanted` accepts, and fails if an extension has failed before it. */
  override async next(wanted: (output: Output) => boolean): Promise<Output> {
    const output = await super.next((each) => each.type === "extension_error" || wanted(each));
    if (output.type === "extension_error") throw new Error(JSON.stringify(output));
    return output;
  }

  request(type: string, fields: object = {}): Promise<Output> {
    this.#requests += 1;
    const id = String(this.#requests);
    this.send({ id, type, ...fields });
    return this.next((output) => output.type === "response" && output.id === id);
  }

  /** The next notification, as `level: text`. */
  async notice(): Promise<string> {
    const { notifyType, message } = await this.next((output) => output.method === "notify");
    return `${notifyType}: ${message}`;
  }

  async id(): Promise<string> {
    return (await this.request("get_state")).data?.sessionId ?? "";
  }

  async say(message: string): Promise<void> {
    await this.request("prompt", { message });
    await this.next((output) => output.type === "agent_settled");
  }

  async undoLastTurn(): Promise<void> {
    await this.request("prompt", { message: "/undo" });
    await this.notice();
  }

  close(): Promise<void> {
    return this.end();
  }
}
