/** Runs `pwarc sync` and reads its reply. */

import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { type ExtensionContext, getAgentDir, type SessionManager } from "@earendil-works/pi-coding-agent";

/** The keys that every reply of `pwarc sync --json` has. */
export interface Reply {
  level: "info" | "warning" | "error";
  lines: string[];
  replaced: string[];
}

/** Runs `pwarc sync ...args` for the project of `ctx`. Every failure becomes a reply. */
export function runSync(ctx: ExtensionContext, args: string[]): Promise<Reply> {
  const program = process.env.PWARC_BIN || "pwarc";
  const all = ["sync", ...args, "--json", ...(ctx.isProjectTrusted() ? ["--trust-project"] : [])];
  const options = { cwd: ctx.cwd, env: childEnvironment(ctx), maxBuffer: 256 << 20 };
  return new Promise((done) => {
    const child = execFile(program, all, options, (error, stdout, stderr) => {
      const missing = error?.code === "ENOENT" && `Cannot run ${program}: put pwarc on PATH, or set PWARC_BIN to it.`;
      const text = missing || stderr.trim() || error?.message || stdout.trim();
      done(parse(stdout) ?? { level: error ? "error" : "info", lines: [text], replaced: [] });
    });
    child.stdin?.end();
  });
}

/** The environment for pwarc. It names this Pi's folders, because Pi's command line may have changed them. */
function childEnvironment(ctx: ExtensionContext): NodeJS.ProcessEnv {
  const sessions = (ctx.sessionManager as Partial<SessionManager>).getCustomSessionDir?.();
  return {
    ...process.env,
    PI_CODING_AGENT_DIR: resolve(getAgentDir()),
    ...(sessions && { PI_CODING_AGENT_SESSION_DIR: resolve(sessions) }),
  };
}

function parse(stdout: string): Reply | undefined {
  try {
    const reply = JSON.parse(stdout);
    return Array.isArray(reply.lines) && Array.isArray(reply.replaced) ? reply : undefined;
  } catch {
    return undefined;
  }
}

/** Splits at spaces outside quotes. Nothing is expanded, and a backslash is itself, as in Windows paths. */
export function splitWords(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
