// Exports the same chats from memory with fflate and with this package.
//
// Usage: node --expose-gc export.mjs PEER BACKUP.zip OUTPUT_DIR

import { pathToFileURL } from "node:url";
import { writeBackup } from "pwarc";
import { loadChats, measure } from "./measure.mjs";

const [peer = "", input = "", out = ""] = process.argv.slice(2);
/** @type {typeof import("../../peers/chatbox-fflate-export.mjs")} */
const { exportWithFflate } = await import(pathToFileURL(peer).href);
const data = await loadChats(input);
await measure("writeBackup", () => writeBackup(data, `${out}/ours.zip`));
await measure("fflate", () => exportWithFflate(data, `${out}/fflate.zip`));
