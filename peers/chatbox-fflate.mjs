// Reads Chatbox backups as the app's released importer does, with fflate's streaming `Unzip` in reads of 2 MiB, and
// checks each against its manifest.
//
// Usage: node chatbox-fflate.mjs FILE...

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { Unzip, UnzipInflate } from "../testing/node_modules/fflate/esm/index.mjs";

const READ = 2 << 20;

/** @typedef {{ path: string, size: number, checksum: { value: string } }} Descriptor */
/** @typedef {{ data: Record<string, Descriptor>, sessions: Descriptor[], resources: Descriptor[] }} Manifest */

/** @param {Uint8Array} zip */
function entriesOf(zip) {
  /** @type {Map<string, Buffer | undefined>} */
  const entries = new Map();
  const unzip = new Unzip((entry) => {
    assert(!entries.has(entry.name), `${entry.name} comes twice`);
    entries.set(entry.name, undefined);
    /** @type {Uint8Array[]} */
    const pieces = [];
    entry.ondata = (error, piece, isLast) => {
      assert.ifError(error);
      pieces.push(piece);
      if (isLast) entries.set(entry.name, Buffer.concat(pieces));
    };
    entry.start();
  });
  unzip.register(UnzipInflate);
  for (let at = 0; at < zip.length; at += READ) {
    unzip.push(zip.subarray(at, at + READ), at + READ >= zip.length);
  }
  return entries;
}

for (const file of process.argv.slice(2)) {
  const entries = entriesOf(new Uint8Array(readFileSync(file)));
  /** @type {Manifest} */
  const manifest = JSON.parse(String(entries.get("manifest.json")));
  const listed = [...Object.values(manifest.data), ...manifest.sessions, ...manifest.resources];
  assert.equal(entries.size, listed.length + 1, `${file}: the manifest lists other entries`);
  for (const { path, size, checksum } of listed) {
    const content = entries.get(path);
    assert(content?.length === size, `${file}: ${path} is missing or has another size`);
    assert.equal(createHash("sha256").update(content).digest("hex"), checksum.value, `${file}: ${path}`);
  }
  console.log(`${file}: ${entries.size} entries`);
}
