// The vectors of `cargo xtask conformance`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Archive, open, PwarcError, verify } from "pwarc";
import { sha256, test, variable } from "./support.js";

type Step =
  | { run: "verify"; valid: boolean }
  | { run: "cat"; id: string; sha256: string | null }
  | { run: "restore"; files: object | null }
  | { run: "cut" };

/** The result of `call`, or `null` if it refuses its input. A crash or a failed file call is no refusal. */
async function unlessRefused<T>(call: Promise<T>): Promise<T | null> {
  const refusals = [
    "PWARC_DAMAGED",
    "PWARC_NOT_AN_ARCHIVE",
    "PWARC_UNSUPPORTED",
    "PWARC_LIMIT",
    "PWARC_NOT_FOUND",
    "PWARC_AMBIGUOUS",
  ];
  try {
    return await call;
  } catch (error) {
    if (error instanceof PwarcError && refusals.includes(error.code)) return null;
    throw error;
  }
}

async function digestOf(path: string, read: (archive: Archive) => Promise<Buffer>): Promise<string> {
  const archive = await open(path);
  return sha256(await read(archive).finally(() => archive.close()));
}

/** Whether the step gives its expected result, or `undefined` if the package has no call for it. */
async function passes(step: Step, path: string): Promise<boolean | undefined> {
  const isSound = async () => (await unlessRefused(verify(path))) !== null;
  if (step.run === "verify") return (await isSound()) === step.valid;
  if (step.run === "cat") {
    const whole = await unlessRefused(digestOf(path, (archive) => archive.read(step.id)));
    const streamed = await unlessRefused(digestOf(path, (archive) => buffer(archive.stream(step.id))));
    return whole === step.sha256 && streamed === step.sha256;
  }
  // The package cannot restore GUNNARAF. But what restores must verify, and what is malformed must not.
  // The exception is an archive that was cut during a push, which restores although it contradicts itself.
  if (step.run === "restore" && step.files) return (await isSound()) !== path.includes("raced");
  if (step.run === "restore" && path.includes("malformed")) return !(await isSound());
  return undefined;
}

for (const format of ["pwarc", "gunnaraf", "chatbox", "parity"]) {
  test(`the vectors of ${format} pass`, async () => {
    const folder = join(variable("PWARC_VECTORS"), format);
    const vectors: { file: string; steps: Step[] }[] = JSON.parse(readFileSync(join(folder, "vectors.json"), "utf8"));
    const failed: string[] = [];
    let count = 0;
    for (const { file, steps } of vectors) {
      for (const step of steps) {
        const verdict = await passes(step, join(folder, file)).catch((error) => assert.fail(`${file}: ${error}`));
        if (verdict === false) failed.push(`${step.run} ${file}`);
        if (verdict !== undefined) count++;
      }
    }
    assert.deepEqual(failed, []);
    assert(count >= 10, `only ${count} steps ran`);
    console.log(`${format}: ${count} steps of ${vectors.length} vectors`);
  });
}
