/** A Pi extension with the command `/undo`. It branches before the last prompt as `/tree` does, which RPC mode lacks. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.registerCommand("undo", {
    handler: async (_args, context) => {
      const branch = context.sessionManager.getBranch();
      const prompt = branch.findLast((entry) => entry.type === "message" && entry.message.role === "user");
      if (!prompt) throw new Error("there is no prompt to undo");
      await context.navigateTree(prompt.id);
      context.ui.notify("undone", "info");
    },
  });
}
