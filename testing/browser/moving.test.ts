/** Getting around the viewer: history, the keyboard, narrow windows, and a server that goes away. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { CLAUDE_ID, focusIsOn, open, press, RAIN, read, shows, turns } from "./page.ts";
import type { Home } from "./viewer.ts";

function addMany(home: Home): void {
  for (let n = 0; n < 130; n++) home.add(`id-${n}-`, `Session ${n}.`, turns(1), new Date(Date.UTC(2025, 0, 200 - n)));
}

const scrollTop = (page: Page, selector: string) => page.locator(selector).evaluate((pane) => pane.scrollTop);

test("the filters and the open session survive a reload, Back and Forward", async (t) => {
  const { page } = await open(t, (home) => {
    home.addClaude(CLAUDE_ID, "Rain in Claude");
    home.add("pi", "Rain in Pi", [{ role: "user", content: "rain" }]);
  });
  const search = page.getByRole("searchbox", { name: "Search sessions" });
  const agent = page.locator("#filters [name=agent]");
  const state = page.getByLabel("State");
  const expect = async (count: string, values: string[]) => {
    await shows(page, "#count", RegExp(`^${count}$`));
    assert.deepEqual(await Promise.all([search, agent, state].map((field) => field.inputValue())), values);
    assert.equal(await page.locator("#projects [aria-current=true] span").innerText(), "work");
  };
  await page.getByRole("link", { name: /^work/ }).click();
  await state.selectOption("live");
  await agent.selectOption("claude");
  await search.fill("rain");
  await expect("Found in 1 session of work", ["rain", "claude", "live"]);
  await read(page, "Rain in Claude");

  await page.reload();
  await shows(page, "#reader h2", "Rain in Claude");
  await expect("Found in 1 session of work", ["rain", "claude", "live"]);
  await page.goBack();
  await shows(page, "#reader", "Choose a session");
  await page.goBack();
  await expect("1 session of work", ["", "claude", "live"]);
  await page.goBack();
  await expect("2 sessions of work", ["", "", "live"]);
  await page.goForward();
  await page.goForward();
  await expect("Found in 1 session of work", ["rain", "claude", "live"]);
});

test("both panes keep their scroll position through archiving, a reload and Back", async (t) => {
  const { page } = await open(t, (home) => {
    addMany(home);
    home.add("long", "Long", turns(400), new Date("2020-01-01"));
  });
  await page.locator("#list article").last().scrollIntoViewIfNeeded();
  await read(page, "Long");
  const listTop = await scrollTop(page, "#list");
  const turn = page.getByText("turn 60.");
  await turn.evaluate((element) => element.scrollIntoView());
  const turnTop = (await turn.boundingBox())?.y ?? 0;
  await page.waitForFunction(() => history.state?.conversation?.index >= 59);
  const isInPlace = async (tolerance: number) => {
    await shows(page, "#list [aria-current=true]", "Long");
    await turn.waitFor();
    assert.equal(await scrollTop(page, "#list"), listTop);
    assert.ok(Math.abs(((await turn.boundingBox())?.y ?? 0) - turnTop) < tolerance);
  };
  await page.reload();
  await isInPlace(2);
  await read(page, "Session 129.");
  await page.goBack();
  await isInPlace(2);
  await press(page, "Archive");
  await shows(page, "#list .badge", "archived");
  await shows(page, "#heading", "Archived");
  // The heading loses its line with the resume command.
  await isInPlace(50);
});

test("the keyboard moves in the list, into the conversation and back, and dialogs return the focus", async (t) => {
  const { page } = await open(t, addMany);
  await page.keyboard.press("/");
  for (let n = 0; n < 7; n++) await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  await shows(page, "#reader h2", "Session 0.");
  await focusIsOn(page, "#content");
  await page.keyboard.press("Escape");
  await focusIsOn(page, "#list [aria-current=true]");
  assert.equal(await page.locator("#list a:not([tabindex='-1'])").count(), 1);

  await page.locator("#due button").press("Enter");
  await focusIsOn(page, "dialog [value=no]");
  await page.keyboard.press("Escape");
  await focusIsOn(page, "#due button");

  await page.getByRole("button", { name: "Archive", exact: true }).press("Enter");
  await page.getByRole("button", { name: "Delete" }).waitFor();
  await focusIsOn(page, "#content");
  await page.getByRole("button", { name: "Delete" }).press("Enter");
  await focusIsOn(page, "dialog [value=no]");
  await page.keyboard.press("Escape");
  await focusIsOn(page, "#heading .caution");
});

test("a narrow window gives each pane its whole width, and always has a way back", async (t) => {
  const { page, url } = await open(t, undefined, 420);
  const widthOf = async (selector: string) => (await page.locator(selector).boundingBox())?.width ?? 0;
  assert.ok((await widthOf("#list")) >= 418);
  await press(page, "Projects and archiving");
  await page.getByRole("link", { name: /^weather-station/ }).click();
  await shows(page, "#count", "2 sessions of weather-station");
  await read(page, RAIN);
  assert.equal(await widthOf("#content"), 420);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420);
  await page.getByRole("link", { name: "← Sessions" }).click();
  await shows(page, "#count", "2 sessions of weather-station");

  await page.goto(`${url}#key=missing`);
  await shows(page, "#content .failure", "missing");
  await page.getByRole("link", { name: "Back to the list" }).click();
  await shows(page, "#count", "5 sessions");
});

test("the page says when the server has stopped or was restarted, and what to do", async (t) => {
  const { home, page, url } = await open(t);
  await read(page, RAIN);
  await home.stop();
  await shows(page, "#offline", /has stopped.*pwarc serve/);
  await press(page, "Export");
  await press(page, /^Original/);
  await shows(page, "#toast", "has stopped");

  await home.serve(new URL(url).port);
  await shows(page, "#offline", /was restarted.*Open the new one/);
  await page.reload();
  await shows(page, "body", /This address has expired.*pwarc serve/s);
});
