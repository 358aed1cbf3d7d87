/** The store and the habits that only some agents have. */

import assert from "node:assert/strict";
import { existsSync, rmSync, utimesSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, test } from "node:test";
import { User } from "./drivers/agent.ts";
import { claude } from "./drivers/claude.ts";
import { codex } from "./drivers/codex.ts";
import { pi } from "./drivers/pi.ts";
import { ROOT, until } from "./machine.ts";
import { question } from "./model.ts";
import { archiveAll, assertReadsAsTyped, assertStaysWhileOpen, contentsOf, readAsTyped } from "./store.ts";

/** Makes files look 90 days old, three times the age at which Claude Code deletes them. */
function makeOld(files: string[]): void {
  const longAgo = new Date(Date.now() - 90 * 24 * 60 * 60 * 1000);
  for (const file of files) utimesSync(file, longAgo, longAgo);
}

describe("claude", () => {
  test("its cleanup leaves a restored session and its tool results alone", async (t) => {
    const user = await User.create(t, claude);
    user.machine.model.callToolNext("Bash", { command: "seq 40000" });
    const id = await user.converse(["apples"]);
    const files = user.sessionFiles();
    const original = contentsOf(files);
    assert.match(files.join("\n"), /\/tool-results\//);
    makeOld(files);
    await archiveAll(user, id);

    // This session is left to the cleanup, which shows that the cleanup ran.
    await user.converse(["decoys"]);
    const decoys = user.sessionFiles();
    makeOld(decoys);
    await user.machine.pwarc("sessions", "restore", id);

    // Claude Code cleans up some seconds after it starts, unless this file says that it has done so lately.
    const stamp = join(user.machine.home, ".claude/.last-cleanup");
    rmSync(stamp, { force: true });
    const cleaner = await user.open();
    await user.ask(cleaner, "cleaning");
    await until(
      () => existsSync(stamp) && !decoys.some(existsSync),
      () => "Claude Code's cleanup",
    );
    await cleaner.close();

    assert.deepEqual(contentsOf(files.filter(existsSync)), original);
    await user.assertResumes({ how: "resume", id }, ["apples"]);
  });

  test("it finds a session of a project whose folder name it shortens and hashes", async (t) => {
    const project = `home/${"long ".repeat(25)}way/café 🌿/${"deep_".repeat(20)}app`;
    const desk = await User.create(t, claude, project);
    const laptop = await User.create(t, claude, project);
    const id = await desk.converse(["apples"]);
    await archiveAll(desk, id);
    await desk.machine.moveStoreTo(laptop.machine);

    await laptop.machine.pwarc("sessions", "restore", id);
    await laptop.assertResumes({ how: "continue", id }, ["apples"]);

    // Claude Code also searches folders with a wrong hash, but a new session shows which name is the right one.
    await laptop.converse(["bees"]);
    const projects = join(laptop.machine.home, claude.sessionsFolder);
    const folders = new Set(laptop.sessionFiles().map((file) => relative(projects, file).split("/")[0]));
    assert.equal(folders.size, 1, [...folders].join("\n"));
  });

  test("what an editor adds to a prompt is neither the user's text nor the title", async (t) => {
    const user = await User.create(t, claude);
    const session = await claude.open(user.machine, { how: "new" });
    await session.say(question("apples"), "<ide_opened_file>The user opened the file notes.txt.</ide_opened_file>");
    await session.close();

    await assertReadsAsTyped(user, await session.id(), ["apples"]);
  });
});

describe("codex", () => {
  test("a thread returns to the folder of its local day", async (t) => {
    const desk = await User.create(t, codex);
    const laptop = await User.create(t, codex);
    // At any hour, one of these two zones has another date than UTC.
    desk.machine.env.TZ = new Date().getUTCHours() < 11 ? "WEST+12" : "EAST-14";
    const id = await desk.converse(["apples"]);
    const names = (user: User) => user.sessionFiles().map((file) => relative(user.machine.home, file));
    const original = names(desk);
    await archiveAll(desk, id);
    await desk.machine.moveStoreTo(laptop.machine);

    await laptop.machine.pwarc("sessions", "restore", id);
    assert.deepEqual(names(laptop), original);
  });

  test("a fork of an edited thread, restored alone under another home, resumes", async (t) => {
    const desk = await User.create(t, codex);
    const laptop = await User.create(t, codex);
    const thread = await desk.open();
    await desk.ask(thread, "apples", "typos");
    await thread.undoLastTurn();
    await desk.ask(thread, "bees");
    await thread.close();
    const parent = await thread.id();
    const fork = await desk.converse(["clouds"], { how: "fork", id: parent });
    await archiveAll(desk, parent, fork);
    // A fork is named after its own first prompt, which tells it apart from its parent.
    const texts = ["apples", "bees", "clouds"].map(question);
    assert.deepEqual(await readAsTyped(desk, fork), { title: question("clouds"), texts });
    await desk.machine.moveStoreTo(laptop.machine);

    await laptop.machine.pwarc("sessions", "restore", fork);
    await laptop.assertResumes({ how: "resume", id: fork }, ["apples", "bees", "clouds"]);
  });

  test("deleting an archived parent leaves its archived fork resumable", async (t) => {
    const user = await User.create(t, codex);
    const parent = await user.converse(["apples"]);
    const fork = await user.converse(["bees"], { how: "fork", id: parent });
    await archiveAll(user, parent, fork);

    // It may refuse, since the fork needs the parent's turns.
    await user.machine.tryPwarc("sessions", "delete", parent, "--yes");
    await user.machine.pwarc("sessions", "restore", fork);
    await user.assertResumes({ how: "resume", id: fork }, ["apples", "bees"]);
  });

  test("a shell command reads as it was typed, and is not the title", async (t) => {
    const user = await User.create(t, codex);
    const thread = await codex.open(user.machine, { how: "new" });
    await thread.runShellCommand("echo ferns");
    await user.ask(thread, "apples");
    await thread.close();

    const title = question("apples");
    assert.deepEqual(await readAsTyped(user, await thread.id()), { title, texts: ["!echo ferns", title] });
  });
});

describe("pi", () => {
  test("a session that the extension marks as open stays, and no later turn is lost", async (t) => {
    const user = await User.create(t, pi);
    await assertStaysWhileOpen(user, await pi.open(user.machine, { how: "new" }, join(ROOT, "pi-extension")));
  });
});

// These two open the file anew for each write. Codex writes on into the removed file, where nobody can read it.
for (const agent of [claude, pi]) {
  test(`what ${agent.name} writes after its file has gone is joined with the archived copy`, async (t) => {
    const user = await User.create(t, agent);
    const session = await user.open();
    await user.ask(session, "apples");
    const id = await session.id();
    await user.machine.pwarc("sessions", "archive", "--keep", id);

    for (const file of user.sessionFiles()) rmSync(file);
    await user.ask(session, "bees");
    await session.close();

    await user.machine.pwarc("sessions", "restore", id);
    await user.assertResumes({ how: "resume", id }, ["apples", "bees"]);
  });
}
