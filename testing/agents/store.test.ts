/** What the store promises for every agent: archiving loses no turn, and a restored session resumes. */

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { describe, test } from "node:test";
import { assertHistory, User } from "./drivers/agent.ts";
import { AGENTS } from "./drivers/index.ts";
import { answer, question } from "./model.ts";
import { archiveAll, assertReadsAsTyped, assertStaysWhileOpen, contentsOf } from "./store.ts";
import { Terminal } from "./terminal.ts";

for (const agent of AGENTS) {
  describe(agent.name, () => {
    test("an archived session comes back byte for byte, and resumes", async (t) => {
      const user = await User.create(t, agent);
      const id = await user.converse(["apples", "bees"]);
      const original = contentsOf(user.sessionFiles());

      await archiveAll(user, id);
      await user.machine.pwarc("sessions", "verify");
      await user.machine.pwarc("sessions", "restore", id);

      assert.deepEqual(contentsOf(user.sessionFiles()), original);
      await user.assertResumes({ how: "resume", id }, ["apples", "bees"]);
    });

    test("an open session stays, and no later turn is lost", async (t) => {
      const user = await User.create(t, agent);
      await assertStaysWhileOpen(user, await user.open());
    });

    test("--keep copies an open session, and the copy resumes", async (t) => {
      const user = await User.create(t, agent);
      const session = await user.open();
      await user.ask(session, "apples");
      const id = await session.id();

      await user.machine.pwarc("sessions", "archive", "--keep", "--agent", agent.name, "--age-days", "0");
      await user.ask(session, "bees");
      await user.machine.pwarc("sessions", "archive", "--keep", id);
      await session.close();

      for (const file of user.sessionFiles()) rmSync(file);
      await user.machine.pwarc("sessions", "restore", id);
      await user.assertResumes({ how: "resume", id }, ["apples", "bees"]);
    });

    test("restoring an older copy hides no later turn", async (t) => {
      const user = await User.create(t, agent);
      const id = await user.converse(["apples"]);
      await user.machine.pwarc("sessions", "archive", "--keep", id);
      await user.converse(["bees"], { how: "resume", id });

      // It may refuse or find nothing to do.
      await user.machine.tryPwarc("sessions", "restore", id);
      await user.assertResumes({ how: "resume", id }, ["apples", "bees"]);
    });

    test("archiving a parent leaves its live fork resumable", async (t) => {
      const user = await User.create(t, agent);
      const parent = await user.converse(["apples"]);
      const fork = await user.converse(["bees"], { how: "fork", id: parent });

      // Status 1 says that the parent stays, which it must if the fork needs its file.
      const { status, stderr } = await user.machine.tryPwarc("sessions", "archive", parent);
      assert.ok(status === 0 || status === 1, stderr);
      await user.assertResumes({ how: "resume", id: fork }, ["apples", "bees"]);
    });

    test("a fork restored alone resumes, and so does its parent later", async (t) => {
      const user = await User.create(t, agent);
      const parent = await user.converse(["apples"]);
      const fork = await user.converse(["bees"], { how: "fork", id: parent });
      await archiveAll(user, parent, fork);

      await user.machine.pwarc("sessions", "restore", fork);
      await user.assertResumes({ how: "resume", id: fork }, ["apples", "bees"]);
      await user.machine.pwarc("sessions", "restore", parent);
      await user.assertResumes({ how: "resume", id: parent }, ["apples"], "clouds");
    });

    test("an edited session comes back whole, on the branch of its last edit", async (t) => {
      const user = await User.create(t, agent);
      const session = await user.open();
      await user.ask(session, "apples", "typos");
      await session.undoLastTurn();
      await user.ask(session, "bees", "blunders");
      await session.undoLastTurn();
      await user.ask(session, "clouds");
      const id = await session.id();
      await session.close();
      const original = contentsOf(user.sessionFiles());

      await archiveAll(user, id);
      await assertReadsAsTyped(user, id, ["apples", "bees", "clouds"]);
      await user.machine.pwarc("sessions", "restore", id);

      assert.deepEqual(contentsOf(user.sessionFiles()), original);
      await user.assertResumes({ how: "resume", id }, ["apples", "bees", "clouds"]);
    });

    test("under another home, the agent finds it in the same project", async (t) => {
      const desk = await User.create(t, agent);
      const laptop = await User.create(t, agent);
      const id = await desk.converse(["apples"]);
      await archiveAll(desk, id);
      await desk.machine.moveStoreTo(laptop.machine);

      await laptop.machine.pwarc("sessions", "restore", "--all");
      await laptop.assertResumes({ how: "continue", id }, ["apples"]);
    });

    test("--map moves it to a project outside the home folder", async (t) => {
      const desk = await User.create(t, agent, "srv/old/app");
      const laptop = await User.create(t, agent, "mnt/new place/app");
      const id = await desk.converse(["apples"]);
      await archiveAll(desk, id);
      await desk.machine.moveStoreTo(laptop.machine);

      const map = `${desk.machine.root}/srv/old=${laptop.machine.root}/mnt/new place`;
      await laptop.machine.pwarc("sessions", "restore", id, "--map", map);
      await laptop.assertResumes({ how: "continue", id }, ["apples"]);
    });

    test("resume restores it and starts the agent", async (t) => {
      const user = await User.create(t, agent);
      const id = await user.converse(["apples"]);
      await archiveAll(user, id);

      const terminal = new Terminal(user.machine, `"$PWARC_BIN" sessions resume ${id}`);
      await terminal.waitForAnswer("apples");
      assertHistory(await terminal.ask("bees"), ["apples"], "bees");
    });

    test("the line from resume --print resumes it in this machine's project", async (t) => {
      const desk = await User.create(t, agent);
      const laptop = await User.create(t, agent);
      const id = await desk.converse(["apples"]);
      await archiveAll(desk, id);
      await desk.machine.moveStoreTo(laptop.machine);
      await laptop.machine.pwarc("sessions", "restore", id);

      const line = await laptop.machine.pwarc("sessions", "resume", id, "--print");
      assert.match(line, /^.+\n$/);
      const terminal = new Terminal(laptop.machine, line);
      await terminal.waitForAnswer("apples");
      const request = await terminal.ask("bees");

      assertHistory(request, ["apples"], "bees");
      // The project's own name is left out, since Codex escapes its apostrophe.
      assert.ok(
        request?.body.includes(`${dirname(laptop.machine.project)}/`),
        "the agent does not work in the project",
      );
    });

    test("show and search give what was typed as the user's, and nothing else", async (t) => {
      const user = await User.create(t, agent);
      const instructions = "Always water the ferns";
      for (const name of ["AGENTS.md", "CLAUDE.md"])
        user.machine.write(`${user.machine.project}/${name}`, instructions);
      const id = await user.converse(["apples", "bees"]);
      assert.ok(user.machine.model.requestAbout("apples")?.body.includes(instructions));

      await assertReadsAsTyped(user, id, ["apples", "bees"]);
      await archiveAll(user, id);
      await assertReadsAsTyped(user, id, ["apples", "bees"]);

      const found = JSON.parse(await user.machine.pwarc("sessions", "search", "bees", "--json"));
      assert.equal(found.length, 1);
      const hits = found[0].hits.map((hit: { role: string; snippet: string }) => `${hit.role}: ${hit.snippet}`);
      assert.deepEqual(hits.sort(), [`assistant: ${answer("bees")}`, `user: ${question("bees")}`]);
      assert.equal((await user.machine.tryPwarc("sessions", "search", "ferns")).status, 1);
    });
  });
}
