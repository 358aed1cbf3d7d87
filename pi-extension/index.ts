/** `/session-sync`, syncing at start and at quit, and the markers of open sessions. The sync itself is pwarc's. */

import { statSync } from "node:fs";
import { resolve } from "node:path";
import {
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  getAgentDir,
} from "@earendil-works/pi-coding-agent";
import { Marker } from "./marker.ts";
import { type Reply, runSync, splitWords } from "./pwarc.ts";

/** What each subcommand may change: nothing, the sync's own state, or sessions too. */
const SUBCOMMANDS = new Map<string, "nothing" | "state" | "sessions">([
  ["status", "nothing"],
  ["sync", "sessions"],
  ["conflicts", "nothing"],
  ["resolve", "sessions"],
  ["undelete", "sessions"],
  ["prune", "state"],
  ["checkpoint", "state"],
  ["unlock", "state"],
  ["init", "state"],
  ["reload", "state"],
]);
const STALE = "This session was replaced on disk. Prompts wait until you run /session-sync reload.";

type Prompt = Parameters<ExtensionAPI["sendUserMessage"]>[0];

export default function (pi: ExtensionAPI): void {
  let marker: Marker | undefined;
  /** The call that may replace this session's file, while it runs. */
  let running: Promise<Reply> | undefined;
  /** Whether the file has been replaced, so that the session in memory is out of date. */
  let stale = false;
  let reloadFailed = false;
  /** Prompts that came during a sync. If they were sent at once, they would continue the old conversation. */
  const held: Prompt[] = [];

  /** Runs `pwarc sync`, and notes whether that replaced the file of the open session. */
  async function sync(ctx: ExtensionContext, args: string[], mayReplaceOwn: boolean): Promise<Reply> {
    const file = mayReplaceOwn ? ctx.sessionManager.getSessionFile() : undefined;
    if (file === undefined) return runSync(ctx, args);
    const before = inodeOf(file);
    running = runSync(ctx, [...args, "--replace-open", resolve(file)]);
    const reply = await running;
    running = undefined;
    // Look at the file too, because pwarc may have been stopped before it could reply.
    stale ||= reply.replaced.includes(resolve(file)) || inodeOf(file) !== before;
    return reply;
  }

  /** Sends the prompts that had to wait. */
  async function sendHeldPrompts(target: {
    sendUserMessage(...args: Parameters<ExtensionAPI["sendUserMessage"]>): unknown;
  }) {
    for (const prompt of held.splice(0)) {
      await target.sendUserMessage(prompt, { deliverAs: "followUp", expandPromptTemplates: true });
    }
  }

  async function reload(ctx: ExtensionCommandContext, reply?: Reply): Promise<void> {
    const file = ctx.sessionManager.getSessionFile();
    if (file === undefined || inodeOf(file) === undefined) return ctx.ui.notify("This session has no file.", "info");
    try {
      const { cancelled } = await ctx.switchSession(file, {
        async withSession(fresh) {
          show(fresh, { level: "info", ...reply, lines: [...(reply?.lines ?? []), "Reloaded this session."] });
          await sendHeldPrompts(fresh);
        },
      });
      if (cancelled) show(ctx, { level: "warning", lines: [...(reply?.lines ?? []), stale ? STALE : "Not reloaded."] });
    } finally {
      reloadFailed = stale;
    }
  }

  pi.on("session_start", async (event, ctx) => {
    marker?.remove();
    marker = new Marker(getAgentDir(), ctx.sessionManager.getSessionFile());
    if (event.reason !== "startup") return;
    // A Pi without an interface answers one prompt and ends, so it could not wait for a reload.
    show(ctx, await sync(ctx, ["--on", "startup"], ctx.hasUI));
    // Pi lets only a command switch sessions, so the reload has to go through one.
    if (stale) setTimeout(() => pi.sendUserMessage("/session-sync reload", { expandPromptTemplates: true }));
    else await sendHeldPrompts(pi);
  });

  pi.on("session_shutdown", async (event, ctx) => {
    try {
      await running;
      if (event.reason !== "quit") return;
      const reply = await sync(ctx, ["--on", "shutdown"], ctx.isIdle());
      // Pi has closed its screen by now, so a warning, such as one about held-back deletions, goes to standard error.
      if (reply.level !== "info") process.stderr.write(`session-sync: ${reply.lines.join("\n")}\n`);
    } finally {
      marker?.remove();
    }
  });

  pi.on("input", (event, ctx) => {
    if (!running && !stale) return { action: "continue" };
    held.push([{ type: "text", text: event.text }, ...(event.images ?? [])]);
    if (reloadFailed) ctx.ui.notify(STALE, "warning");
    return { action: "handled" };
  });
  const cancelUnlessSettled = () => (running || stale ? { cancel: true } : undefined);
  pi.on("session_before_compact", cancelUnlessSettled);
  pi.on("session_before_fork", cancelUnlessSettled);
  pi.on("session_before_tree", cancelUnlessSettled);
  pi.on("session_before_switch", () => (running ? { cancel: true } : undefined));

  pi.registerCommand("session-sync", {
    description: `Sync sessions with the mirror: ${[...SUBCOMMANDS.keys()].join(", ")}`,
    getArgumentCompletions: (prefix) =>
      [...SUBCOMMANDS.keys()].filter((name) => name.startsWith(prefix)).map((name) => ({ value: name, label: name })),
    async handler(text, ctx) {
      const [name = "status", ...rest] = splitWords(text);
      const changes = SUBCOMMANDS.get(name);
      if (changes === undefined) {
        return ctx.ui.notify(`Usage: /session-sync ${[...SUBCOMMANDS.keys()].join(" | ")}`, "error");
      }
      if (changes === "nothing") return show(ctx, await runSync(ctx, [name, ...rest]));
      if (running || !ctx.isIdle() || ctx.hasPendingMessages()) {
        return ctx.ui.notify(`Pi is busy. Run /session-sync ${name} when it has finished.`, "warning");
      }
      if (name === "reload") return reload(ctx);
      const reply = await sync(ctx, name === "sync" ? rest : [name, ...rest], changes === "sessions");
      if (stale) return reload(ctx, reply);
      show(ctx, reply);
      await sendHeldPrompts(pi);
    },
  });
}

function show(ctx: ExtensionContext, { level, lines }: Pick<Reply, "level" | "lines">): void {
  if (lines.length === 0) return;
  if (ctx.hasUI) ctx.ui.notify(lines.join("\n"), level);
  else process.stderr.write(`session-sync: ${lines.join("\n")}\n`);
}

/** The file's inode number, which changes when the file is replaced, but not when Pi appends to it. */
function inodeOf(file: string): bigint | undefined {
  return statSync(file, { bigint: true, throwIfNoEntry: false })?.ino;
}
