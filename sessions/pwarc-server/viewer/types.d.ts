/** The page's state, and the replies of the HTTP API as far as the page uses them. */

/** What the address holds after `#`. */
export interface Place {
  q?: string;
  all?: string;
  exact?: string;
  regex?: string;
  state?: string;
  agent?: string;
  cwd?: string;
  /** "stats" while the charts are open. */
  view?: string;
  measure?: string;
  /** The open session. */
  key?: string;
  branch?: string;
  /** The words to find in it, the position of the current hit, and whether the list of hits is open. */
  find?: string;
  at?: string;
  hits?: string;
}

/** How far the panes are scrolled. */
export interface Scroll {
  list?: { top: number; rows: number };
  conversation?: { branch: string; index: number; top: number };
}

export interface Agent {
  name: string;
  label: string;
}

export interface About {
  agents: Agent[];
}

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
  savedBytes: number;
}

export interface Listing {
  total: number;
  sessions: Session[];
  projects: { cwd: string | null; sessions: number }[];
  problems: string[];
}

export interface Hit {
  at: number;
  role: string;
  kind: string;
  /** The companion file that has it, if it is not in the conversation. */
  file: string | null;
  /** Every second one is a match. */
  parts: string[];
}

export interface Hits {
  hits: Hit[];
  more: boolean;
}

export interface Match extends Hits {
  session: Session;
}

export interface Found {
  total: number;
  results: Match[];
  problems: string[];
}

/** An index into a terminal's palette, or red, green and blue. */
export type Color = number | number[];

export interface Span {
  text: string;
  color?: Color;
  background?: Color;
  bold?: true;
  dim?: true;
  italic?: true;
  underline?: true;
}

export interface Diff {
  path: string;
  /** Each starts with `+`, `-` or a space. A line `@` stands for lines that are left out. */
  lines: string[];
}

export interface ToolCall {
  type: "toolCall";
  id: string | null;
  name: string;
  text: string;
  diffs?: Diff[];
}

export interface ToolResult {
  type: "toolResult";
  id: string | null;
  name: string | null;
  text: string;
  spans?: Span[];
  isError: boolean;
}

export type Block =
  | { type: "text"; text: string; html?: string; spans?: Span[] }
  | { type: "thinking" | "error"; text: string }
  | { type: "image"; mimeType: string; data: string }
  | ToolCall
  | ToolResult;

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
  unreadable: number;
  start: number;
  next: number | null;
  found: number | null;
  messages: Message[];
}

export interface Status {
  expiring: { agent: string; sessions: number; from: string }[];
  due: { sessions: number };
  settings: { archiveAgeDays: number; maxLiveSizeMb: number };
  archived: Totals;
  nextAutoArchive: string | null;
}

export interface Group {
  name: string;
  live: { count: number; sizeBytes: number };
  archived: { count: number; sizeBytes: number };
  tokens: { input: number; output: number; cacheRead: number; cacheWrite: number };
}

export interface Stats {
  total: Group;
  groups: Group[];
  problems: string[];
}

export interface Plan {
  id: string;
  sessions: Session[];
  skipped: { reason: string }[];
  failed: { error: string }[];
}

export interface Run {
  archived: number;
  skipped: { reason: string }[];
  leftBehind: string[];
}

export interface Restoring {
  problems: string[];
}

export interface Deleted {
  deletedIds: string[];
  stillLiveIds: string[];
  leftBehind: string[];
  traces: string[];
  piWebIndex: string[];
  problems: string[];
}
