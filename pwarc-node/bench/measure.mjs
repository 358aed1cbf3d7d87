// Times calls inside the process. Each result is printed as a line of JSON, for xtask/src/bench/node.rs.

import { setTimeout as sleep } from "node:timers/promises";
import { openBackup } from "pwarc";

/**
 * Runs `work`, and prints how long it took and the longest time for which the event loop did not turn.
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} work
 */
export async function measure(name, work) {
  // The garbage of the preparation is not the call's.
  globalThis.gc?.();
  await sleep(5);
  const cpuBefore = process.cpuUsage();
  const start = performance.now();
  let lastTurn = start;
  let heldMs = 0;
  const turn = () => {
    const now = performance.now();
    heldMs = Math.max(heldMs, now - lastTurn);
    lastTurn = now;
  };
  const timer = setInterval(turn, 1);
  const result = await work();
  turn();
  clearInterval(timer);
  const { user, system } = process.cpuUsage(cpuBefore);
  console.log(JSON.stringify({ name, seconds: (lastTurn - start) / 1e3, cpuSeconds: (user + system) / 1e6, heldMs }));
  return result;
}

/**
 * The contents of a backup as the app holds them: chats as objects, and images as data URLs.
 * @param {string} path
 */
export async function loadChats(path) {
  const backup = await openBackup(path);
  const chats = await Promise.all(backup.chats.map((chat) => backup.chat(chat.id)));
  /** @type {Map<string, string>} */
  const blobs = new Map();
  for (const key of backup.resources.flatMap((resource) => resource.keys)) {
    const { mimeType, data } = await backup.resource(key);
    blobs.set(key, `data:${mimeType};base64,${data.toString("base64")}`);
  }
  await backup.close();
  return { chats, blobs };
}
