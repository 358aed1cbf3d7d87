/** An extension that gives Pi a model without a network. Asked to "think forever", it does so until aborted. */

import { once } from "node:events";
import { fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  const faux = fauxProvider({ provider: "faux", models: [{ id: "faux-1" }] });
  faux.setResponses(
    Array.from({ length: 20 }, () => async (context, options) => {
      const forever = JSON.stringify(context.messages.at(-1)).includes("think forever");
      if (forever && options?.signal && !options.signal.aborted) await once(options.signal, "abort");
      return fauxAssistantMessage("Done.");
    }),
  );
  pi.registerProvider(faux.provider);
}
