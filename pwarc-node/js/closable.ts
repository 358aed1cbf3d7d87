import { PwarcError } from "./errors.js";
import type { Handle } from "./native.js";

/** Something that holds files open until it is closed or garbage-collected. It never keeps the process alive. */
export class Closable {
  readonly #handle: Handle;
  readonly #running = new Set<Promise<unknown>>();
  #closing?: Promise<void>;

  /** @internal */
  constructor(handle: Handle) {
    this.#handle = handle;
  }

  /**
   * Runs a call that needs the handle.
   * @internal
   */
  protected async use<T>(work: (target: Handle) => Promise<T>): Promise<T> {
    if (this.#closing) throw new PwarcError("PWARC_CLOSED", "it has been closed");
    const running = work(this.#handle);
    this.#running.add(running);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }

  /** Waits for the calls that have been made, and closes the files. Later calls fail with `PWARC_CLOSED`. */
  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#running).then(() => this.#handle.close());
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
