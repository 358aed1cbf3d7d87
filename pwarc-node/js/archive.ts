// An open .pwarc package.

import type { Readable } from "node:stream";
import { type Address, type CallOptions, type ReadOptions, resolveAddress, splitOptions } from "./arguments.js";
import { call, reading } from "./call.js";
import { Closable } from "./closable.js";
import { invalid } from "./errors.js";
import type { Entry, EntryRequest, Manifest } from "./generated.js";
import { lanes } from "./lanes.js";
import type { Handle } from "./native.js";

/** Opens a package, and reads its list of entries. */
export async function open(archive: Address, options: ReadOptions = {}): Promise<Archive> {
  const [controls, own] = splitOptions(options);
  const address = resolveAddress(archive, "archive");
  const setup = { lane: lanes.read, controls, addresses: [address] };
  const { value, handle } = await call("open", { archive: address, options: own }, setup);
  return new Archive(handle, value);
}

/** An open package. Any number of reads and streams may run at once. */
export class Archive extends Closable {
  /** 1, or 2 if its entries share blocks. */
  readonly version: number;
  /** The time of packing, as the manifest spells it. */
  readonly createdAt: string | null;
  readonly entries: readonly Entry[];
  readonly #streams = new Set<Handle>();

  /** @internal */
  constructor(handle: Handle, manifest: Manifest) {
    super(handle);
    this.version = manifest.version;
    this.createdAt = manifest.createdAt;
    this.entries = manifest.entries;
  }

  /** The content of an entry, checked against its hash. Above 2 GiB, use `stream`. */
  async read(entry: string | Entry, options: CallOptions = {}): Promise<Buffer> {
    const [controls, own] = splitOptions(options);
    const request = entryRequest(entry, own);
    const reply = await this.use((target) => call("read", request, { ...reading, controls, target }));
    return reply.bytes;
  }

  /**
   * The content of an entry, decoded only as fast as it is read. The hash is checked before the last chunk, so the
   * earlier ones are sound only if no error follows.
   */
  stream(entry: string | Entry, options: { signal?: AbortSignal } = {}): Readable {
    const [{ signal, onProgress }, own] = splitOptions<CallOptions>(options);
    if (onProgress) throw invalid("a stream takes no onProgress; count the bytes that it gives");
    // Loading this module takes as long as reading a small entry, so programs without streams are spared it.
    const streams: typeof import("node:stream") = require("node:stream");
    const stream = streams.Readable.from(this.#chunks(entryRequest(entry, own), signal), { objectMode: false });
    return signal ? streams.addAbortSignal(signal, stream) : stream;
  }

  async *#chunks(request: EntryRequest, signal?: AbortSignal): AsyncGenerator<Buffer> {
    const stream = await this.use(async (target) => {
      const { handle } = await call("openStream", request, { lane: lanes.read, target });
      this.#streams.add(handle);
      return handle;
    });
    try {
      for (let isLast = false; !isLast; ) {
        const setup = { ...reading, controls: { signal }, target: stream };
        const reply = await this.use(() => call("nextChunk", null, setup));
        isLast = reply.value;
        if (reply.bytes.length > 0) yield reply.bytes;
      }
    } finally {
      this.#streams.delete(stream);
      stream.close();
    }
  }

  /** Waits for the reads that have been started, and closes the file. A stream fails if it needs more after that. */
  override async close(): Promise<void> {
    await super.close();
    for (const stream of this.#streams) stream.close();
  }
}

function entryRequest(entry: string | Entry, options: object): EntryRequest {
  return typeof entry === "string"
    ? { id: entry, index: null, options }
    : { id: entry?.id, index: entry?.index, options };
}
