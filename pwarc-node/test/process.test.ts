// How the package behaves towards the process that it runs in.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import * as pwarc from "pwarc";
import { endlessEntries, failure, inPackage, prose, run, script, test } from "./support.js";

const { open, pack } = pwarc;
const require = createRequire(import.meta.url);

/** The most characters of JSON that `work` parses or writes in one turn of the event loop, and in all. */
async function jsonPerTurn(work: () => Promise<void>): Promise<{ most: number; total: number }> {
  const { parse, stringify } = JSON;
  const counts = { most: 0, total: 0 };
  let inThisTurn = 0;
  const count = (text: string) => {
    inThisTurn += text?.length ?? 0;
    counts.total += text?.length ?? 0;
    counts.most = Math.max(counts.most, inThisTurn);
    return text;
  };
  const turn = () => {
    inThisTurn = 0;
    next = setImmediate(turn);
  };
  let next = setImmediate(turn);
  JSON.parse = (text) => parse(count(text));
  JSON.stringify = (value: unknown) => count(stringify(value));
  try {
    await work();
  } finally {
    clearImmediate(next);
    Object.assign(JSON, { parse, stringify });
  }
  return counts;
}

test("import and require give the same things", async () => {
  const required: typeof pwarc = require("pwarc");
  const { default: whole, ...named } = pwarc as typeof pwarc & { default?: unknown };
  assert.equal(whole, required);
  assert.deepEqual(Object.keys(named).sort(), Object.keys(required).sort());
  assert.equal(required.PwarcError, pwarc.PwarcError);
  assert.match((await required.generateKey()).publicKey, /^age1/);
});

test("long lists, chats and conversations cross in small pieces", async (at) => {
  const data = prose(10);
  const inputs = Array.from({ length: 20_000 }, (_, index) => ({ id: `entry-${index}`, data }));
  const text = String(prose(2000));
  const messages = Array.from({ length: 3000 }, (_, index) => ({ id: `m${index}`, role: "user", content: text }));
  const lines = messages.map((message, index) => {
    return { type: "message", id: message.id, parentId: index ? `m${index - 1}` : null, message };
  });
  const header = { type: "session", version: 3, id: "long", timestamp: "2026-01-01T00:00:00.000Z", cwd: "/p" };
  mkdirSync(at("sessions"));
  writeFileSync(at("sessions/long.jsonl"), [header, ...lines].map((line) => JSON.stringify(line)).join("\n"));

  const { most, total } = await jsonPerTurn(async () => {
    await pack(inputs, at("a.pwarc"), { preset: "dense" });
    const archive = await open(at("a.pwarc"));
    assert(archive.entries.length === 20_000 && archive.entries.every(({ id }, index) => id === `entry-${index}`));
    const huge = { id: "huge", role: "user", content: text.repeat(2000), rows: Array(2000).fill({ text }) };
    const chat = { id: "long", name: "", messages: [huge], threads: [{ messages }] };
    await pwarc.writeBackup({ chats: [chat] }, at("a.zip"));
    const backup = await pwarc.openBackup(at("a.zip"));
    assert.deepEqual(await backup.chat("long"), chat);
    const store = await pwarc.openStore({ store: at("store"), sessions: at("sessions"), home: at("."), env: {} });
    assert.equal((await store.conversation("long")).messages.length, 3000);
    await Promise.all([archive.close(), backup.close(), store.close()]);
  });
  assert(total > 20e6, `only ${total} characters were counted`);
  assert(most < 1e6, `${most} characters in one turn`);
});

test("many buffers, and a large one, are checksummed over several turns", async (at) => {
  const { addon } = require(inPackage("dist/native.js"));
  const { checksum } = addon;
  const many = Array.from({ length: 20_000 }, (_, index) => ({ id: `${index}`, data: Buffer.from("small") }));
  for (const inputs of [many, [{ id: "large", data: Buffer.alloc(200 << 20) }]]) {
    const total = inputs.reduce((sum, { data }) => sum + data.length, 0);
    let checked = 0;
    addon.checksum = (bytes: Uint8Array) => {
      checked += bytes.length;
      return checksum(bytes);
    };
    const packing = pack(inputs, at("a.pwarc"), { signal: AbortSignal.abort() });
    addon.checksum = checksum;
    assert(checked > 0 && checked < total / 2, `${checked} of ${total} bytes at the call`);
    await failure(packing, "ABORT_ERR");
  }
});

test("long calls and paused streams hold up neither reads nor Node's own file calls", async (at) => {
  const data = prose(2 << 20);
  const inputs = [
    { id: "large", data },
    { id: "small", data: data.subarray(0, 100) },
  ];
  await pack(inputs, at("a.pwarc"), { codec: "stored" });
  const archive = await open(at("a.pwarc"));
  const controller = new AbortController();
  const options = { level: 11, threads: 1, signal: controller.signal };
  const entries = endlessEntries();
  const long = Array.from({ length: 8 }, (_, index) => failure(pack(entries, at(`${index}`), options), "ABORT_ERR"));
  const paused = Array.from({ length: 20 }, () => archive.stream("large"));
  await Promise.all(paused.map((stream) => once(stream, "readable")));

  assert((await readFile(at("a.pwarc"))).includes("small"));
  const reads = await Promise.all(Array.from({ length: 500 }, () => archive.read("small")));
  assert(reads.every((bytes) => bytes.equals(data.subarray(0, 100))));
  controller.abort();
  await Promise.all(long);
  for (const stream of paused.reverse()) assert(data.equals(await buffer(stream)));
  await archive.close();
});

test("the loader of blobs may make calls of its own", async (at) => {
  const chats = [{ id: "c", name: "", messages: [], assistantAvatarKey: "key" }];
  await pwarc.writeBackup({}, at("empty.zip"));
  const blobs = async () => `${(await pwarc.verify(at("empty.zip"))).format}`;
  const writes = Array.from({ length: 12 }, (_, index) => pwarc.writeBackup({ chats, blobs }, at(`${index}.zip`)));
  assert((await Promise.all(writes)).every((written) => written.resources === 1));
});

test("closing waits for reads, lets go of the file, and ends the streams", async (at) => {
  const isOpen = () =>
    readdirSync("/proc/self/fd").some((fd) => {
      return existsSync(`/proc/self/fd/${fd}`) && readlinkSync(`/proc/self/fd/${fd}`) === at("a.pwarc");
    });
  const data = prose(4 << 20);
  await pack([{ id: "a", data }], at("a.pwarc"), { codec: "stored" });
  const archive = await open(at("a.pwarc"));
  const stream = archive.stream("a");
  await once(stream, "readable");
  const failed = failure(once(stream, "close"), "PWARC_CLOSED");
  await sleep(100);
  const reading = archive.read("a");
  if (process.platform === "linux") assert(isOpen());
  await archive[Symbol.asyncDispose]();
  if (process.platform === "linux") assert(!isOpen());
  assert(data.equals(await reading));
  await failure(archive.read("a"), "PWARC_CLOSED");
  stream.resume();
  await failed;
  await archive.close();
});

test("the process ends by itself, though handles and a stream are left open", async (at) => {
  const source = `
    import { open, openStore, pack } from "pwarc";
    await pack([{ id: "a", data: Buffer.alloc(4 << 20) }], "a.pwarc", { codec: "stored", onProgress() {} });
    globalThis.kept = [await open("a.pwarc", { onProgress() {} }), await openStore()];
    kept[0].stream("a").once("readable", () => console.log("paused"));`;
  assert.equal(await run(process.execPath, [script(source)], at(".")), "paused\n");
});

test("a panic becomes an error, and later calls work", async () => {
  const { call } = require(inPackage("dist/call.js"));
  const { lanes } = require(inPackage("dist/lanes.js"));
  await failure(call("panic", "this panic is a test", { lane: lanes.read }), "PWARC_INTERNAL", /this panic is a test/);
  assert((await pwarc.generateKey()).publicKey);
});

test("it works in a worker thread, whose end stops its calls", async (at) => {
  const source = `
    import { parentPort, workerData } from "node:worker_threads";
    import { pack } from "pwarc";
    import { endlessEntries } from "./support.js";
    await pack([{ id: "a", data: Buffer.from("from the worker") }], workerData + "/a.pwarc");
    const onProgress = ({ done }) => done > 0 && parentPort.postMessage("working");
    await pack(endlessEntries(), workerData + "/endless/b.pwarc", { level: 11, onProgress });`;
  mkdirSync(at("endless"));
  const worker = new Worker(script(source), { workerData: at(".") });
  await once(worker, "message");
  assert.equal(readdirSync(at("endless")).length, 1);
  await worker.terminate();
  while (readdirSync(at("endless")).length > 0) await sleep(20);
  const archive = await open(at("a.pwarc"));
  assert.equal(String(await archive.read("a")), "from the worker");
  await archive.close();
});
