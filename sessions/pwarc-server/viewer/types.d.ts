/** The replies of the HTTP API, as far as the page uses them. */

export interface Session {
  key: string;
  sessionId: string;
  agent: string | null;
  cwd: string | null;
  title: string | null;
  modified: string;
  sizeBytes: number;
  hasArchivedCopy: boolean;
  archived: boolean;
  hidden: boolean;
  path: string;
}

export interface Totals {
  sessions: number;
  sizeBytes: number;
  storedBytes: number;
}

export interface Listing {
  total: number;
  sessions: Session[];
  projects: { cwd: string | null; sessions: number }[];
  problems: string[];
}

export interface Hit {
  at: number;
  /** Every second one is a match. */
  parts: string[];
}

export interface Found {
  total: number;
  results: { session: Session; hits: Hit[]; more: boolean }[];
  problems: string[];
}

export type Block =
  | { type: "text"; text: string; html?: string }
  | { type: "thinking" | "error"; text: string }
  | { type: "toolCall"; id: string | null; name: string; text: string }
  | { type: "toolResult"; id: string | null; name: string | null; text: string; isError: boolean }
  | { type: "image"; mimeType: string; data: string };

export interface Message {
  role: string;
  timestamp: string | null;
  label: string | null;
  blocks: Block[];
}

export interface Page {
  session: Session;
  branch: "active" | "all";
  total: number;
  offBranch: number;
  start: number;
  next: number | null;
  found: number | null;
  messages: Message[];
}

export interface Status {
  candidates: { sizeBytes: number }[];
  settings: { archiveAgeDays: number; maxLiveSizeMb: number };
  archived: Totals;
  nextAutoArchive: string | null;
}

export interface Run {
  archived: number;
  skipped: { sessionId: string; reason: string }[];
  leftBehind: string[];
}

export interface Deleted {
  stillLiveIds: string[];
  leftBehind: string[];
  piWebIndex: string[];
  problems: string[];
}
