/** An agent's interactive interface, in a tmux server of the machine's own. tmux turns its drawing into plain text. */

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { type Machine, until } from "./machine.ts";
import { answer, question, type Request } from "./model.ts";

/** What tmux shows once the command has ended. */
const ENDED = "Pane is dead";

export class Terminal {
  readonly #machine: Machine;
  readonly #socket: string;

  /** Runs a line of POSIX shell in the home folder. A machine has one terminal at most. */
  constructor(machine: Machine, line: string) {
    this.#machine = machine;
    this.#socket = join(machine.root, "tmux.socket");
    machine.write(".tmux.conf", "set -g remain-on-exit on\n");
    const place = ["-c", machine.home, "-x", "200", "-y", "60"];
    this.#tmux("-f", join(machine.home, ".tmux.conf"), "new-session", "-d", ...place, "sh", "-c", line);
    // If the tests are interrupted, this loses its input and stops the server, which would otherwise run for ever.
    machine.spawn("sh", ["-c", 'cat; tmux -S "$0" kill-server', this.#socket]);
    const group = Number(this.#tmux("display-message", "-p", "#{pane_pid}"));
    machine.beforeRemoval(() => {
      if (!this.#screen().includes(ENDED)) process.kill(-group, "SIGKILL");
      this.#tmux("kill-server");
    });
  }

  /** Waits until the agent shows an earlier answer about `topic`, and so has loaded the conversation. */
  async waitForAnswer(topic: string): Promise<void> {
    // Pi asks this about a session from another machine. Enter continues it in the current folder.
    const missingFolder = "Session cwd does not exist";
    await this.#until("the old answer", (screen) => screen.includes(answer(topic)) || screen.includes(missingFolder));
    if (this.#screen().includes(missingFolder)) this.#tmux("send-keys", "Enter");
    await this.#until("the old answer", (screen) => screen.includes(answer(topic)));
  }

  /** Asks about `topic`, and gives the request that the agent made for it. */
  async ask(topic: string): Promise<Request | undefined> {
    // An agent may drop keys while it starts, so they are sent until they have had their effect.
    await this.#until("the typed question", (screen) => {
      if (screen.includes(question(topic))) return true;
      // The text is pasted, or Codex would take an Enter that follows it quickly for a line break.
      this.#tmux("send-keys", "C-u", ";", "set-buffer", question(topic), ";", "paste-buffer", "-p");
      return false;
    });
    await this.#until("the request", () => {
      if (this.#machine.model.requestAbout(topic)) return true;
      this.#tmux("send-keys", "Enter");
      return false;
    });
    return this.#machine.model.requestAbout(topic);
  }

  /** Looks at the screen twice a second until `condition` holds, and fails if the command ends first. */
  async #until(what: string, condition: (screen: string) => boolean): Promise<void> {
    const describe = () => `${what}, with this on the screen:\n${this.#screen().trim()}`;
    const holds = () => {
      const screen = this.#screen();
      if (screen.includes(ENDED)) throw new Error(`the command ended before ${describe()}`);
      return condition(screen);
    };
    await until(holds, describe, 500);
  }

  #screen(): string {
    return this.#tmux("capture-pane", "-p", "-S", "-");
  }

  #tmux(...args: string[]): string {
    return execFileSync("tmux", ["-S", this.#socket, ...args], { env: this.#machine.env, encoding: "utf8" });
  }
}
