// A Chatbox export. A JSON file stands in for the app's storage: `kv` has its values and chats by key, `meta` its list
// of chats, and `blobs` its images and attachments.
//
// Usage: node chatbox-export.mjs STORAGE.json BACKUP.zip

import { readFile } from "node:fs/promises";
import { writeBackup } from "pwarc";

const [storageFile = "storage.json", output = "chatbox-backup.zip"] = process.argv.slice(2);
/** @type {{ kv: Record<string, { id: string }>, meta: { id: string }[], blobs: Record<string, string> }} */
const storage = JSON.parse(await readFile(storageFile, "utf8"));

const entries = Object.entries(storage.kv);
const data = {
  chats: entries.filter(([key]) => key.startsWith("session:")).map(([, chat]) => chat),
  values: Object.fromEntries(entries.filter(([key]) => !key.startsWith("session:"))),
  records: storage.meta,
  // Only the blobs that something refers to are asked for, a few at a time.
  blobs: async (/** @type {string} */ key) => storage.blobs[key],
};
const written = await writeBackup(data, output, {
  items: ["conversations", "copilot", "setting", "key"],
  onProgress: ({ stage, done }) => console.error(`${stage}: ${done} bytes`),
});
console.log(`wrote ${written.chats} chats and ${written.resources} resources`);
for (const warning of written.warnings) console.log(`warning: ${warning}`);
