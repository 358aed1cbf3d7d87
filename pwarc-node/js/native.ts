// Loads the compiled part of the package, which src/bridge.rs defines.

/** Something that stays open between calls, such as a package or a store. */
export interface Handle {
  close(): void;
}

/** One call. Its methods are described in src/bridge.rs. */
export interface NativeCall {
  append(bytes: Uint8Array): void;
  deliver(name: string, mediaType?: string): void;
  decline(name: string): void;
  start(name: string, target: Handle | undefined, notify: (wanted: string | null) => void): void;
  cancel(): void;
  progress(): string | null;
  nextPiece(): string | null;
  takeBytes(): Buffer | null;
  takeHandle(): Handle | null;
}

interface Addon {
  Call: new () => NativeCall;
  checksum(bytes: Uint8Array): number;
}

function load(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  try {
    return require(`./pwarc.${platform}.node`);
  } catch (cause) {
    const advice = "run `npm install && npm run build && npm pack` in the folder pwarc-node on such a machine";
    throw new Error(`this copy of pwarc has no addon that loads on ${platform}; ${advice}`, { cause });
  }
}

export const addon = load();
