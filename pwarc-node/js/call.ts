// Runs one call of the addon: waits for its turn, feeds it, watches it, and collects its reply.

import { isUrl, type ReadOptions, variables } from "./arguments.js";
import { PwarcError } from "./errors.js";
import type { Calls, ErrorCode } from "./generated.js";
import { addPiece, nextTurn } from "./json.js";
import { type Lane, lanes } from "./lanes.js";
import { addon, type Handle, type NativeCall } from "./native.js";
import { Outbox, type Supply } from "./outbox.js";
import { watch } from "./signals.js";

const PROGRESS_INTERVAL_MS = 100;

export interface Setup {
  lane: Lane;
  controls?: ReadOptions;
  /** The open thing that the call is made on. */
  target?: Handle;
  /** The archives that it reads or writes. Only if one is a URL does the call get the process's variables. */
  addresses?: readonly string[];
  supply?: Supply;
  /**
   * Whether the call only reads from `target`. It then has nothing to clean up, and rejects as soon as it is stopped, even
   * if its thread still waits for a server.
   */
  isRead?: boolean;
}

/** The setup of a read from an open archive. */
export const reading: Setup = { lane: lanes.read, isRead: true };

/** The value of a call. Only some calls give bytes, and only some open a handle. */
export interface Reply<Value> {
  value: Value;
  bytes: Buffer;
  handle: Handle;
}

interface Outcome {
  value?: unknown;
  error?: { code: ErrorCode; message: string; report?: unknown };
}

export function call<Name extends keyof Calls>(
  name: Name,
  request: Calls[Name]["request"],
  setup: Setup,
): Promise<Reply<Calls[Name]["value"]>> {
  return new Run(setup).toEnd(name, request) as Promise<Reply<Calls[Name]["value"]>>;
}

class Run {
  readonly #setup: Setup;
  /** The first reason to stop. It is in an object because anything can be thrown, even `undefined`. */
  #stopped?: { reason: unknown };
  /** How to stop what the call is doing now. */
  #interrupt?: () => void;
  #hasEnded = false;
  #lastProgress: string | null = null;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  async toEnd(name: string, request: unknown): Promise<Reply<unknown>> {
    const { lane, controls } = this.#setup;
    const unwatch = controls?.signal && watch(controls.signal, (error) => this.#stop(error));
    try {
      await this.#waitForTurn();
      const native = new addon.Call();
      let reply: Reply<unknown>;
      try {
        await this.#work(native, name, request);
        reply = await this.#collect(native);
      } finally {
        lane.leave();
      }
      // The callback may make calls of its own, so it is awaited only after this one has left its lane.
      await this.#reportProgress(native);
      return reply;
    } finally {
      unwatch?.();
    }
  }

  #stop(reason: unknown): void {
    this.#stopped ??= { reason };
    this.#interrupt?.();
  }

  #waitForTurn(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#interrupt = () => reject(this.#stopped?.reason);
      this.#setup.lane.enter(() => {
        resolve();
        return !this.#stopped;
      });
    });
  }

  /** Sends the request, and returns when the addon's thread has ended its work and cleaned up. */
  async #work(native: NativeCall, name: string, request: unknown): Promise<void> {
    const { controls = {}, target, addresses, supply, isRead } = this.#setup;
    const outbox = new Outbox(native, supply);
    let abandon: ((reason: unknown) => void) | undefined;
    this.#interrupt = () => {
      outbox.close();
      native.cancel();
      abandon?.(this.#stopped?.reason);
    };
    const env = addresses?.some(isUrl) ? variables(process.env) : undefined;
    const options = { threads: controls.threads, identity: controls.identity };
    await outbox.send("common", { text: JSON.stringify({ options, env }) });
    await outbox.send("request", { json: request });
    if (this.#stopped) throw this.#stopped.reason;

    const timer = controls.onProgress && setInterval(() => this.#reportProgress(native), PROGRESS_INTERVAL_MS);
    try {
      await new Promise<void>((resolve, reject) => {
        if (isRead) abandon = reject;
        native.start(name, target, (wanted) => {
          if (wanted === null) resolve();
          else outbox.answer(wanted).catch((error) => this.#stop(error));
        });
      });
    } finally {
      this.#interrupt = undefined;
      clearInterval(timer);
      outbox.close();
    }
  }

  async #collect(native: NativeCall): Promise<Reply<unknown>> {
    const outcome: Outcome = {};
    for (let piece = native.nextPiece(); piece !== null; ) {
      addPiece(outcome, piece);
      piece = native.nextPiece();
      if (piece !== null) await nextTurn();
    }
    const { value, error } = outcome;
    if (error) {
      throw this.#stopped ? this.#stopped.reason : new PwarcError(error.code, error.message, { report: error.report });
    }
    const handle = native.takeHandle();
    // What a stopped call has opened stays cancelled, and would fail every read.
    if (handle && this.#stopped) {
      handle.close();
      throw this.#stopped.reason;
    }
    this.#hasEnded = true;
    return { value, bytes: native.takeBytes(), handle } as Reply<unknown>;
  }

  async #reportProgress(native: NativeCall): Promise<void> {
    const onProgress = this.#setup.controls?.onProgress;
    if (!onProgress || this.#stopped) return;
    const progress = native.progress();
    if (progress === null || progress === this.#lastProgress) return;
    this.#lastProgress = progress;
    try {
      await onProgress(JSON.parse(progress));
    } catch (error) {
      // A rejection would say that the work was not done. So once it is done, the error becomes a warning.
      if (this.#hasEnded) process.emitWarning(`onProgress threw after the work was done: ${error}`);
      else this.#stop(error);
    }
  }
}
