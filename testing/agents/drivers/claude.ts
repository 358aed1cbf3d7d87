/** Claude Code, driven through the JSON stream that its SDK and editor extensions use. */

import { randomUUID } from "node:crypto";
import { JsonLines } from "../json-lines.ts";
import type { Machine } from "../machine.ts";
import type { Agent, OpenSession, Start } from "./agent.ts";

const API_KEY = "mock";

/** The parts of Claude Code's output that the driver looks at. */
interface Output {
  type: string;
  session_id?: string;
  is_error?: boolean;
  response?: { response?: { rewound?: boolean } };
}

export const claude = {
  name: "claude",
  sessionsFolder: ".claude/projects",

  setUp(machine: Machine): void {
    Object.assign(machine.env, {
      ANTHROPIC_API_KEY: API_KEY,
      ANTHROPIC_BASE_URL: machine.model.url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_TMPDIR: machine.root,
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
    });
    const state = {
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [API_KEY] },
      projects: { [machine.project]: { hasTrustDialogAccepted: true } },
    };
    machine.write(".claude.json", JSON.stringify(state));
  },

  async open(machine: Machine, start: Start): Promise<ClaudeSession> {
    return new ClaudeSession(machine, start);
  },
} satisfies Agent;

function argumentsFor(start: Start): string[] {
  switch (start.how) {
    case "new":
      return [];
    case "resume":
      return ["--resume", start.id];
    case "fork":
      return ["--resume", start.id, "--fork-session"];
    case "continue":
      return ["-c"];
  }
}

class ClaudeSession implements OpenSession {
  readonly #process: JsonLines<Output>;
  #sessionId = "";
  #lastPromptId = "";

  constructor(machine: Machine, start: Start) {
    const stream = ["--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
    const permissions = ["--allowedTools", "Bash(seq *)", "--permission-mode", "default"];
    this.#process = new JsonLines(machine.spawn("claude", [...stream, ...permissions, ...argumentsFor(start)]));
  }

  async id(): Promise<string> {
    return this.#sessionId;
  }

  /** Sends a prompt. An editor extension puts `editorContext` in front of what the user typed. */
  async say(prompt: string, editorContext?: string): Promise<void> {
    const content = editorContext ? [editorContext, prompt].map((text) => ({ type: "text", text })) : prompt;
    this.#lastPromptId = randomUUID();
    this.#process.send({ type: "user", uuid: this.#lastPromptId, message: { role: "user", content } });
    const result = await this.#process.next((output) => output.type === "result");
    if (result.is_error) throw new Error(`Claude Code's turn failed: ${JSON.stringify(result)}`);
    this.#sessionId = result.session_id ?? "";
  }

  async undoLastTurn(): Promise<void> {
    const request = { subtype: "rewind_conversation", target_message_uuid: this.#lastPromptId };
    this.#process.send({ type: "control_request", request_id: randomUUID(), request });
    const { response } = await this.#process.next((output) => output.type === "control_response");
    if (!response?.response?.rewound) throw new Error(`Claude Code did not rewind: ${JSON.stringify(response)}`);
  }

  close(): Promise<void> {
    return this.#process.end();
  }
}
