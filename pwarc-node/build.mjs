// Builds the package into dist/: the addon with cargo, and the JavaScript with its types from js/.
//
// Usage: npm run build [-- ADDON]
// ADDON is the path of a library that cargo has built already, such as ../target/debug/libpwarc_node.so.

import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** @param {string} path */
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Builds the addon, and gives its path. */
function buildAddon() {
  const args = [
    "build",
    "--release",
    "--locked",
    "--package",
    "pwarc-node",
    "--message-format=json-render-diagnostics",
  ];
  const output = execFileSync(process.env.CARGO ?? "cargo", args, {
    cwd: here("."),
    encoding: "utf8",
    maxBuffer: 1 << 28,
    stdio: ["ignore", "pipe", "inherit"],
  });
  /** @type {{ target?: { name: string }, filenames?: string[] }[]} */
  const messages = output
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const files = messages.find((message) => message.target?.name === "pwarc_node")?.filenames;
  const addon = files?.find((file) => /\.(so|dylib|dll)$/.test(file));
  if (!addon) throw new Error("cargo built no library for pwarc-node");
  return addon;
}

const addon = process.argv[2] ?? buildAddon();
rmSync(here("dist"), { recursive: true, force: true });
execFileSync(process.execPath, [here("node_modules/typescript/bin/tsc"), "--project", here(".")], { stdio: "inherit" });
copyFileSync(addon, here(`dist/pwarc.${process.platform}-${process.arch}.node`));
