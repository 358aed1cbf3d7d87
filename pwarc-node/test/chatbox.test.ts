import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { type Chat, convertBackup, generateKey, mergeBackups, openBackup, verify, writeBackup } from "pwarc";
import { chatboxFixture, failure, inCheckout, prose, run, test } from "./support.js";

function chatOf(id: string, ...parts: object[]): Chat {
  const messages = parts.map((part, index) => ({ id: `m${index}`, role: "user", contentParts: [part] }));
  return { id, name: `Chat ${id}`, messages };
}

const text = (text: string) => ({ type: "text", text });
const image = (storageKey: string) => ({ type: "image", storageKey });

async function chatsIn(path: string, identity?: string): Promise<Chat[]> {
  const backup = await openBackup(path, { identity });
  const chats = await Promise.all(backup.chats.map((chat) => backup.chat(chat.id)));
  await backup.close();
  return chats;
}

test("a backup that Chatbox wrote is verified, listed and read", async () => {
  const { format, ok } = await verify(chatboxFixture("full.zip"));
  assert.deepEqual([format, ok], ["chatbox-backup", true]);
  const backup = await openBackup(chatboxFixture("full.zip"));
  const garden = backup.chats.find((chat) => chat.id === "s-garden");
  assert.deepEqual([garden?.name, garden?.record.sortOrder], ["Garden 花园", 1750000001000]);
  assert.equal((await backup.chat("s-garden")).name, "Garden 花园");
  const listed = backup.resources.find((resource) => resource.keys.includes("picture:shared"));
  const { mimeType, data } = await backup.resource("picture:shared");
  assert.deepEqual([mimeType, data.length], [listed?.mimeType, listed?.size]);
  assert(Array.isArray(await backup.value("myCopilots")));
  await failure(backup.chat("nothing"), "PWARC_NOT_FOUND");
  await failure(backup.resource("nothing"), "PWARC_NOT_FOUND");
  await backup.close();
  await failure(openBackup(chatboxFixture("bad/truncated.zip")), "PWARC_DAMAGED");
});

test("chats and blobs in each form are written so that Chatbox's reader takes them", async (at) => {
  const chat = chatOf("a", image("url"), image("bytes"), image("text"), image("gone"));
  const long = "é\u{1f600}".repeat(200_000);
  const blobs = {
    url: "data:image/gif;base64,R0lGODlh",
    bytes: { mimeType: "image/png", data: prose(600_000) },
    text: long,
    unused: "nothing refers to this",
  };
  const map = new Map(Object.entries(blobs));
  for (const form of [blobs, map, async (key: string) => map.get(key)]) {
    const records = [{ id: "a", sortOrder: 7, createdAt: 8 }];
    const written = await writeBackup({ chats: [chat], records, blobs: form }, at("a.zip"), { force: true });
    assert.deepEqual([written.chats, written.resources, written.warnings.length], [1, 3, 1]);
    assert.match(written.warnings[0] ?? "", /gone/);
    await run(process.execPath, [inCheckout("peers/chatbox-fflate.mjs"), "a.zip"], at("."));
    const backup = await openBackup(at("a.zip"));
    assert.equal(backup.chats[0]?.record.sortOrder, 7);
    assert.deepEqual(await backup.chat("a"), chat);
    assert.deepEqual(await backup.resource("url"), { mimeType: "image/gif", data: Buffer.from("GIF89a") });
    assert.deepEqual(await backup.resource("bytes"), blobs.bytes);
    assert.deepEqual(await backup.resource("text"), { mimeType: null, data: Buffer.from(long) });
    await backup.close();
  }
  await failure(writeBackup({}, at("a.zip")), "PWARC_EXISTS");
});

test("a chat comes back as JSON.stringify would write it, however large and odd", async (at) => {
  const large = '\ud83d"\\é\u{1f600}\n'.repeat(100_000);
  const thread = chatOf("thread", text(large), text("cut \ud83d"));
  const chat = {
    ...chatOf("id \ud83d", text("\udc00")),
    threads: [thread, chatOf("empty")],
    messageForksHash: { m0: { position: 0, lists: [thread] } },
    odd: { when: new Date(0), nothing: undefined, list: [undefined, large, Number.NaN, []], "\ud800": {} },
    ["__proto__"]: { large },
  };
  await writeBackup({ chats: [chat] }, at("a.zip"));
  const [read] = await chatsIn(at("a.zip"));
  assert(JSON.stringify(read) === JSON.stringify(chat));
  assert.equal(Object.getPrototypeOf(read), Object.prototype);
});

test("settings and keys are written only on request", async (at) => {
  const settings = { theme: 2, providers: { openai: { apiKey: "sk-invented-0123456789abcdef" } } };
  const settingsWith = async (items?: ("setting" | "key")[]) => {
    await writeBackup({ values: { settings } }, at("a.zip"), { items, force: true });
    const backup = await openBackup(at("a.zip"));
    return backup.value("settings").finally(() => backup.close());
  };
  await failure(settingsWith(), "PWARC_NOT_FOUND");
  assert.deepEqual(await settingsWith(["setting"]), { theme: 2, providers: { openai: {} } });
  assert.deepEqual(await settingsWith(["setting", "key"]), settings);
});

test("a broken chat, a broken blob or a failing loader leaves no backup", async (at) => {
  const chats = [chatOf("a", image("key")), { id: "broken" }];
  await failure(writeBackup({ chats }, at("a.zip")), "PWARC_DAMAGED", /broken/);
  const sound = chats.slice(0, 1);
  await failure(writeBackup({ chats: sound, blobs: { key: "data:a/b;base64,*" } }, at("a.zip")), "PWARC_DAMAGED");
  const thrown = new Error("the database is closed");
  const writing = writeBackup({ chats: sound, blobs: () => Promise.reject(thrown) }, at("a.zip"));
  await assert.rejects(writing, (error) => error === thrown);
  assert.deepEqual(readdirSync(at(".")), []);
  assert.equal((await writeBackup({ chats }, at("a.zip"), { skipBroken: true })).chats, 1);
});

test("a legacy backup is converted only with its images, or without them on request", async (at) => {
  const legacy = chatboxFixture("legacy/v15-keys-records.json");
  await failure(convertBackup(legacy, at("a.zip")), "PWARC_IMAGES_LEFT_BEHIND", /blobsFolder/);
  assert(!existsSync(at("a.zip")));
  assert.equal((await convertBackup(legacy, at("a.zip"), { withoutImages: true })).resources, 0);
  mkdirSync(at("blobs"));
  writeFileSync(at("blobs/picturen-1"), "data:image/gif;base64,R0lGODlh");
  const written = await convertBackup(legacy, at("b.zip"), { blobsFolder: at("blobs"), ids: ["n-1"] });
  assert.deepEqual([written.chats, written.resources, written.items], [1, 1, ["conversations"]]);
});

test("a merge loses no message, and stays encrypted", async (at) => {
  const { publicKey, secretKey } = await generateKey();
  await writeBackup({ chats: [chatOf("a", text("hi"), text("left"))] }, at("a.zip"), { encryptTo: publicKey });
  await writeBackup({ chats: [chatOf("a", text("hi"), text("right")), chatOf("b")] }, at("b.zip"));
  const written = await mergeBackups([at("a.zip"), at("b.zip")], at("b.zip"), { identity: secretKey, force: true });
  assert.deepEqual([written.chats, written.diverged], [3, 1]);
  await failure(openBackup(at("b.zip")), "PWARC_MISSING_KEY");
  const merged = JSON.stringify(await chatsIn(at("b.zip"), secretKey));
  assert(merged.includes('"left"') && merged.includes('"right"'));
});
