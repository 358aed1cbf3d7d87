/** The extension inside real Pi, with the real pwarc. */

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import { Machine } from "./pi.ts";

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "pwarc-pi-")));
after(() => rmSync(scratch, { recursive: true }));

function machine(): Machine {
  return new Machine(mkdtempSync(join(scratch, "home-")));
}

/** Two machines that share a mirror. */
function pair(settings: object = {}) {
  const desk = machine();
  const laptop = machine();
  const syncRoot = mkdtempSync(join(scratch, "mirror-"));
  for (const each of [desk, laptop]) each.configure({ syncRoot, requireGit: false, ...settings });
  const mirrored = (file: string) => join(syncRoot, "HOME%2Fmy%20app", basename(file));
  return { desk, laptop, mirrored };
}

test("a marker follows the open session, and keeps it from the archiver", async (t) => {
  const desk = machine();
  const pi = desk.start(t);
  await pi.say("one");
  const first = await pi.file();
  const open = () => desk.markers().map(({ pid, session }) => [pid, session]);
  assert.deepEqual(open(), [[pi.child.pid, first]]);

  await pi.request("clone");
  const second = await pi.file();
  assert.notEqual(second, first);
  assert.deepEqual(open(), [[pi.child.pid, second]]);

  const id = JSON.parse(readFileSync(second, "utf8").split("\n")[0] ?? "").id;
  try {
    desk.pwarc("sessions", "archive", id);
  } catch (error) {
    assert.match(String(error), /open/);
  }
  assert.ok(existsSync(second));

  await pi.end("SIGKILL");
  assert.equal(desk.markers().length, 1);
  desk.pwarc("sessions", "archive", id);
  assert.ok(!existsSync(second), "the marker of a killed Pi is stale");
});

test("without a configuration, starting and quitting are silent", async (t) => {
  const desk = machine();
  const pi = desk.start(t);
  assert.match(await pi.command("sync"), /^error: .*not set up/);
  assert.match(await pi.command("nonsense"), /^error: Usage/);
  assert.match(await pi.command("sync --nonsense"), /^error: .*--nonsense/);
  await pi.end();
  assert.deepEqual([pi.stderr, desk.markers()], ["", []]);
});

test("sync can be set up from inside Pi", async (t) => {
  const desk = machine();
  const pi = desk.start(t);
  assert.match(await pi.command(`init "${join(desk.home, "my mirror")}" --no-git`), /^warning: .*my mirror.*secret/s);
  await pi.say("one");
  assert.match(await pi.command("sync"), /^info: .*1 uploaded/s);
  assert.match(await pi.command(""), /^info: .*my mirror/s);
});

test("a missing pwarc is named", async (t) => {
  const desk = machine();
  desk.env.PWARC_BIN = join(scratch, "absent");
  const pi = desk.start(t);
  assert.match(await pi.notice(), /^error: Cannot run .*absent/);
  await pi.end();
  assert.match(pi.stderr, /Cannot run .*absent/);
  assert.deepEqual(desk.markers(), []);
});

test("while Pi is busy, only the subcommands that change nothing run", async (t) => {
  const { desk, mirrored } = pair({ syncOnShutdown: false });
  const pi = desk.start(t);
  await pi.request("prompt", { message: "think forever" });
  for (const args of ["sync", "resolve 1 --local", "unlock --force"]) {
    assert.match(await pi.command(args), /^warning: Pi is busy/);
  }
  assert.match(await pi.command("conflicts"), /^info: /);
  await pi.request("abort");
  const file = await pi.file();
  await pi.end();
  assert.ok(existsSync(file) && !existsSync(mirrored(file)));
});

test("quitting uploads, and a sync that replaces the open session reloads it", async (t) => {
  const { desk, laptop, mirrored } = pair();
  const here = desk.start(t);
  await here.say("one");
  const file = await here.file();
  assert.match(await here.command("sync"), /^info: /);

  laptop.pwarc("sync");
  const there = laptop.start(t, "--continue");
  await there.say("two");
  await there.end();
  assert.match(readFileSync(mirrored(file), "utf8"), /"two"/);

  const before = readFileSync(file, "utf8");
  desk.pwarc("sync");
  assert.equal(readFileSync(file, "utf8"), before, "a sync from outside leaves the open session alone");

  // The prompt comes while the sync runs, and has to wait for the reload.
  const [notice] = await Promise.all([here.command("sync"), here.say("three")]);
  assert.match(notice, /^info: .*Reloaded/s);
  assert.deepEqual(await here.prompts(), ["one", "two", "three"]);
  assert.equal(desk.markers().length, 1);
  await here.end("SIGTERM");
  assert.match(readFileSync(mirrored(file), "utf8"), /"three"/);
});

test("a sync at start reloads the session before the first prompt", async (t) => {
  const { desk, laptop } = pair({ syncOnStartup: true });
  for (const [each, prompt] of [
    [desk, "one"],
    [laptop, "two"],
  ] as const) {
    each.pwarc("sync");
    const pi = each.start(t, "--continue");
    await pi.say(prompt);
    await pi.end();
  }
  const pi = desk.start(t, "--continue");
  await pi.say("three");
  assert.deepEqual(await pi.prompts(), ["one", "two", "three"]);
});

test("the project's configuration counts only when Pi trusts the project", async (t) => {
  const { desk } = pair();
  const syncRoot = mkdtempSync(join(scratch, "chosen-by-project-"));
  desk.configure({ syncRoot }, join(desk.project, ".pi"));
  assert.doesNotMatch(await desk.start(t, "--no-approve").command("status"), /chosen-by-project/);
  assert.match(await desk.start(t, "--approve").command("status"), /chosen-by-project/);
});

test("the folder of --session-dir is the one that is synced", async (t) => {
  const { desk, laptop } = pair();
  const pi = desk.start(t);
  await pi.say("one");
  const file = await pi.file();
  await pi.end();
  const flat = join(laptop.home, "flat");
  await laptop.start(t, "--session-dir", flat).command("sync");
  assert.deepEqual(readdirSync(flat), [basename(file)]);
});

test("in an excluded project, quitting is silent and uploads nothing", async (t) => {
  const { desk, mirrored } = pair({ exclude: ["~/my app"] });
  const pi = desk.start(t);
  await pi.say("confidential");
  const file = await pi.file();
  assert.match(await pi.command("sync"), /^error: .*exclude/);
  await pi.end();
  assert.equal(pi.stderr, "");
  assert.ok(!existsSync(mirrored(file)));
});

test("deletions that were held back are reported at quit, and can be confirmed from Pi", async (t) => {
  const { desk, mirrored } = pair();
  const files: string[] = [];
  for (const prompt of ["one", "two"]) {
    const pi = desk.start(t);
    await pi.say(prompt);
    files.push(await pi.file());
    await pi.end();
  }
  const pi = desk.start(t);
  await pi.say("three");
  for (const file of files) rmSync(file);
  await pi.end();
  assert.match(pi.stderr, /lost 2 sessions.*--confirm-deletions/s);
  assert.ok(files.every((file) => existsSync(mirrored(file))));

  const next = desk.start(t);
  assert.match(await next.command("sync --confirm-deletions"), /2 deleted/);
  assert.ok(files.every((file) => !existsSync(mirrored(file))));
  assert.match(await next.command("undelete --all"), /2 restored/);
});
