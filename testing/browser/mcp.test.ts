/** `pwarc mcp` with the official TypeScript client. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Home, PWARC } from "./viewer.ts";

const MAX_REPLY_BYTES = 24_000;

type Arguments = Record<string, unknown>;

async function connect(t: TestContext, prepare: (home: Home) => void = () => {}) {
  const home = new Home();
  const client = new Client({ name: "pwarc-test", version: "1" });
  t.after(async () => {
    await client.close();
    await home.remove();
  });
  prepare(home);
  await client.connect(new StdioClientTransport({ command: PWARC, args: ["mcp"], env: { HOME: home.path } }));

  const send = async (name: string, args: Arguments) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const [block] = content;
    assert.ok(content.length === 1 && block?.type === "text");
    assert.ok(Buffer.byteLength(block.text) <= MAX_REPLY_BYTES);
    return { text: block.text, isError };
  };
  const call = async (name: string, args: Arguments) => {
    const { text, isError } = await send(name, args);
    assert.ok(!isError, text);
    return JSON.parse(text);
  };
  return { client, send, call };
}

test("there are three tools, and all are read-only", async (t) => {
  const { client } = await connect(t);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ name, annotations }) => [name, annotations?.readOnlyHint]),
    ["search_sessions", "list_sessions", "read_session"].map((name) => [name, true]),
  );
});

test("a search leads to its message in an archived session, which stays archived", async (t) => {
  let file = "";
  const { call } = await connect(t, (home) => {
    file = home.add("tree", "Tree", [
      { role: "user", content: "root" },
      { role: "user", content: "an abandoned zebra" },
      { role: "user", content: "kept", parent: 0 },
      { role: "toolResult", content: "giraffe" },
    ]);
    home.add("hidden", "Hidden", [{ role: "user", content: "zebra" }]);
    home.pwarc("sessions", "hide", "hidden");
    home.pwarc("sessions", "archive", "tree");
  });
  const textsOf = async (args: Arguments) => {
    const { messages } = await call("read_session", { id: "tree", ...args });
    return messages.map(({ text }: { text: string }) => text);
  };
  const found = await call("search_sessions", { query: "zebra" });
  assert.equal(found.total, 1);
  assert.deepEqual(await textsOf({ at: found.sessions[0].hits[0].at }), ["an abandoned zebra", "kept"]);
  assert.deepEqual(await textsOf({}), ["root", "kept"]);
  assert.deepEqual(await textsOf({ start: -1, tools: true }), ["[tool result]\ngiraffe"]);

  assert.equal((await call("search_sessions", { query: "giraffe" })).total, 0);
  const inTool = await call("search_sessions", { query: "giraffe", tools: true });
  assert.deepEqual(await textsOf({ at: inTool.sessions[0].hits[0].at }), ["[tool result]\ngiraffe"]);
  assert.ok(!existsSync(file));
});

test("bounded pages join into the whole conversation and the whole list", async (t) => {
  const texts = ["short", '温"\u0001\n'.repeat(9000), ...Array.from({ length: 600 }, (_, n) => `turn ${n}`)];
  const { call } = await connect(t, (home) => {
    home.add(
      "long",
      "Long",
      texts.map((content) => ({ role: "user", content })),
    );
    for (let n = 0; n < 150; n++) home.add(`id-${n}-`, "温".repeat(999), [{ role: "user", content: "hello" }]);
  });
  const read: string[] = [];
  for (let next: Arguments | null = { id: "long" }; next !== null; ) {
    const page = await call("read_session", next);
    for (const { index, text } of page.messages) read[index] = (read[index] ?? "") + text;
    next = page.next;
  }
  assert.deepEqual(read, texts);

  const ids: string[] = [];
  for (let offset: number | null = 0; offset !== null; ) {
    const page = await call("list_sessions", { project: "/work", offset, limit: 1000 });
    ids.push(...page.sessions.map(({ id }: { id: string }) => id));
    offset = page.nextOffset;
  }
  assert.equal(ids.length, 151);
  assert.equal(new Set(ids).size, 151);
});

test("a wrong call is told its fault, and the server goes on", async (t) => {
  const { client, send, call } = await connect(t);
  for (const [name, args, cause] of [
    ["read_session", { id: "absent" }, /absent/],
    ["read_session", { id: "x".repeat(100_000) }, /xxx/],
    ["read_session", {}, /missing field `id`/],
    ["read_session", { id: "019e8224", at: 3 }, /no message/],
    ["search_sessions", {}, /query must/],
    ["list_sessions", { since: "yesterday" }, /not a date/],
    ["list_sessions", { projects: "a" }, /unknown field `projects`/],
  ] as const) {
    const { text, isError } = await send(name, args);
    assert.ok(isError);
    assert.match(text, cause);
  }
  await assert.rejects(client.callTool({ name: "delete_session", arguments: {} }), /no such tool/);
  assert.equal((await call("list_sessions", {})).total, 5);
});
