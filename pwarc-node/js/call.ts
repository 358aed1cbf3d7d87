// Runs one call of the addon: waits for its turn, feeds it, watches it, and collects its reply.

import { isUrl, type ReadOptions, variables } from "./arguments.js";
import { PwarcError } from "./errors.js";
import type { Calls, ErrorCode } from "./generated.js";
import { addPiece, nextTurn } from "./json.js";
import type { Lane } from "./lanes.js";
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
}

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
      try {
        const native = new addon.Call();
        await this.#work(native, name, request);
        return await this.#collect(native);
      } finally {
        lane.leave();
      }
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
    const { controls = {}, target, addresses, supply } = this.#setup;
    const outbox = new Outbox(native, supply);
    this.#interrupt = () => {
      outbox.close();
      native.cancel();
    };
    const env = addresses?.some(isUrl) ? variables(process.env) : undefined;
    const options = { threads: controls.threads, identity: controls.identity };
    await outbox.send("common", { text: JSON.stringify({ options, env }) });
    await outbox.send("request", { json: request });
    if (this.#stopped) throw this.#stopped.reason;

    const timer = controls.onProgress && setInterval(() => this.#reportProgress(native), PROGRESS_INTERVAL_MS);
    try {
      await new Promise<void>((resolve) => {
        native.start(name, target, (wanted) => {
          if (wanted === null) resolve();
          else outbox.answer(wanted).catch((error) => this.#stop(error));
        });
      });
    } finally {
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
    this.#hasEnded = true;
    await this.#reportProgress(native);
    return { value, bytes: native.takeBytes(), handle: native.takeHandle() } as Reply<unknown>;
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
