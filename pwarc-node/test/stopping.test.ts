// Abort signals, progress callbacks and streams.

import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { readdirSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as pwarc from "pwarc";
import {
  chatboxFixture,
  copySamples,
  endlessEntries,
  failure,
  flipBit,
  prose,
  serving,
  sessionDigests,
  test,
} from "./support.js";

const { open, pack } = pwarc;

test("an abort stops the work, and leaves nothing behind", async (at) => {
  const controller = new AbortController();
  const { signal } = controller;
  const onProgress = ({ done }: pwarc.Progress) => done > 0 && controller.abort("enough");
  const error = await failure(pack(endlessEntries(), at("a.pwarc"), { level: 11, signal, onProgress }), "ABORT_ERR");
  assert.deepEqual([error.name, error.cause], ["AbortError", "enough"]);
  assert.deepEqual(readdirSync(at(".")), []);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("an abort reaches calls that wait for a blob or for their turn", async (at) => {
  const controller = new AbortController();
  const { signal } = controller;
  const chat = { id: "c", name: "", messages: [], assistantAvatarKey: "key" };
  const blobs = () => {
    controller.abort();
    return new Promise<string>(() => {});
  };
  await failure(pwarc.writeBackup({ chats: [chat], blobs }, at("a.zip"), { signal }), "ABORT_ERR");

  const long = new AbortController();
  const running: Promise<unknown>[] = [];
  for (const name of ["1", "2", "3", "4"]) {
    await new Promise((onProgress) => {
      running.push(pack(endlessEntries(), at(name), { level: 11, threads: 1, signal: long.signal, onProgress }));
    });
  }
  const waiting = new AbortController();
  const queued = pwarc.verify(chatboxFixture("full.zip"), { signal: waiting.signal });
  const last = pwarc.verify(chatboxFixture("full.zip"));
  waiting.abort();
  await failure(queued, "ABORT_ERR");
  long.abort();
  await Promise.all(running.map((call) => failure(call, "ABORT_ERR")));
  assert((await last).ok);
  assert.deepEqual(readdirSync(at(".")), []);
});

test("with a signal that is aborted already, no call does anything", async (at) => {
  copySamples(at("sessions"));
  await pack([{ id: "a", data: prose(10) }], at("a.pwarc"));
  const archive = await open(at("a.pwarc"));
  const store = await pwarc.openStore({ store: at("store"), sessions: at("sessions"), home: at("."), env: {} });
  const options = { signal: AbortSignal.abort() };
  const calls = [
    () => pack([at("sessions")], at("b.pwarc"), options),
    () => open(at("a.pwarc"), options),
    () => archive.read("a", options),
    () => pwarc.verify(at("a.pwarc"), options),
    () => pwarc.remove(at("a.pwarc"), ["a"], options),
    () => pwarc.unpack(at("a.pwarc"), at("out"), options),
    () => store.archive({ ageDays: 0, ...options }),
    () => store.search("backup", options),
    () => pwarc.writeBackup({}, at("a.zip"), options),
    () => pwarc.convertBackup(chatboxFixture("full.zip"), at("a.zip"), options),
  ];
  for (const call of calls) await failure(call(), "ABORT_ERR");
  await assert.rejects(buffer(archive.stream("a", options)), { name: "AbortError" });
  assert.deepEqual(readdirSync(at(".")).sort(), ["a.pwarc", "sessions"]);
  assert.equal(Object.keys(sessionDigests(at("sessions"))).length, 5);
  await Promise.all([archive.close(), store.close()]);
});

test("calls that share a signal share one listener, and a late abort harms nothing", async (at) => {
  await pack([{ id: "a", data: prose(10) }], at("a.pwarc"));
  const controller = new AbortController();
  const { signal } = controller;
  const archive = await open(at("a.pwarc"), { signal });
  const reads = Array.from({ length: 50 }, () => archive.read("a", { signal }));
  assert.equal(getEventListeners(signal, "abort").length, 1);
  await Promise.all([...reads, failure(archive.read("b", { signal }), "PWARC_NOT_FOUND")]);
  assert.equal(getEventListeners(signal, "abort").length, 0);
  controller.abort();
  assert.deepEqual(await archive.read("a"), prose(10));
  await archive.close();
});

test("an abort at the very end of an open never gives a package that cannot be read", async (at) => {
  const data = prose(10);
  const inputs = Array.from({ length: 5000 }, (_, index) => ({ id: `${index}`, data }));
  await pack(inputs, at("a.pwarc"), { codec: "stored" });
  const controller = new AbortController();
  const { parse } = JSON;
  // The list of entries is parsed only after the work has ended.
  JSON.parse = (text) => {
    controller.abort();
    return parse(text);
  };
  try {
    await failure(open(at("a.pwarc"), { signal: controller.signal }), "ABORT_ERR");
  } finally {
    JSON.parse = parse;
  }
});

test("an abort ends a read that waits for a server", async (at) => {
  await pack([{ id: "a", data: prose(2 << 20) }], at("a.pwarc"), { codec: "stored" });
  await serving(at("a.pwarc"), async (url, stall) => {
    const archive = await open(url);
    const calls = [
      (signal: AbortSignal) => open(url, { signal }),
      (signal: AbortSignal) => archive.read("a", { signal }),
      (signal: AbortSignal) => buffer(archive.stream("a", { signal })),
    ];
    for (const call of calls) {
      const controller = new AbortController();
      stall(() => controller.abort());
      await assert.rejects(call(controller.signal), { name: "AbortError", code: "ABORT_ERR" });
    }
    await archive.close();
  });
});

test("a progress callback may wait for calls of its own", async (at) => {
  await pack([{ id: "a", data: prose(10) }], at("a.pwarc"));
  const onProgress = () => pwarc.verify(at("a.pwarc"));
  const results = await Promise.all(Array.from({ length: 8 }, () => pwarc.verify(at("a.pwarc"), { onProgress })));
  assert(results.every((result) => result.ok));
});

test("progress is throttled, only grows, and ends with the whole", async (at) => {
  const data = prose(1000);
  const inputs = Array.from({ length: 3000 }, (_, index) => ({ id: `${index}`, data }));
  const reports: pwarc.Progress[] = [];
  const start = performance.now();
  await pack(inputs, at("a.pwarc"), { onProgress: (progress) => reports.push(progress) });
  const count = reports.length;
  assert(count <= (performance.now() - start) / 90 + 1, `${count} reports`);
  assert(reports.every((report, index) => report.done >= (reports[index - 1]?.done ?? 0)));
  assert.deepEqual(reports.at(-1), { stage: "packing", done: 3_000_000, total: 3_000_000 });
  await sleep(250);
  assert.equal(reports.length, count);
});

test("a progress callback that throws stops its call, and nothing else", async (at) => {
  const thrown = new Error("the window is gone");
  const throwing = () => {
    throw thrown;
  };
  for (const onProgress of [throwing, () => Promise.reject(thrown)]) {
    await assert.rejects(pack(endlessEntries(), at("a.pwarc"), { level: 11, onProgress }), (error) => error === thrown);
    assert.deepEqual(readdirSync(at(".")), []);
  }
});

test("a stream reads no further than its reader", async (at) => {
  const size = 40 << 20;
  await pack([{ id: "a", data: Buffer.alloc(size, "x") }], at("a.pwarc"), { codec: "stored" });
  const archive = await open(at("a.pwarc"));
  const stream = archive.stream("a");
  await once(stream, "readable");
  await sleep(300);
  assert(stream.readableLength <= 1 << 20, `${stream.readableLength} bytes are buffered`);
  // Only a stream that has not read the end yet can notice this.
  flipBit(at("a.pwarc"), size - 1);
  await failure(buffer(stream), "PWARC_DAMAGED");

  const controller = new AbortController();
  const aborted = archive.stream("a", { signal: controller.signal });
  aborted.once("data", () => controller.abort());
  await assert.rejects(once(aborted, "end"), { name: "AbortError", code: "ABORT_ERR" });
  await archive.close();
});
