// The entry for `import`. It gives the very objects that `require` gives, so a program that does both has one copy.
// Importing the CommonJS entry directly would make Node scan its source, which takes longer than loading it.

import { createRequire } from "node:module";

const pwarc: typeof import("./index.js") = createRequire(import.meta.url)("./index.js");

export const {
  convertBackup,
  generateKey,
  mergeBackups,
  open,
  openBackup,
  openStore,
  PwarcError,
  pack,
  remove,
  unpack,
  verify,
  writeBackup,
} = pwarc;

export default pwarc;
