import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { open, openStore, pack, remove, verify, writeBackup } from "pwarc";
import { failure, prose, test } from "./support.js";

const one = [{ id: "one", data: Buffer.from("1") }];

test("a mistake is named at run time, and by the types", async (at) => {
  const out = at("a.pwarc");
  const store = await openStore({ home: at("."), env: {} });
  const circular: { id: string; self?: unknown } = { id: "c" };
  circular.self = circular;
  const mistakes: [() => Promise<unknown>, RegExp][] = [
    // @ts-expect-error
    [() => pack(one, out, { forse: true }), /options\.forse: unknown field `forse`, expected .*`force`/],
    // @ts-expect-error
    [() => pack(one, out, { force: "yes" }), /options\.force: invalid type: string "yes", expected a boolean$/],
    [() => pack(one, out, { level: Number.NaN }), /options\.level cannot be NaN/],
    [() => pack(one, out, { level: 1.5 }), /options\.level/],
    [() => pack(one, out, { level: 99 }), /99/],
    [() => pack(one, out, { threads: 0 }), /options\.threads/],
    [() => pack(one, out, { encryptTo: [] }), /names no key/],
    // @ts-expect-error
    [() => pack(one, out, { codec: "gzip" }), /gzip/],
    // @ts-expect-error
    [() => pack(one, out, { preset: "fast" }), /options\.preset.*`dense` or `best`/],
    // @ts-expect-error
    [() => pack(one, out, { exclude: () => true }), /options\.exclude cannot be this function/],
    // @ts-expect-error
    [() => pack(one, out, { signal: new AbortController() }), /options\.signal/],
    // @ts-expect-error
    [() => pack(one, out, { onProgress: 1 }), /options\.onProgress/],
    // @ts-expect-error
    [() => pack(one, out, null), /options must be/],
    // @ts-expect-error
    [() => pack("folder", out), /inputs must be an array/],
    // @ts-expect-error
    [() => pack([{ id: "a", data: "text" }], out), /Buffer or a Uint8Array/],
    // @ts-expect-error
    [() => pack([{ id: "a", data: Buffer.alloc(1), mtime: 1 }], out), /unknown key `mtime`/],
    [() => pack([""], out), /must be a path/],
    [() => open("cut \ud83d"), /archive has a lone surrogate/],
    [() => open(new URL("file:///a%2Fb")), /archive names no file/],
    [() => pack([], out), /no regular file/],
    // @ts-expect-error
    [() => open(5), /archive must be a path/],
    // @ts-expect-error
    [() => verify(out, { deep: true }), /options\.deep: unknown field/],
    // @ts-expect-error
    [() => remove(out, "id"), /ids: invalid type/],
    [() => store.archive({ ageDays: Number.NaN }), /options\.ageDays cannot be NaN/],
    [() => store.archive({ ageDays: -1 }), /-1/],
    [() => store.archive({ ids: [] }), /must not be empty/],
    // @ts-expect-error
    [() => store.archive({ dryRun: "no" }), /options\.dryRun/],
    // @ts-expect-error
    [() => store.delete(["id"], { confirm: "yes" }), /options\.confirm/],
    [() => store.list({ agent: "nobody" }), /options\.agent: unknown agent "nobody"/],
    [() => store.list({ since: new Date("never") }), /options\.since cannot be Invalid Date/],
    [() => store.search("word", { limit: -1 }), /options\.limit/],
    [() => store.search("(", { regex: true }), /\(/],
    // @ts-expect-error
    [() => writeBackup({ sessions: [] }, out), /unknown key `sessions`/],
    [() => writeBackup({ chats: [{ id: "a" }, { id: "a" }] }, out), /given twice/],
    [() => writeBackup({ chats: [circular] }, out), /cannot be written as JSON/],
  ];
  for (const [call, message] of mistakes) await failure(call(), "PWARC_INVALID_ARGUMENT", message);
  assert(!readdirSync(at(".")).some((name) => name.includes("pwarc")));
});

test("a buffer that is changed or transferred during a call never reaches the archive", async (at) => {
  const spoilers = [
    (data: Uint8Array<ArrayBuffer>) => data.fill(0, -1),
    (data: Uint8Array<ArrayBuffer>) => structuredClone(data.buffer, { transfer: [data.buffer] }),
  ];
  const chat = { id: "c", name: "", messages: [], assistantAvatarKey: "key" };
  for (const spoil of spoilers) {
    const data = new Uint8Array(prose(1_000_000));
    const packing = pack([{ id: "a", data }], at("a.pwarc"));
    const writing = writeBackup({ chats: [chat], blobs: { key: { mimeType: "image/png", data } } }, at("a.zip"));
    spoil(data);
    await Promise.all([failure(packing, "PWARC_CHANGED"), failure(writing, "PWARC_CHANGED")]);
    assert.deepEqual(readdirSync(at(".")), []);
  }
  const gone = new Uint8Array(10);
  structuredClone(gone.buffer, { transfer: [gone.buffer] });
  await failure(pack([{ id: "a", data: gone }], at("a.pwarc")), "PWARC_INVALID_ARGUMENT", /transferred/);
});

test("shared memory is packed, and options and relative paths count as they were at the call", async (at) => {
  const data = new Uint8Array(new SharedArrayBuffer(4)).fill(7);
  const options = { dryRun: false };
  const before = process.cwd();
  process.chdir(at("."));
  const packing = pack([{ id: "a", data }], "a.pwarc", options);
  process.chdir(before);
  options.dryRun = true;
  await packing;
  const spoiled = pack([{ id: "a", data }], at("b.pwarc"));
  data.fill(0);
  await failure(spoiled, "PWARC_CHANGED");
  const archive = await open(at("a.pwarc"));
  assert.deepEqual([...(await archive.read("a"))], [7, 7, 7, 7]);
  await archive.close();
});
