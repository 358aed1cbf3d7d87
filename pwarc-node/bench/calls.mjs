// Times every call once.
//
// Usage: node --expose-gc calls.mjs SESSIONS BACKUP.zip ENTRIES OUTPUT_DIR
// SESSIONS are Pi's, and are left as they are. ENTRIES is how many small entries the long list has.

import { cpSync, readFileSync } from "node:fs";
import { finished } from "node:stream/promises";
import * as pwarc from "pwarc";
import { loadChats, measure } from "./measure.mjs";

const [sessions = "", backupFile = "", entryCount = "", out = ""] = process.argv.slice(2);

/** @type {<T>(items: readonly T[], size: (item: T) => number) => T} */
const largest = (items, size) => items.reduce((most, item) => (size(item) > size(most) ? item : most));

async function packages() {
  const file = `${out}/a.pwarc`;
  await measure("pack", () => pwarc.pack([sessions], file));
  await measure("pack, dense", () => pwarc.pack([sessions], `${out}/dense.pwarc`, { preset: "dense" }));
  const { publicKey, secretKey } = await measure("generateKey", () => pwarc.generateKey());
  await measure("pack, encrypted", () => pwarc.pack([sessions], `${file}.age`, { encryptTo: publicKey }));
  await measure("verify", () => pwarc.verify(file));
  await measure("verify, encrypted", () => pwarc.verify(`${file}.age`, { identity: secretKey }));
  const archive = await measure("open", () => pwarc.open(file));
  const entry = largest(archive.entries, ({ size }) => size);
  await measure("read the largest entry", () => archive.read(entry));
  await measure("stream the largest entry", () => finished(archive.stream(entry).resume()));
  await measure("read all entries at once", () => Promise.all(archive.entries.map((entry) => archive.read(entry))));
  await archive.close();
  const buffers = archive.entries.map(({ id, path }) => ({ id, data: readFileSync(path) }));
  await measure("pack from buffers", () => pwarc.pack(buffers, `${out}/buffers.pwarc`));
  const joined = [{ id: "all", data: Buffer.concat(buffers.map(({ data }) => data)) }];
  await measure("pack one buffer of it all", () => pwarc.pack(joined, `${out}/joined.pwarc`));
  await measure("unpack", () => pwarc.unpack(file, `${out}/unpacked`));
  await measure("remove", () => pwarc.remove(file, [entry.id]));
}

async function longList() {
  const inputs = Array.from({ length: Number(entryCount) }, (_, index) => {
    return { id: `entry-${index}`, data: Buffer.from(`the content of entry ${index}`) };
  });
  await measure("pack many small buffers", () => pwarc.pack(inputs, `${out}/many.pwarc`));
  const archive = await measure("open many entries", () => pwarc.open(`${out}/many.pwarc`));
  await measure("read one of many entries", () => archive.read("entry-0"));
  await measure("close many entries", () => archive.close());
}

async function store() {
  cpSync(sessions, `${out}/sessions`, { recursive: true, preserveTimestamps: true });
  const places = { store: `${out}/store`, sessions: `${out}/sessions`, home: out, env: {} };
  const store = await measure("openStore", () => pwarc.openStore(places));
  await measure("store.list, first time", () => store.list());
  const listing = await measure("store.list", () => store.list());
  await measure("store.status", () => store.status());
  const ids = listing.sessions.map((session) => session.sessionId);
  await measure("store.archive, all", () => store.archive({ ids }));
  await measure("store.search", () => store.search("error"));
  const { sessionId } = largest(listing.sessions, ({ sizeBytes }) => sizeBytes);
  await measure("store.conversation, the largest", () => store.conversation(sessionId));
  await measure("store.read, the largest", () => store.read(sessionId));
  await measure("store.delete, one", () => store.delete([sessionId], { confirm: true }));
  await measure("store.restore, the others", () => store.restore(ids.filter((id) => id !== sessionId)));
  await measure("store.close", () => store.close());
}

async function chatbox() {
  await measure("verify a Chatbox backup", () => pwarc.verify(backupFile));
  const backup = await measure("openBackup", () => pwarc.openBackup(backupFile));
  await measure("backup.chat, the largest", () => backup.chat(largest(backup.chats, ({ size }) => size).id));
  const [key = ""] = largest(backup.resources, ({ size }) => size).keys;
  await measure("backup.resource, the largest", () => backup.resource(key));
  await measure("backup.close", () => backup.close());
  await measure("convertBackup", () => pwarc.convertBackup(backupFile, `${out}/converted.zip`));
  await measure("mergeBackups", () => pwarc.mergeBackups([backupFile, `${out}/converted.zip`], `${out}/merged.zip`));
  const data = await loadChats(backupFile);
  await measure("writeBackup", () => pwarc.writeBackup(data, `${out}/written.zip`));

  // A chat has room for only a part of the largest input.
  const messages = data.chats.flatMap((chat) => chat.messages).filter((_, index) => index % 5 === 0);
  const long = { chats: [{ id: "long", name: "", messages }], values: { myCopilots: [{ id: "a", name: "A" }] } };
  await measure("writeBackup, one long chat", () => pwarc.writeBackup(long, `${out}/long.zip`));
  const written = await pwarc.openBackup(`${out}/long.zip`);
  await measure("backup.chat, the long one", () => written.chat("long"));
  await measure("backup.value", () => written.value("myCopilots"));
  await written.close();
}

for (const part of [packages, longList, store, chatbox]) await part();
