/** Draws docs/images/viewer.png from invented sessions: `npm --prefix testing run screenshot [-- FILE light|dark]`. */

import { join } from "node:path";
import { Home, launch, ROOT } from "./viewer.ts";

const [path = join(ROOT, "docs/images/viewer.png"), scheme] = process.argv.slice(2);

const MORE = [
  ["weather-station", "Calibrate the wind vane"],
  ["trail-map", "Contour lines overlap the labels"],
  ["recipe-box", "Import recipes from a photo"],
  ["trail-map", "Cache tiles for offline use"],
  ["weather-station", "Frost warning by text message"],
  ["dotfiles", "Why is my shell slow to start?"],
  ["trail-map", "Elevation profile is off by one point"],
  ["recipe-box", "Plan a week of dinners"],
  ["weather-station", "Back up the readings every night"],
] as const;

/** A long build log. */
function log(lines: number): string {
  const took = (line: number) => ((line * line * 7919) % 1_000_003) / 1000;
  return Array.from({ length: lines }, (_, line) => `step ${line}: passed in ${took(line)} ms`).join("\n");
}

const home = new Home();
const browser = await launch();
try {
  for (const [index, [project, title]] of MORE.entries()) {
    const output = { role: "toolResult", content: [{ type: "text", text: log(20_000 + ((index * 37_000) % 90_000)) }] };
    const time = new Date(Date.UTC(2026, 1, 25 - 9 * index));
    home.add(
      `invented-${index}`,
      title,
      [{ role: "user", content: title }, output],
      time,
      `/home/user/code/${project}`,
    );
  }
  home.pwarc("sessions", "archive", "--age-days", "0");
  home.pwarc("sessions", "restore", "019e8224", "019d7c40");
  // Its Chinese title would be drawn as boxes on a machine without a font for it.
  home.pwarc("sessions", "hide", "019e46fd");
  const page = await browser.newPage({
    colorScheme: scheme === "dark" ? "dark" : "light",
    locale: "en-GB",
    timezoneId: "UTC",
    viewport: { width: 1360, height: 850 },
    deviceScaleFactor: 1.5,
  });
  await page.goto(await home.serve());
  await page.getByText("Missing bar in the rain chart").click();
  await page.locator("summary", { hasText: "edit" }).click();
  await page.locator("#content").evaluate((element) => element.scrollTo(0, 0));
  await page.locator("#due p").first().waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({ path });
} finally {
  await browser.close();
  await home.remove();
}
