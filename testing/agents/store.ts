/** Steps and checks that several tests of the store share. */

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { OpenSession, User } from "./drivers/agent.ts";
import { question } from "./model.ts";

/** The parts of `sessions show --json` that the tests look at. */
interface Shown {
  session: { title: string };
  messages: { role: string; blocks: { text?: string }[] }[];
}

/** Each file's hash, by its path. */
export function contentsOf(files: string[]): Record<string, string> {
  const hash = (file: string) => createHash("sha256").update(readFileSync(file)).digest("hex");
  return Object.fromEntries(files.map((file) => [file, hash(file)]));
}

/** Archives `ids`, which are all of the user's sessions, and checks that no file of theirs is left. */
export async function archiveAll(user: User, ...ids: string[]): Promise<void> {
  await user.machine.pwarc("sessions", "archive", ...ids);
  assert.deepEqual(user.sessionFiles(), []);
}

/** Checks that a new session cannot be archived while it is open, and has all its turns once it has been. */
export async function assertStaysWhileOpen(user: User, session: OpenSession): Promise<void> {
  await user.ask(session, "apples");
  const id = await session.id();
  const files = user.sessionFiles();

  const { status, stderr } = await user.machine.tryPwarc("sessions", "archive", id);
  assert.deepEqual(user.sessionFiles(), files);
  assert.equal(status, 1, stderr);
  await user.ask(session, "bees");
  await session.close();

  await archiveAll(user, id);
  await user.machine.pwarc("sessions", "restore", id);
  await user.assertResumes({ how: "resume", id }, ["apples", "bees"]);
}

/** The title of a session, and the texts that `show` gives as the user's. */
export async function readAsTyped(user: User, id: string): Promise<{ title: unknown; texts: unknown[] }> {
  const shown: Shown = JSON.parse(await user.machine.pwarc("sessions", "show", id, "--json"));
  const prompts = shown.messages.filter(({ role }) => role === "user");
  const texts = prompts.flatMap(({ blocks }) => blocks.map(({ text }) => text));
  return { title: shown.session.title, texts };
}

/** Checks that `show` gives the user exactly the questions about `topics`, and the first one as the title. */
export async function assertReadsAsTyped(user: User, id: string, topics: string[]): Promise<void> {
  const texts = topics.map(question);
  assert.deepEqual(await readAsTyped(user, id), { title: texts[0], texts });
}
