import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { type Deletion, openStore, type Restoration, type Store } from "pwarc";
import { type At, copySamples, failure, run, sessionDigests, test, variable } from "./support.js";

const NOTES = "019e8224-a460-7767-86ea-bf9796fabb7b";
const WEATHER = "019cadc6-9a80-79f7-9059-5bc8bde5c099";

function sampleStore(at: At): Promise<Store> {
  copySamples(at("sessions"));
  return openStore({ store: at("store"), sessions: at("sessions"), home: at("."), env: {} });
}

test("sessions are archived, and restored as they were", async (at) => {
  const store = await sampleStore(at);
  const before = sessionDigests(at("sessions"));
  assert.equal((await store.archive({ ageDays: 0, dryRun: true })).archived.length, 5);
  assert.deepEqual(sessionDigests(at("sessions")), before);

  const report = await store.archive({ ageDays: 0 });
  assert.deepEqual([report.archived.length, report.removed, report.packages.length], [5, 5, 3]);
  assert.deepEqual(sessionDigests(at("sessions")), {});
  const status = await store.status();
  assert.deepEqual([status.live.count, status.archived.count, status.store], [0, 5, store.root]);
  const command = ["sessions", "--store", "store", "--sessions", "sessions", "list", "--json"];
  assert.deepEqual((await store.list()).sessions, JSON.parse(await run(variable("PWARC_BIN"), command, at("."))));

  const ids = report.archived.map((session) => session.sessionId);
  assert.equal((await store.restore(ids, { dryRun: true })).restored.length, 5);
  assert.deepEqual(sessionDigests(at("sessions")), {});
  const error = await failure(store.restore([...ids, "nothing"]), "PWARC_NOT_FOUND");
  assert.equal((error.report as Restoration).restored.length, 5);
  assert.deepEqual(sessionDigests(at("sessions")), before);
  await store.close();
});

test("archived sessions are listed, searched and read", async (at) => {
  const store = await sampleStore(at);
  const original = readFileSync((await store.list({ project: "notes" })).sessions[0]?.path ?? "");
  await store.archive({ ids: [NOTES], preset: "dense" });
  const count = async (options: Parameters<Store["list"]>[0]) => (await store.list(options)).sessions.length;
  assert.equal(await count({ archived: true }), 1);
  assert.equal(await count({ since: new Date("2026-04-01"), before: "2026-06-01" }), 2);
  assert.equal(await count({ agent: "codex" }), 0);
  assert.equal(await count({ limit: 3 }), 3);
  assert.deepEqual(await store.read(NOTES), original);

  const { matches } = await store.search("backups checking", { archived: true });
  assert.equal(matches[0]?.session.sessionId, NOTES);
  assert.equal((await store.search("backups checking", { exact: true })).total, 0);
  const hit = matches[0]?.hits.find((hit) => hit.role === "user" && hit.kind === "text");
  const { messages, total } = await store.conversation(NOTES, { at: hit?.at, limit: 1 });
  assert(total > 1 && messages.length === 1);
  const text = "What is a good way to check that a backup really works?";
  assert.deepEqual(messages[0]?.blocks, [{ kind: "text", type: "text", text }]);
  assert.equal((await store.conversation(NOTES, { start: 1 })).messages.length, total - 1);
  await failure(store.conversation("019"), "PWARC_AMBIGUOUS");
  await store.close();
});

test("nothing is deleted without a confirmation, and no more than was confirmed", async (at) => {
  const store = await sampleStore(at);
  await store.archive({ ids: [NOTES, WEATHER] });
  const archived = async () => (await store.list({ archived: true })).sessions.map((session) => session.sessionId);
  await failure(store.delete([NOTES]), "PWARC_UNCONFIRMED");
  await failure(store.delete([NOTES], { confirm: async () => false }), "PWARC_UNCONFIRMED");
  await failure(store.delete([NOTES, "nothing"], { confirm: true }), "PWARC_NOT_FOUND");
  assert.equal((await store.delete([NOTES], { dryRun: true, confirm: true })).deleted.length, 1);
  assert.deepEqual(await archived(), [NOTES, WEATHER]);

  const restoreMeanwhile = async (plan: Deletion) => {
    await store.restore(plan.deleted.map((session) => session.sessionId));
    return true;
  };
  await failure(store.delete([WEATHER], { confirm: restoreMeanwhile }), "PWARC_CHANGED");
  assert.equal((await store.delete([NOTES], { confirm: true })).dryRun, false);
  assert.deepEqual(await archived(), []);
  assert.equal((await store.list()).total, 4);
  await store.close();
});

test("lone surrogates survive in a conversation", async (at) => {
  const texts = ["cut \ud83d", "\ude00 whole \u{1f600}", "spelled \\ud83d", "\uffffd800 \ufffd"];
  const timestamp = "2026-01-01T00:00:00.000Z";
  const header = { type: "session", version: 3, id: "cut", timestamp, cwd: "/project" };
  const lines = texts.map((text, index) => {
    const message = { role: "user", content: [{ type: "text", text }] };
    return { type: "message", id: `m${index}`, parentId: index ? `m${index - 1}` : null, timestamp, message };
  });
  mkdirSync(at("sessions"));
  writeFileSync(at("sessions/cut.jsonl"), [header, ...lines].map((line) => `${JSON.stringify(line)}\n`).join(""));
  const store = await openStore({ store: at("store"), sessions: at("sessions"), home: at("."), env: {} });
  assert.equal((await store.archive({ ids: ["cut"] })).removed, 1);
  const { messages } = await store.conversation("cut");
  const found = messages.flatMap((message) => message.blocks).map((block) => block.type === "text" && block.text);
  assert.deepEqual(found, texts);
  await store.close();
});
