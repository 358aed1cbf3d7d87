/** The viewer page in headless Chromium, against the real server. */

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { after, type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { Home, launch } from "./viewer.ts";

const RAIN = "Missing bar in the rain chart";

const browser = await launch();
after(() => browser.close());

/** Opens the page on a new home. A script error, or a request that leaves the server, fails the test. */
async function open(t: TestContext, prepare: (home: Home) => void = () => {}) {
  const home = new Home();
  const page = await browser.newPage({ locale: "en-GB", viewport: { width: 1400, height: 900 } });
  const faults: string[] = [];
  t.after(async () => {
    await page.close();
    await home.remove();
    assert.deepEqual(faults, []);
  });
  prepare(home);
  const url = await home.serve();
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
  await page.route(
    (target) => target.origin !== new URL(url).origin,
    (route) => {
      faults.push(route.request().url());
      return route.abort();
    },
  );
  await page.goto(url);
  await page.locator("#due p").first().waitFor();
  return { home, page };
}

const press = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true }).click();
const shows = (page: Page, selector: string, hasText: string | RegExp) =>
  page.locator(selector, { hasText }).first().waitFor();

async function read(page: Page, title: string): Promise<void> {
  await page.locator("#list h3", { hasText: title }).click();
  await shows(page, "#reader h2", title);
}

test("sessions are listed by project, and read with folded tool calls and images", async (t) => {
  const { page } = await open(t);
  assert.equal(await page.locator("#list article").count(), 5);
  await press(page, /^weather-station/);
  await shows(page, "#count", /^2 sessions/);
  await read(page, RAIN);

  const call = page.locator("details", { hasText: "pytest" });
  assert.equal(await call.getByText("8 passed").isVisible(), false);
  await call.locator("summary").click();
  assert.equal(await call.getByText("8 passed").isVisible(), true);
  await shows(page, ".prose strong", "221.6");
  const width = (image: HTMLImageElement) => image.decode().then(() => image.naturalWidth);
  assert.equal(await page.locator(".picture img").evaluate(width), 160);

  await page.reload();
  await shows(page, "#reader h2", RAIN);
});

test("a session is archived, exported, restored, and deleted only after a question", async (t) => {
  let file = "";
  const { home, page } = await open(t, (home) => {
    file = home.add("an id/with?signs", "Mine", [{ role: "user", content: "hello ".repeat(999) }]);
  });
  const original = readFileSync(file);
  await read(page, "Mine");
  await press(page, "Archive");
  await shows(page, "#space", /KiB saved.*1 session archived/);
  assert.ok(!existsSync(file));

  const exported = async (name: RegExp) => {
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
    return readFileSync(await download.path());
  };
  assert.deepEqual(await exported(/JSONL/), original);
  assert.match(String(await exported(/Markdown/)), /^# Mine.*hello hello/s);

  await press(page, "Restore");
  await shows(page, "#toast", "Restored to");
  assert.deepEqual(readFileSync(file), original);

  await press(page, "Archive");
  await press(page, "Delete");
  // Enter answers with Cancel.
  await page.keyboard.press("Enter");
  await press(page, "Delete");
  assert.match(home.pwarc("sessions", "list"), /Mine/);
  await press(page, "Delete for good");
  await shows(page, "#count", /^5 sessions/);
  assert.doesNotMatch(home.pwarc("sessions", "list"), /Mine/);
});

test("what is due is archived after a question, and a damaged package is named", async (t) => {
  const { home, page } = await open(t);
  await press(page, /^Archive 5 sessions/);
  await page.locator("dialog").getByRole("button", { name: "Archive" }).click();
  await shows(page, "#space", "5 sessions");
  assert.equal(await page.locator("#list .badge").count(), 5);

  const packages = join(home.path, ".pi/agent/pwarc/state/archive");
  const damaged = readdirSync(packages).find((name) => name.includes("notes")) ?? "";
  truncateSync(join(packages, damaged), 20);
  await page.reload();
  await shows(page, "#problems", damaged);
  await read(page, RAIN);

  await home.stop();
  await press(page, "Restore");
  await shows(page, "#toast", "does not answer");
});

test("a search leads to its match, in a long session and on a branch that was left", async (t) => {
  const { page } = await open(t, (home) => {
    const turns = Array.from({ length: 450 }, (_, n) => ({
      role: "user",
      content: n === 300 ? "今天温度" : `turn ${n}.`,
    }));
    home.add("long", "Long", turns);
    home.add("tree", "Tree", [
      { role: "user", content: "root" },
      { role: "user", content: "abandoned" },
      { role: "user", content: "kept", parent: 0 },
    ]);
    home.pwarc("sessions", "archive");
  });
  const search = page.getByRole("searchbox");
  await page.keyboard.press("/");
  await page.keyboard.insertText("天温");
  await page.locator(".snippet mark", { hasText: "天温" }).click();
  await shows(page, "#reader mark", "天温");
  assert.equal(await page.getByText("turn 250.").count(), 0);
  await press(page, /^Show earlier/);
  await shows(page, ".message", "turn 250.");
  await page.locator(".message").last().scrollIntoViewIfNeeded();
  await shows(page, ".message", "turn 449.");
  const numbers = (await page.locator(".message .plain").allTextContents()).map(
    (text) => text.match(/\d+/)?.[0] ?? 300,
  );
  assert.ok(numbers.every((number, index) => Number(number) === 450 - numbers.length + index));

  await search.fill("abandoned");
  await page.locator(".snippet", { hasText: "abandoned" }).click();
  await shows(page, "#reader mark", "abandoned");
  await press(page, "Only the active branch");
  await shows(page, "#reader button", "1 more on other branches");
  assert.deepEqual(await page.locator(".message .plain").allTextContents(), ["root", "kept"]);

  await search.fill("8 passed");
  await shows(page, "#count", "Found in 0");
  await page.getByLabel("Tools and thinking too").check();
  await page.locator(".snippet", { hasText: "8 passed" }).first().click();
  await shows(page, "details[open] mark", "8 passed");

  await page.getByLabel("Regex").check();
  await search.fill("(");
  await shows(page, "#count", "unclosed group");
});

test("a session's text stays text", async (t) => {
  const tag = '<img src="/missing" class="made" onerror="throw 1"><script class="made">throw 2</script>';
  const { page } = await open(t, (home) => {
    const content = [
      { type: "text", text: `${tag}\n\n[link](javascript:throw%203) ![picture](https://example.invalid/a.png)` },
      { type: "thinking", thinking: tag },
      { type: "toolCall", id: "1", name: tag, arguments: { tag } },
      { type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") },
    ];
    const messages = [
      { role: "user", content: tag },
      { role: "assistant", model: tag, content },
      { role: "toolResult", toolCallId: "1", content: [{ type: "text", text: tag }] },
    ];
    home.add(tag, tag, messages, undefined, '/<b class="made">');
  });
  await page.getByRole("searchbox").fill("onerror");
  await page.locator(".snippet").first().click();
  await shows(page, "#reader h2", tag);
  await shows(page, ".prose", tag);
  assert.equal(await page.locator(".made, #reader img, a[href^=javascript]").count(), 0);
});
