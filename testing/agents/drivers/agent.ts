/** What the tests can do with any agent. A new agent implements `Agent`, and joins the list in `index.ts`. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { TestContext } from "node:test";
import { Machine, until } from "../machine.ts";
import { answer, question, type Request } from "../model.ts";

/** Which conversation to open. */
export type Start =
  | { how: "new" }
  | { how: "resume"; id: string }
  | { how: "fork"; id: string }
  /** The project's latest, found without its id if the agent can do that. */
  | { how: "continue"; id: string };

/** A running agent that has one session open. */
export interface OpenSession {
  /** The session's id. It is known once a prompt has been answered. */
  id(): Promise<string>;
  /** Sends a prompt, and waits for the end of the turn. */
  say(prompt: string): Promise<void>;
  /** Goes back to before the last prompt, as a user does who edits it. */
  undoLastTurn(): Promise<void>;
  /** Quits the agent. */
  close(): Promise<void>;
}

export interface Agent {
  /** The agent's name in pwarc's `--agent`. */
  readonly name: string;
  /** The folder of its sessions, below the home folder. */
  readonly sessionsFolder: string;
  /** Points it at the machine's model with a made-up key, and turns telemetry, updates and first-run questions off. */
  setUp(machine: Machine): void;
  open(machine: Machine, start: Start): Promise<OpenSession>;
}

/** One agent on one machine, and the steps that tests are made of. */
export class User {
  readonly agent: Agent;
  readonly machine: Machine;

  /** Sets `agent` up on a new machine. */
  static async create(test: TestContext, agent: Agent, project?: string): Promise<User> {
    return new User(agent, await Machine.create(test, project));
  }

  constructor(agent: Agent, machine: Machine) {
    this.agent = agent;
    this.machine = machine;
    agent.setUp(machine);
  }

  /** The files in the agent's folder of sessions. */
  sessionFiles(): string[] {
    return this.machine.filesBelow(this.agent.sessionsFolder);
  }

  open(start: Start = { how: "new" }): Promise<OpenSession> {
    return this.agent.open(this.machine, start);
  }

  /** Asks about each topic in turn. Agents write their files in the background, so this also waits for that. */
  async ask(session: OpenSession, ...topics: string[]): Promise<void> {
    for (const topic of topics) {
      await session.say(question(topic));
      await until(
        () => this.sessionFiles().some((file) => readFileSync(file, "utf8").includes(answer(topic))),
        () => `${this.agent.name} to save its answer about ${topic}`,
      );
    }
  }

  /** Opens a session, asks about each topic, quits, and gives the session's id. */
  async converse(topics: string[], start?: Start): Promise<string> {
    const session = await this.open(start);
    await this.ask(session, ...topics);
    const id = await session.id();
    await session.close();
    return id;
  }

  /** Takes a session up again to ask about `topic`, and checks that the model hears exactly the `earlier` turns. */
  async assertResumes(start: Start, earlier: string[], topic = "resuming"): Promise<void> {
    await this.converse([topic], start);
    assertHistory(this.machine.model.requestAbout(topic), earlier, topic);
  }
}

/** Checks that `request` holds the question and the answer of each `earlier` topic, and then asks about `topic`. */
export function assertHistory(request: Request | undefined, earlier: string[], topic: string): void {
  const history = earlier.flatMap((each) => [question(each), answer(each)]);
  assert.deepEqual(request?.dialogue, [...history, question(topic)]);
}
