import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import {
  generateKey,
  open,
  type PackOptions,
  pack,
  remove,
  type Unpacked,
  unpack,
  type Verification,
  verify,
} from "pwarc";
import {
  copySamples,
  failure,
  flipBit,
  inCheckout,
  prose,
  run,
  serving,
  sessionDigests,
  sha256,
  test,
  variable,
} from "./support.js";

const two = () => [
  { id: "first", data: prose(5000, 1) },
  { id: "second", data: prose(5000, 2) },
];

async function idsIn(path: string, identity?: string): Promise<string[]> {
  const archive = await open(path, { identity });
  await archive.close();
  return archive.entries.map((entry) => entry.id);
}

test("files come back as they were, and Node's own brotli reads the package", async (at) => {
  copySamples(at("sessions"));
  writeFileSync(at("sessions/debug.log"), "noise");
  const packed = await pack([at("sessions")], pathToFileURL(at("a.pwarc")), { exclude: ["*.log"] });
  assert.equal(packed.entries, 5);
  assert.equal(packed.packageSize, statSync(at("a.pwarc")).size);
  assert.deepEqual(packed.skipped, [{ path: at("sessions/debug.log"), reason: "excluded" }]);
  assert((await idsIn(at("a.pwarc"))).includes("019e8224-a460-7767-86ea-bf9796fabb7b"));
  await run(process.execPath, [inCheckout("peers/pwarc-node.mjs"), "verify", at("a.pwarc")], at("."));

  const unpacked = await unpack(at("a.pwarc"), at("out"));
  assert.deepEqual(sessionDigests(at("out")), sessionDigests(at("sessions")));
  assert(unpacked.every((file) => file.written && statSync(file.path).mtimeMs === 1e12));
});

test("buffers are packed with every codec and preset", async (at) => {
  const data = prose(700_000);
  const inputs = [
    { id: "text", data, path: "/notes/text.md", mtimeMs: 1234.5 },
    { id: "empty", data: new Uint8Array() },
    { id: "text", data: data.subarray(10, 20) },
  ];
  const cases: [PackOptions, string, number][] = [
    [{}, "brotli", 1],
    [{ codec: "zstd", level: -1 }, "zstd", 1],
    [{ codec: "deflate" }, "deflate", 1],
    [{ codec: "stored", threads: 1 }, "stored", 1],
    [{ preset: "dense" }, "jsonl", 2],
    [{ preset: "best" }, "jsonl", 2],
  ];
  for (const [options, codec, version] of cases) {
    await pack(inputs, at("a.pwarc"), { ...options, force: true });
    const archive = await open(at("a.pwarc"));
    const [entry] = archive.entries;
    assert.equal(archive.version, version);
    assert(entry?.codec?.startsWith(codec), `${entry?.codec} is not ${codec}`);
    assert.deepEqual([entry?.path, entry?.mtimeMs, entry?.sha256], ["/notes/text.md", 1234.5, sha256(data)]);
    assert(data.equals(await archive.read("text")));
    assert(data.equals(await buffer(archive.stream("text"))));
    assert.equal((await archive.read("empty")).length, 0);
    assert.equal((await buffer(archive.stream("empty"))).length, 0);
    assert.deepEqual(await archive.read("text~2"), data.subarray(10, 20));
    await archive.close();
  }
  const sizeAt = async (level: number) => (await pack(inputs, at("b"), { level, dryRun: true })).packageSize;
  assert((await sizeAt(0)) > (await sizeAt(5)));
  assert(!existsSync(at("b")));
});

test("nothing is replaced unless that is asked for", async (at) => {
  writeFileSync(at("a.pwarc"), "precious");
  await failure(pack(two(), at("a.pwarc")), "PWARC_EXISTS");
  assert.equal(readFileSync(at("a.pwarc"), "utf8"), "precious");
  await pack(two(), at("a.pwarc"), { force: true });

  mkdirSync(at("out"));
  writeFileSync(at("out/first"), "precious");
  const error = await failure(unpack(at("a.pwarc"), at("out")), "PWARC_EXISTS");
  const outcomes = (error.report as Unpacked[]).map((file) => [file.id, file.written]);
  assert.deepEqual(Object.fromEntries(outcomes), { first: false, second: true });
  assert.equal(readFileSync(at("out/first"), "utf8"), "precious");
  await unpack(at("a.pwarc"), at("one"), { ids: ["second"] });
  assert.deepEqual(readdirSync(at("one")), ["second"]);
});

test("removing takes whole ids, all of them or none", async (at) => {
  await pack(two(), at("a.pwarc"));
  await failure(remove(at("a.pwarc"), ["first", "seco"]), "PWARC_NOT_FOUND");
  const expected = { removed: ["first"], entries: 1 };
  assert.deepEqual(await remove(at("a.pwarc"), ["first"], { dryRun: true }), expected);
  assert.deepEqual(await idsIn(at("a.pwarc")), ["first", "second"]);
  assert.deepEqual(await remove(at("a.pwarc"), ["first", "first"]), expected);
  assert.deepEqual(await idsIn(at("a.pwarc")), ["second"]);
});

test("parity is renewed by a removal, and damage is not carried into the new file", async (at) => {
  await pack(two(), at("a.pwarc"));
  await run(variable("PWARC_BIN"), ["protect", "a.pwarc"], at("."));
  await remove(at("a.pwarc"), ["first"]);
  assert.deepEqual((await verify(at("a.pwarc"))).warnings, []);
  assert(existsSync(at("a.pwarc.parity")));
  flipBit(at("a.pwarc"), 100);
  await failure(remove(at("a.pwarc"), ["second"]), "PWARC_REPAIR_DUE");
});

test("damage is an error wherever it is met, and spares the other entries", async (at) => {
  await pack(two(), at("a.pwarc"), { codec: "stored" });
  flipBit(at("a.pwarc"), 100);
  const error = await failure(verify(at("a.pwarc")), "PWARC_DAMAGED", /a\.pwarc: entry "first"/);
  const report = error.report as Verification;
  assert.deepEqual([report.ok, report.entries, report.problems.length], [false, 2, 1]);
  const archive = await open(at("a.pwarc"));
  await failure(archive.read("first"), "PWARC_DAMAGED");
  await failure(buffer(archive.stream("first")), "PWARC_DAMAGED");
  assert.deepEqual(await archive.read("second"), prose(5000, 2));
  await failure(archive.read("third"), "PWARC_NOT_FOUND");
  await failure(buffer(archive.stream("third")), "PWARC_NOT_FOUND");
  await archive.close();
});

test("a missing file and another kind of file have codes of their own", async (at) => {
  writeFileSync(at("text"), "This is not an archive of any kind.");
  for (const call of [open, verify]) {
    await failure(call(at("missing")), "ENOENT", /missing/);
    await failure(call(at("text")), "PWARC_NOT_AN_ARCHIVE");
  }
  await failure(pack([at("missing")], at("a.pwarc")), "ENOENT");
});

test("what is encrypted needs its key, and stays encrypted", async (at) => {
  const { publicKey, secretKey } = await generateKey();
  const path = at("a.pwarc.age");
  await failure(pack(two(), path), "PWARC_UNENCRYPTED");
  const leak = await failure(pack(two(), path, { encryptTo: secretKey }), "PWARC_INVALID_ARGUMENT");
  assert.doesNotMatch(leak.message, /AGE-SECRET/);
  await pack(two(), path, { encryptTo: publicKey, codec: "stored" });
  assert(!readFileSync(path).includes("second"));
  await failure(open(path), "PWARC_MISSING_KEY", /identity/);
  await failure(verify(path, { identity: (await generateKey()).secretKey }), "PWARC_WRONG_KEY");

  writeFileSync(at("key"), secretKey);
  await remove(path, ["first"], { identity: [at("key")] });
  await failure(open(path), "PWARC_MISSING_KEY");
  assert.deepEqual(await idsIn(path, secretKey), ["second"]);
  await run(variable("PWARC_BIN"), ["verify", path, "--identity", "key"], at("."));
});

test("ids that differ only in a lone surrogate stay apart", async (at) => {
  const ids = ["cut \ud83d", "cut \ud83e", "cut \ufffd", "\udc00 \u{1f600}"];
  const inputs = ids.map((id, index) => ({ id, data: Buffer.from([index]) }));
  for (const options of [{}, { preset: "dense" } as const]) {
    await pack(inputs, at("a.pwarc"), { ...options, force: true });
    assert.deepEqual(await idsIn(at("a.pwarc")), ids);
    const archive = await open(at("a.pwarc"));
    assert.deepEqual(
      archive.entries.map((entry) => entry.path),
      ids,
    );
    for (const { id, data } of inputs) assert.deepEqual(await archive.read(id), data);
    await archive.close();
    assert.deepEqual((await remove(at("a.pwarc"), ["cut \ud83e"])).removed, ["cut \ud83e"]);
    assert.deepEqual(await idsIn(at("a.pwarc")), ids.toSpliced(1, 1));
  }
});

test("a package on a web server is read in ranges", async (at) => {
  await pack(two(), at("a.pwarc"));
  await serving(at("a.pwarc"), async (url) => {
    const archive = await open(url);
    assert.deepEqual(await archive.read("second"), prose(5000, 2));
    await archive.close();
  });
});
