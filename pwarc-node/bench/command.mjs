// The commands of peers/pwarc-node.mjs through this package, so that the two can be timed as whole processes.
//
// Usage: node command.mjs pack DIR FILE | verify FILE | cat FILE ID

import { open, pack, verify } from "pwarc";

const [command, first = "", second = ""] = process.argv.slice(2);
if (command === "pack") await pack([first], second);
else if (command === "verify") await verify(first);
else if (command === "cat") process.stdout.write(await (await open(first)).read(second));
else throw new Error(`unknown command ${command}`);
