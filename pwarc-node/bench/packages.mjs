// Packs, verifies and reads with peers/pwarc-node.mjs and with this package, as an app that is running already would.
//
// Usage: node --expose-gc packages.mjs PEER SESSIONS ID OUTPUT_DIR

import { pathToFileURL } from "node:url";
import { open, pack, verify } from "pwarc";
import { measure } from "./measure.mjs";

/** One read is too short to time. */
const READS = 100;

const [peerFile = "", sessions = "", id = "", out = ""] = process.argv.slice(2);
/** @type {typeof import("../../peers/pwarc-node.mjs")} */
const peer = await import(pathToFileURL(peerFile).href);
const file = `${out}/peer.pwarc`;

await measure("Pack", async () => peer.commands.pack?.(sessions, file));
await measure("Pack", () => pack([sessions], `${out}/ours.pwarc`));
await measure("Verify", async () => peer.commands.verify?.(file));
await measure("Verify", () => verify(file));

const reading = `Open and read one small entry, ${READS} times`;
await measure(reading, async () => {
  for (let count = 0; count < READS; count++) peer.read(file, id);
});
await measure(reading, async () => {
  for (let count = 0; count < READS; count++) {
    const archive = await open(file);
    await archive.read(id);
    await archive.close();
  }
});
