import type { ErrorCode } from "./generated.js";

/** Why a call failed. Programs should look at `code`, because messages may change. */
export class PwarcError extends Error {
  readonly code: ErrorCode;
  /** What the call did or found all the same, in the shape of its usual result. */
  declare readonly report?: unknown;

  constructor(code: ErrorCode, message: string, details: { cause?: unknown; report?: unknown } = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.name = code === "ABORT_ERR" ? "AbortError" : "PwarcError";
    this.code = code;
    if (details.report !== undefined) this.report = details.report;
  }
}

export function invalid(message: string): PwarcError {
  return new PwarcError("PWARC_INVALID_ARGUMENT", message);
}
