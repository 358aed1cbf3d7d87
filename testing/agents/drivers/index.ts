import type { Agent } from "./agent.ts";
import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { pi } from "./pi.ts";

/** The agents whose files pwarc may remove. */
export const AGENTS: Agent[] = [claude, codex, pi];
