/** A scripted model on loopback. It speaks OpenAI's Responses API for Codex, and Anthropic's Messages API otherwise. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { networkInterfaces } from "node:os";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";

/** What the tests type. The topic is one word, which tells the turns of a conversation apart. */
export function question(topic: string): string {
  return `Question about ${topic}`;
}

/** What the model replies to `question(topic)`. */
export function answer(topic: string): string {
  return `Answer about ${topic}`;
}

/** Every question and answer in `content`, in order. */
function dialogueIn(content: string): string[] {
  return content.match(/(?:Question|Answer) about \w+/g) ?? [];
}

/** One request of an agent for its next reply. */
export interface Request {
  /** The whole body. */
  body: string;
  /** The questions and answers in it. The last one is the new question. */
  dialogue: string[];
}

interface ToolCall {
  name: string;
  input: object;
}

type StreamEvent = { type: string } & Record<string, unknown>;

const USAGE = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };

export class Model {
  readonly #server = createServer((request, response) => {
    // An agent that is stopped in the middle of a request leaves nobody to reply to.
    this.#reply(request, response).catch(() => response.destroy());
  });
  readonly #requests: Request[] = [];
  #nextToolCall?: ToolCall;
  #replies = 0;

  /** Starts a model that ends with `test`. No agent starts without one, so this also checks that we are offline. */
  static async start(test: TestContext): Promise<Model> {
    const interfaces = Object.keys(networkInterfaces());
    if (interfaces.join() !== "lo") {
      throw new Error(`expected only loopback, found ${interfaces.join(", ")}: run the tests through offline.sh`);
    }
    const model = new Model();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    test.after(() => model.#server.close().closeAllConnections());
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The latest request whose new question is about `topic`. */
  requestAbout(topic: string): Request | undefined {
    return this.#requests.findLast(({ dialogue }) => dialogue.at(-1) === question(topic));
  }

  /** Makes the model call a tool before its next answer. */
  callToolNext(name: string, input: object): void {
    this.#nextToolCall = { name, input };
  }

  async #reply(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const path = new URL(request.url ?? "", this.url).pathname;
    if (path !== "/v1/responses" && path !== "/v1/messages") {
      response.writeHead(404).end();
      return;
    }
    const { input, messages, tools } = JSON.parse(body);
    const dialogue = dialogueIn(JSON.stringify(input ?? messages));
    let reply: string | ToolCall = "Noted";
    // Agents also ask for titles and the like, but offer no tools then.
    if (tools?.length > 0) {
      this.#requests.push({ body, dialogue });
      reply = this.#nextToolCall ?? answer(dialogue.at(-1)?.split(" ").at(-1) ?? "nothing");
      this.#nextToolCall = undefined;
    }
    this.#replies += 1;
    // Claude Code takes messages with one id for parts of one reply, and a session may meet several models.
    const id = `${Date.now()}_${this.#replies}`;
    const events = path === "/v1/responses" ? responsesEvents(id, reply) : messagesEvents(id, reply);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  }
}

function responsesEvents(id: string, reply: string | ToolCall): StreamEvent[] {
  const item =
    typeof reply === "string"
      ? { type: "message", role: "assistant", id: `msg_${id}`, content: [{ type: "output_text", text: reply }] }
      : { type: "function_call", call_id: `call_${id}`, name: reply.name, arguments: JSON.stringify(reply.input) };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id, usage: USAGE } },
  ];
}

function messagesEvents(id: string, reply: string | ToolCall): StreamEvent[] {
  const isText = typeof reply === "string";
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "mock", content: [], usage: USAGE };
  const block = isText
    ? { type: "text", text: "" }
    : { type: "tool_use", id: `tool_${id}`, name: reply.name, input: {} };
  const delta = isText
    ? { type: "text_delta", text: reply }
    : { type: "input_json_delta", partial_json: JSON.stringify(reply.input) };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: isText ? "end_turn" : "tool_use" }, usage: USAGE },
    { type: "message_stop" },
  ];
}
