// pi-web's archive pass: moves the sessions that are old or large into packages, except those that the app has open.
//
// Usage: node archive-pass.mjs STORE SESSIONS [OPEN_ID]...

import { openStore } from "pwarc";

const [folder, sessions, ...openIds] = process.argv.slice(2);
const shutdown = new AbortController();
process.once("SIGINT", () => shutdown.abort());

const store = await openStore({ store: folder, sessions, agents: ["pi"] });
try {
  const { candidates } = await store.status();
  const ids = candidates.map((session) => session.sessionId).filter((id) => !openIds.includes(id));
  if (ids.length === 0) {
    console.log("nothing is due");
  } else {
    const report = await store.archive({ ids, signal: shutdown.signal });
    console.log(`archived ${report.archived.length} sessions in ${report.packages.length} packages`);
    for (const { sessionId, reason } of report.skipped) console.log(`left ${sessionId}: ${reason}`);
  }
} finally {
  await store.close();
}
