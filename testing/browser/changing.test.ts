/** Archiving, restoring, hiding and deleting in the viewer. */

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { CLAUDE_ID, CODEX_ID, exported, open, press, RAIN, read, shows, turns } from "./page.ts";

const agree = (page: Page) => page.locator("dialog [value=yes]").click();

test("a session is archived, exported, restored, and deleted only after a question", async (t) => {
  let file = "";
  const { home, page } = await open(t, (home) => {
    file = home.add("an id/with?signs", "Mine", [{ role: "user", content: "hello ".repeat(999) }]);
  });
  const original = readFileSync(file);
  await read(page, "Mine");
  await press(page, "Archive");
  await shows(page, "#space", /KiB saved.*1 session archived/);
  await shows(page, "#heading", "Archived");
  assert.ok(!existsSync(file));
  assert.deepEqual(await exported(page, /^Original/), original);
  assert.match(String(await exported(page, /^Everything/)), /^# Mine.*hello hello/s);

  await press(page, "Restore");
  await shows(page, "#toast", "Restored");
  assert.deepEqual(readFileSync(file), original);

  await press(page, "Archive");
  await press(page, "Delete");
  await shows(page, "dialog", "cannot be undone");
  // Enter answers with Cancel.
  await page.keyboard.press("Enter");
  await press(page, "Delete");
  assert.match(home.pwarc("sessions", "list"), /Mine/);
  await press(page, "Delete for good");
  await shows(page, "#count", /^5 sessions/);
  assert.doesNotMatch(home.pwarc("sessions", "list"), /Mine/);
});

test("restoring leaves a command to copy, which is still there after a reload", async (t) => {
  const { page } = await open(t, (home) => {
    home.addClaude(CLAUDE_ID, "Mine");
    home.pwarc("sessions", "archive", CLAUDE_ID);
  });
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await read(page, "Mine");
  assert.equal(await page.locator(".resume").count(), 0);
  await press(page, "Restore");
  await shows(page, ".resume", CLAUDE_ID);
  await page.reload();
  await press(page, "Copy");
  await shows(page, "#toast", "Copied");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), RegExp(`claude --resume ${CLAUDE_ID}$`));
});

test("old sessions of every agent are archived together, and a damaged package is named", async (t) => {
  const files: string[] = [];
  const { home, page } = await open(t, (home) => {
    files.push(home.addClaude(CLAUDE_ID, "Of Claude"), home.addCodex(CODEX_ID, "Of Codex"));
  });
  await shows(page, "#due", "Claude Code cleans up by itself: 1 session");
  await press(page, "Archive 7 old sessions…");
  await shows(page, "dialog h2", "Archive 7 sessions");
  await page.locator("dialog select").selectOption("codex");
  await shows(page, "dialog h2", "Archive 1 session");
  await page.locator("dialog input").fill("99999");
  await shows(page, "dialog h2", "Nothing to archive");
  await page.locator("dialog input").fill("1");
  await page.locator("dialog select").selectOption("");
  await shows(page, "dialog h2", "Archive 7 sessions");
  await agree(page);
  await shows(page, "#space", "7 sessions");
  await page.locator("#list .badge").nth(6).waitFor();
  assert.deepEqual(files.filter(existsSync), []);

  const packages = join(home.path, ".pi/agent/pwarc/state/archive");
  const damaged = readdirSync(packages).find((name) => /notes.*pwarc$/.test(name)) ?? "";
  // With its parity file, the package would be repaired.
  rmSync(join(packages, `${damaged}.parity`));
  truncateSync(join(packages, damaged), 20);
  await page.reload();
  await shows(page, "#problems", damaged);
  await read(page, RAIN);
});

test("agreeing archives the sessions that were shown, and no others", async (t) => {
  let shown = "";
  const { home, page } = await open(t, (home) => {
    home.pwarc("sessions", "archive");
    shown = home.add("shown", "Shown", turns(1));
  });
  await press(page, "Archive 1 old session…");
  await shows(page, "dialog", /Archive 1 session.*Shown/s);
  home.pwarc("sessions", "restore", "019e8224", "019e46fd");
  const later = home.add("later", "Appeared meanwhile", turns(1));
  await agree(page);
  await shows(page, "#toast", "Archived 1 session.");
  assert.ok(!existsSync(shown) && existsSync(later));
  assert.equal(JSON.parse(home.pwarc("sessions", "status", "--json")).live.count, 3);
});

test("a hidden session can be unhidden", async (t) => {
  const { page } = await open(t, (home) => {
    home.add("mine", "Mine", turns(1));
    home.pwarc("sessions", "hide", "mine");
  });
  await page.getByLabel("State").selectOption("hidden");
  await read(page, "Mine");
  await press(page, "Unhide");
  await shows(page, "#count", /^0 sessions/);
  await page.getByLabel("State").selectOption("");
  await shows(page, "#count", /^6 sessions/);
  await press(page, "Hide");
  await shows(page, "#count", /^5 sessions/);
});

test("deleting a copy says beforehand that the live file stays", async (t) => {
  let file = "";
  const { page } = await open(t, (home) => {
    file = home.add("mine", "Mine", turns(1));
    home.pwarc("sessions", "archive", "--keep", "mine");
  });
  await page.getByLabel("State").selectOption("archived");
  await shows(page, "#count", /^1 session/);
  await read(page, "Mine");
  await press(page, "Delete");
  await shows(page, "dialog", "Its live file stays");
  await press(page, "Delete the copy");
  await shows(page, "#count", /^0 sessions/);
  assert.ok(existsSync(file));
});
