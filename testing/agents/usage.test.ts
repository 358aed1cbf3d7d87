/** The tokens that pwarc counts, against those of ccusage, which reads only live files. */

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { User } from "./drivers/agent.ts";
import { claude } from "./drivers/claude.ts";
import type { Machine } from "./machine.ts";
import { archiveAll } from "./store.ts";

interface Tokens {
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
}

async function tokensOfCcusage(machine: Machine): Promise<Tokens> {
  const child = machine.spawn("ccusage", ["claude", "daily", "--offline", "--json"]);
  child.stdin.end();
  const [output, complaints] = await Promise.all([text(child.stdout), text(child.stderr)]);
  assert.notEqual(output, "", complaints);
  const { totals } = JSON.parse(output);
  return {
    input: totals.inputTokens,
    output: totals.outputTokens,
    cacheWrite: totals.cacheCreationTokens,
    cacheRead: totals.cacheReadTokens,
  };
}

async function tokensOfPwarc(machine: Machine): Promise<Tokens> {
  return JSON.parse(await machine.pwarc("sessions", "stats", "--agent", "claude", "--json")).total.tokens;
}

test("Claude Code's tokens are those of ccusage, with a subagent and a fork, and also once archived", async (t) => {
  const user = await User.create(t, claude);
  const task = { description: "Scout", prompt: "Look around.", subagent_type: "general-purpose" };
  user.machine.model.callToolNext("Agent", task);
  const id = await user.converse(["apples", "bees"]);
  const fork = await user.converse(["carrots"], { how: "fork", id });
  assert.match(user.sessionFiles().join("\n"), /\/subagents\//);

  const expected = await tokensOfCcusage(user.machine);
  assert.ok(expected.input > 0 && expected.output > 0);
  assert.deepEqual(await tokensOfPwarc(user.machine), expected);
  await archiveAll(user, id, fork);
  assert.deepEqual(await tokensOfPwarc(user.machine), expected);
});
