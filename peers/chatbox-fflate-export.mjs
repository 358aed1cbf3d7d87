// Writes the entries of a Chatbox backup as the app does: one after the other through fflate's streaming `Zip`, with
// JSON deflated at level 6, images stored, and a SHA-256 digest of each. It is the speed baseline for an export.
//
// It does less than the app: it does not look for references or credentials, and its manifest has only the digests.

import { open } from "node:fs/promises";
import { Zip, ZipDeflate, ZipPassThrough } from "../testing/node_modules/fflate/esm/index.mjs";

/**
 * @param {{ chats: { id: string }[], blobs: Map<string, string> }} data Each blob is a data URL.
 * @param {string} path
 */
export async function exportWithFflate({ chats, blobs }, path) {
  const file = await open(path, "wx");
  /** @type {Uint8Array[]} */
  const pending = [];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    pending.push(chunk);
  });
  /** @type {{ path: string, size: number, sha256: string }[]} */
  const manifest = [];
  /** @type {(entry: ZipDeflate | ZipPassThrough, bytes: Uint8Array<ArrayBuffer>) => Promise<void>} */
  const add = async (entry, bytes) => {
    const sha256 = Buffer.from(await crypto.subtle.digest("SHA-256", bytes)).toString("hex");
    manifest.push({ path: entry.filename, size: bytes.length, sha256 });
    zip.add(entry);
    entry.push(bytes, true);
    await file.writev(pending.splice(0));
  };
  /** @type {(name: string, value: unknown) => Promise<void>} */
  const addJson = (name, value) => add(new ZipDeflate(name, { level: 6 }), Buffer.from(JSON.stringify(value)));

  for (const chat of chats) await addJson(`sessions/${chat.id}/session.json`, chat);
  for (const url of blobs.values()) {
    const bytes = Buffer.from(url.slice(url.indexOf(",") + 1), "base64");
    await add(new ZipPassThrough(`resources/resource-${manifest.length}.png`), bytes);
  }
  await addJson("manifest.json", manifest);
  zip.end();
  await file.writev(pending);
  await file.close();
}
