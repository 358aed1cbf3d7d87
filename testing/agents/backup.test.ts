/** What the backup promises for every agent: a session moves to another machine and back, and resumes on each. */

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import { type Agent, User } from "./drivers/agent.ts";
import { AGENTS } from "./drivers/index.ts";
import { answer } from "./model.ts";

/** Two machines with different home folders, which have joined one backup. */
async function twoMachines(t: TestContext, agent: Agent): Promise<[User, User]> {
  const shared = mkdtempSync(join(tmpdir(), "pwarc-backup-"));
  t.after(() => rmSync(shared, { recursive: true, force: true }));
  const users: [User, User] = [await User.create(t, agent), await User.create(t, agent)];
  for (const { machine } of users) {
    await machine.pwarc("backup", "init", join(shared, "place"), "--key", join(shared, "key"));
  }
  return users;
}

/** Backs `from` up, and restores the session `id` on `to`. */
async function carry(id: string, from: User, to: User): Promise<void> {
  await from.machine.pwarc("backup");
  await to.machine.pwarc("backup", "restore", id);
}

for (const agent of AGENTS) {
  describe(`backup of ${agent.name}`, () => {
    test("a session goes there and back, and resumes on each machine", async (t) => {
      const [desk, laptop] = await twoMachines(t, agent);
      const id = await desk.converse(["apples"]);
      await carry(id, desk, laptop);
      await laptop.assertResumes({ how: "continue", id }, ["apples"], "bees");
      await carry(id, laptop, desk);
      await desk.assertResumes({ how: "continue", id }, ["apples", "bees"], "clouds");
    });

    test("a fork restored alone resumes", async (t) => {
      const [desk, laptop] = await twoMachines(t, agent);
      const parent = await desk.converse(["apples"]);
      const fork = await desk.converse(["bees"], { how: "fork", id: parent });
      await carry(fork, desk, laptop);
      await laptop.assertResumes({ how: "continue", id: fork }, ["apples", "bees"]);
    });

    test("an open session is backed up, and is not caught up while it is open", async (t) => {
      const [desk, laptop] = await twoMachines(t, agent);
      const session = await desk.open();
      await desk.ask(session, "apples");
      const id = await session.id();
      await carry(id, desk, laptop);
      await laptop.assertResumes({ how: "continue", id }, ["apples"], "bees");
      await laptop.machine.pwarc("backup");

      const { status, stderr } = await desk.machine.tryPwarc("backup", "restore", id);
      assert.equal(status, 1, stderr);
      assert.ok(desk.sessionFiles().every((file) => !readFileSync(file, "utf8").includes(answer("bees"))));
      await session.close();
    });

    test("if both went on, each stays within reach", async (t) => {
      const [desk, laptop] = await twoMachines(t, agent);
      const id = await desk.converse(["apples"]);
      await carry(id, desk, laptop);
      await desk.converse(["clouds"], { how: "resume", id });
      await laptop.converse(["bees"], { how: "continue", id });
      await laptop.machine.pwarc("backup");

      const { status, stderr } = await desk.machine.tryPwarc("backup", "restore", id);
      assert.equal(status, 1, stderr);
      const key = /pwarc sessions show (\S+)`/.exec(stderr)?.[1];
      assert.ok(key !== undefined, stderr);
      assert.ok((await desk.machine.pwarc("sessions", "show", key)).includes(answer("bees")));
      await desk.assertResumes({ how: "resume", id }, ["apples", "clouds"]);
    });
  });
}
