/** Reading and searching sessions in the viewer, in headless Chromium against the real server. */

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { test } from "node:test";
import { CLAUDE_ID, CODEX_ID, exported, open, press, RAIN, read, shows, turns } from "./page.ts";

test("sessions are listed by project, and read with folded tool calls and images", async (t) => {
  const { page } = await open(t);
  assert.equal(await page.locator("#list article").count(), 5);
  await page.getByRole("link", { name: /^weather-station/ }).click();
  await shows(page, "#count", /^2 sessions/);
  await read(page, RAIN);

  const call = page.locator("details", { hasText: "pytest" });
  assert.equal(await call.getByText("8 passed").isVisible(), false);
  await call.locator("summary").click();
  assert.equal(await call.getByText("8 passed").isVisible(), true);
  await shows(page, ".prose strong", "221.6");
  const width = (image: HTMLImageElement) => image.decode().then(() => image.naturalWidth);
  assert.equal(await page.locator(".picture img").evaluate(width), 160);

  assert.match(String(await exported(page, /^Everything/)), /8 passed/);
  assert.doesNotMatch(String(await exported(page, /^Conversation/)), /8 passed/);
});

test("rows and projects can be told apart", async (t) => {
  const { page } = await open(t, (home) => {
    for (const cwd of ["/a/app", "/b/app", "/code/shop/.worktrees/1", "/code/shop/.worktrees/2"]) {
      home.add(cwd, "Review", turns(1), undefined, cwd);
    }
    home.add("fork-one", "Review", turns(1), undefined, "/a/app");
  });
  const names = await page.locator("#projects span").allInnerTexts();
  for (const name of ["a/app", "b/app", ".worktrees/1", ".worktrees/2", "notes"]) assert.ok(names.includes(name), name);
  const rows = await page.locator("#list article").allInnerTexts();
  assert.equal(new Set(rows).size, 10);
  assert.equal(await page.locator("#list .key:visible").count(), 2);
});

test("edits and patches are diffs, output has its colours, and a failed command is marked", async (t) => {
  const { page } = await open(t, (home) => {
    const input = { file_path: "/work/rain.py", old_string: "kept\nold line", new_string: "kept\nnew line" };
    home.addClaude(CLAUDE_ID, "An edit", [{ type: "tool_use", id: "1", name: "Edit", input }]);
    const patch = "*** Begin Patch\n*** Update File: src/wind.rs\n@@\n kept\n-calm\n+gale\n*** End Patch\n";
    const output = "Wall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n\x1b[1;31mFAIL\x1b[0m wind";
    home.addCodex(
      CODEX_ID,
      "A patch",
      { type: "custom_tool_call", call_id: "1", name: "apply_patch", input: patch },
      { type: "function_call", call_id: "2", name: "exec_command", arguments: '{"cmd":"cargo test"}' },
      { type: "function_call_output", call_id: "2", output },
    );
  });
  for (const [title, file, removed, added] of [
    ["An edit", "/work/rain.py", "old line", "new line"],
    ["A patch", "src/wind.rs", "calm", "gale"],
  ] as const) {
    await read(page, title);
    await page.locator("summary", { hasText: "+1 −1" }).click();
    await shows(page, ".diff figcaption", file);
    assert.deepEqual(await page.locator(".diff .removed").allInnerTexts(), [removed]);
    assert.deepEqual(await page.locator(".diff .added").allInnerTexts(), [added]);
  }
  const command = page.locator("details", { hasText: "cargo test" });
  await command.locator("summary .failed").click();
  assert.match(await command.locator(".result").innerText(), /(^|\n)FAIL wind$/);
  const colorOf = (element: Element) => getComputedStyle(element).color;
  const colored = await command.locator(".result .bold").evaluate(colorOf);
  assert.notEqual(colored, await command.locator(".result").evaluate(colorOf));
});

test("a search leads to its match, and the messages around it load in order", async (t) => {
  const { page } = await open(t, (home) => {
    home.add(
      "long",
      "Long",
      turns(450, (n) => (n === 300 ? "今天温度" : `turn ${n}.`)),
    );
    home.pwarc("sessions", "archive");
  });
  const search = page.getByRole("searchbox", { name: "Search sessions" });
  await page.keyboard.press("/");
  await page.keyboard.insertText("天温");
  await page.locator(".snippet mark", { hasText: "天温" }).click();
  await shows(page, "#content mark", "天温");
  assert.equal(await page.getByText("turn 50.").count(), 0);
  await page.locator("#content").evaluate((pane) => pane.scrollTo(0, 0));
  await shows(page, ".message", "turn 250.");
  await page.locator(".message").last().scrollIntoViewIfNeeded();
  await shows(page, ".message", "turn 449.");
  const texts = await page.locator(".message .plain").allTextContents();
  const numbers = texts.map((text) => Number(text.match(/\d+/)?.[0] ?? 300));
  assert.ok(numbers.every((number, index) => number === 450 - numbers.length + index));

  await search.fill("0.12s");
  await shows(page, "#count", "Found in 0");
  await page.getByLabel("Tools and thinking too").check();
  await page.locator(".snippet", { hasText: "0.12s" }).first().click();
  await shows(page, "details[open] mark", "12s");

  await page.getByLabel("Regex").check();
  await search.fill("(");
  await shows(page, "#count", "unclosed group");
});

test("every hit can be opened, with next and previous", async (t) => {
  const { page } = await open(t, (home) => {
    home.add(
      "long",
      "Long",
      turns(700, (n) => (n % 100 === 50 ? `zebra ${n}.` : `turn ${n}.`)),
    );
  });
  const isAt = async (position: string, text: string) => {
    await shows(page, "#hit-count", position);
    await shows(page, ".message:has(mark)", text);
  };
  await page.getByRole("searchbox").fill("zebra");
  await page.getByRole("link", { name: "and more" }).click();
  await shows(page, "#hit-count", "of 7");
  assert.equal(await page.locator("#hits a").count(), 7);
  await page.locator("#hits a", { hasText: "zebra 550." }).click();
  await isAt("6 of 7", "zebra 550.");
  await press(page, "Next hit");
  await isAt("7 of 7", "zebra 650.");
  await page.keyboard.press("n");
  await isAt("1 of 7", "zebra 50.");
  await press(page, "Previous hit");
  await isAt("7 of 7", "zebra 650.");

  // Finding covers the messages that have not been loaded, which the browser's own find cannot.
  await page.keyboard.press("f");
  await page.keyboard.insertText("123");
  await page.keyboard.press("Enter");
  await isAt("1 of 1", "turn 123.");
});

test("results stay beside their calls when the user scrolls back up", async (t) => {
  const { page } = await open(t, (home) => {
    const rounds = Array.from({ length: 60 }, (_, round) => {
      // Some models number the calls of each reply from 0.
      const ids = ["0", "1", "2", "3", "4", "5"];
      const calls = ids.map((id) => ({ type: "toolCall", id, name: "bash", arguments: { command: `${round}.${id}` } }));
      const results = ids.map((id) => ({ role: "toolResult", toolCallId: id, content: `${round}.${id}` }));
      return [{ role: "assistant", content: calls }, ...results];
    });
    home.add("tools", "Tools", [...turns(1), ...rounds.flat()]);
  });
  await read(page, "Tools");
  await press(page, "End");
  await shows(page, "summary", "59.5");
  await page.waitForFunction(() => {
    document.querySelector("#content")?.scrollTo(0, 0);
    return document.querySelector("[data-index='0']");
  });
  const folds = await page
    .locator("details")
    .evaluateAll((folds) => folds.map((fold) => [...fold.querySelectorAll("pre")].map((part) => part.textContent)));
  assert.equal(folds.length, 360);
  for (const [call, ...results] of folds) assert.deepEqual(results, [call?.replace("command: ", "")]);
  assert.equal(await page.locator(".assistant > header").count(), 1);
});

test("a hit on another branch opens, and Markdown export follows the branches shown", async (t) => {
  const { page } = await open(t, (home) => {
    const file = home.add("tree", "Tree", [
      { role: "user", content: "root" },
      { role: "user", content: "abandoned" },
      { role: "user", content: "kept", parent: 0 },
    ]);
    appendFileSync(file, "not a record\n");
  });
  await page.getByRole("searchbox").fill("abandoned");
  await page.locator(".snippet", { hasText: "abandoned" }).click();
  await shows(page, "#content mark", "abandoned");
  assert.match(String(await exported(page, /^Conversation/)), /abandoned/);
  await page.getByRole("link", { name: "Only the active branch" }).click();
  await shows(page, "#heading a", "1 more on other branches");
  assert.deepEqual(await page.locator(".message .plain").allTextContents(), ["root", "kept"]);
  assert.doesNotMatch(String(await exported(page, /^Everything/)), /abandoned/);
  await shows(page, "#heading", "1 line could not be read");
});

test("the charts show space and tokens, live and archived", async (t) => {
  const { page } = await open(t, (home) => {
    const usage = { input: 7_000_000, output: 1_000_000, cacheRead: 0, cacheWrite: 0 };
    const reply = { role: "assistant", model: "big-model", usage, content: "x".repeat(3 << 20) };
    home.add("large", "Large", [...turns(1), reply], new Date("2025-11-15"), "/code/large");
    home.pwarc("sessions", "archive", "large");
  });
  await page.getByRole("link", { name: "Space and tokens" }).click();
  await shows(page, ".totals", /in 5 live sessions.*3\.0 MiBin 1 archived session/);
  await shows(page, ".months li:first-child", /3\.0 MiBNov 2025/);
  await shows(page, ".months li:nth-child(2)", /^Dec 2025$/);
  const tallest = await page.locator(".months .part-1").first().boundingBox();
  assert.ok(tallest && tallest.height > 100);
  await shows(page, ".bars li:first-child", /large3\.0 MiB/);
  await page.getByRole("link", { name: "Tokens", exact: true }).click();
  await shows(page, ".bars li", /big-model8M/i);
});

test("a session's text stays text", async (t) => {
  const tag = '<img src="/missing" class="made" onerror="throw 1"><script class="made">throw 2</script>';
  const { page } = await open(t, (home) => {
    const content = [
      { type: "text", text: `${tag}\n\n[link](javascript:throw%203) ![picture](https://example.invalid/a.png)` },
      { type: "thinking", thinking: tag },
      { type: "toolCall", id: "1", name: tag, arguments: { tag } },
      { type: "toolCall", id: "2", name: "edit", arguments: { path: tag, oldText: tag, newText: `${tag}!` } },
      { type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") },
    ];
    const messages = [
      { role: "user", content: tag },
      { role: "assistant", model: tag, content },
      { role: "toolResult", toolCallId: "1", content: [{ type: "text", text: `\x1b[31m${tag}` }] },
    ];
    home.add(tag, tag, messages, undefined, '/<b class="made">');
  });
  await page.getByRole("searchbox").fill("onerror");
  await page.locator(".snippet").first().click();
  await shows(page, "#reader h2", tag);
  await shows(page, ".prose", tag);
  assert.equal(await page.locator(".made, #reader img, a[href^=javascript]").count(), 0);
});
