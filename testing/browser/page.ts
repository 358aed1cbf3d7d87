/** Opens the viewer for a test, and the steps that the tests share. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, type TestContext } from "node:test";
import type { Page } from "playwright-core";
import { Home, launch } from "./viewer.ts";

export const RAIN = "Missing bar in the rain chart";
export const CLAUDE_ID = "11111111-1111-4111-8111-111111111111";
export const CODEX_ID = "22222222-2222-7222-8222-222222222222";

const browser = await launch();
after(() => browser.close());

/** Opens the page on a new home. A script error, or a request that leaves the server, fails the test. */
export async function open(t: TestContext, prepare: (home: Home) => void = () => {}, width = 1400) {
  const home = new Home();
  const page = await browser.newPage({ locale: "en-GB", viewport: { width, height: 900 } });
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
  await page.locator("#due button").waitFor({ state: "attached" });
  await shows(page, "#count", "session");
  return { home, page, url };
}

export const press = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true }).click();
export const shows = (page: Page, selector: string, hasText: string | RegExp) =>
  page.locator(selector, { hasText }).first().waitFor();

export async function read(page: Page, title: string): Promise<void> {
  await page.locator("#list h3", { hasText: title }).click();
  await shows(page, "#reader h2", title);
}

/** Waits until the keyboard focus is on something that matches `selector`. */
export const focusIsOn = (page: Page, selector: string) => page.locator(`${selector}:focus`).waitFor();

/** Chooses from the Export menu, and gives what the browser saved. */
export async function exported(page: Page, name: RegExp): Promise<Buffer> {
  await press(page, "Export");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
  return readFileSync(await download.path());
}

/** `count` prompts, of which number n says `text(n)`. */
export function turns(count: number, text = (n: number) => `turn ${n}.`) {
  return Array.from({ length: count }, (_, n) => ({ role: "user", content: text(n) }));
}
