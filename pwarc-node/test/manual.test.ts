// The README and the examples, as they are in the tarball.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { openBackup } from "pwarc";
import { chatboxFixture, copySamples, inPackage, run, script, sessionDigests, test } from "./support.js";

const readme = readFileSync(inPackage("README.md"), "utf8");

test("the examples of the README run", async (at) => {
  const examples = [...readme.matchAll(/^```js\n(.*?)^```/gms)].map((match) => match[1] ?? "");
  const expected = [/^hello$/m, /backup really works/, /name: .Trip.*image\/gif/s];
  assert.equal(examples.length, expected.length);
  for (const [index, output] of expected.entries()) {
    mkdirSync(at(`${index}`));
    copySamples(at(`${index}/sessions`));
    copySamples(at(`${index}/.pi/agent/sessions`));
    assert.match(await run(process.execPath, [script(examples[index] ?? "")], at(`${index}`)), output);
  }
});

test("the README names every error code", async () => {
  const types = readFileSync(inPackage("dist/generated.d.ts"), "utf8");
  const codes: string[] = /type ErrorCode = (.*);/.exec(types)?.[1]?.match(/[A-Z_]+/g) ?? [];
  assert(codes.includes("PWARC_DAMAGED"));
  const unnamed = codes.filter((code) => !readme.includes(`\`${code}\``));
  assert.deepEqual(unnamed, []);
});

test("the archive pass moves what is due, and leaves the open session", async (at) => {
  copySamples(at("sessions"));
  const openId = "019e8224-a460-7767-86ea-bf9796fabb7b";
  const args = [inPackage("examples/archive-pass.mjs"), "store", "sessions", openId];
  assert.equal(await run(process.execPath, args, at(".")), "archived 4 sessions in 2 packages\n");
  const left = Object.keys(sessionDigests(at("sessions")));
  assert(left.length === 1 && left[0]?.includes(openId));
  assert.equal(await run(process.execPath, args, at(".")), "nothing is due\n");
});

test("the export holds what Chatbox's own export of the same data holds", async (at) => {
  const args = [inPackage("examples/chatbox-export.mjs"), chatboxFixture("full.store.json"), "ours.zip"];
  assert.match(await run(process.execPath, args, at(".")), /^wrote 4 chats/);
  const contents = async (path: string) => {
    const backup = await openBackup(path);
    const chats = await Promise.all(backup.chats.map((chat) => backup.chat(chat.id)));
    // A chat without a list record gets the time of the export.
    const records = backup.chats.filter((chat) => chat.id !== "s-orphan").map((chat) => chat.record);
    const keys = backup.resources.flatMap((resource) => resource.keys);
    const blobs = await Promise.all(keys.map(async (key) => [key, await backup.resource(key)]));
    const copilots = await backup.value("myCopilots");
    await backup.close();
    return { chats, records, blobs, copilots };
  };
  assert.deepEqual(await contents(at("ours.zip")), await contents(chatboxFixture("full.zip")));
});
