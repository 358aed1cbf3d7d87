// Generated from the Rust types by `UPDATE_TYPES=1 cargo test -p pwarc-node`. Do not edit.

/**
 * The name of an agent, such as `pi`, `claude` or `codex`.
 */
export type AgentName = string;

/**
 * Any JSON value, as the app wrote it.
 */
export type AnyJson = unknown;

/**
 * What an archiving pass would do.
 */
export type ArchivePlan = { dryRun: boolean,
/**
 * The sessions that are archived, or in a dry run would be.
 */
archived: Array<Session>,
/**
 * The live sessions that stay, and are copied because one of the others continues them.
 */
needed: Array<Session>,
/**
 * How many files go with the sessions, such as the transcripts of their subagents.
 */
companions: number,
/**
 * What lies in a folder with a session's name, and is not archived with it.
 */
leftBehind: Array<string>, skipped: Array<Skipped>, failed: Array<Failure>,
/**
 * What could not be read.
 */
problems: Array<string>, };

/**
 * What an archiving pass did.
 */
export type ArchiveReport = {
/**
 * The archived copies that were there already.
 */
unchanged: Array<Session>,
/**
 * How many sessions had their originals removed.
 */
removed: number, packages: Array<NewPackage>, dryRun: boolean,
/**
 * The sessions that are archived, or in a dry run would be.
 */
archived: Array<Session>,
/**
 * The live sessions that stay, and are copied because one of the others continues them.
 */
needed: Array<Session>,
/**
 * How many files go with the sessions, such as the transcripts of their subagents.
 */
companions: number,
/**
 * What lies in a folder with a session's name, and is not archived with it.
 */
leftBehind: Array<string>, skipped: Array<Skipped>, failed: Array<Failure>,
/**
 * What could not be read.
 */
problems: Array<string>, };

/**
 * The request of a call that takes only an archive.
 */
export type ArchiveRequest = { archive: string, options: NoOptions, };

export type ArchiveSettings = {
/**
 * Takes these sessions, of any agent, age and size, in place of those that are due. It must not be empty.
 */
ids: Array<JsString> | null,
/**
 * A session is due after this many days without activity. The default is the store's setting, or else 90.
 */
ageDays: number | null,
/**
 * A session is due above this many MiB. The default is the store's setting, or else 20.
 */
maxLiveSizeMb: number | null,
/**
 * Takes what is due of these agents. The default is the store's setting, or else Pi.
 */
agents: Array<AgentName> | null,
/**
 * Makes a backup: leaves the originals in place, and copies open sessions too.
 */
keep: boolean, preset: Preset | null, };

export type BackupIndex = { exportedAt: string | null, items: Array<string> | null, chats: Array<ChatListing>, resources: Array<ResourceListing>, };

/**
 * A part of the app's data, by the name that Chatbox gives it. `key` stands for API keys and other credentials.
 */
export type BackupItem = "setting" | "key" | "conversations" | "copilot";

export type BackupSettings = {
/**
 * What to write. The default is `conversations` and `copilot`: Chatbox erases a device's keys when it imports
 * `setting` without `key`.
 */
items: Array<BackupItem> | null,
/**
 * Writes only the chats with these ids, and no copilots unless `items` asks for them.
 */
ids: Array<JsString> | null,
/**
 * Leaves out a damaged chat or resource with a warning, where by default the call fails.
 */
skipBroken: boolean,
/**
 * Writes the chats of a legacy backup without their images. Chatbox removes those when it imports the chats.
 */
withoutImages: boolean,
/**
 * Replaces the output if it exists.
 */
force: boolean,
/**
 * The public keys to encrypt for. By default the output is encrypted as the inputs are.
 */
encryptTo: Keys | null,
/**
 * Writes an unencrypted backup, although an input or the replaced file is encrypted.
 */
noEncryption: boolean,
/**
 * Does all the work, and writes nothing.
 */
dryRun: boolean, };

export type Block = {
/**
 * The command's name for the block's `type`, such as `tool call`.
 */
kind: string, } & ({ "type": "text", text: string, } | { "type": "thinking", text: string, } | { "type": "toolCall", id: string | null, name: string, text: string, } | { "type": "toolResult", id: string | null, name: string | null, text: string, isError: boolean, } | { "type": "image", mimeType: string, data: string, } | { "type": "error", text: string, });

export type BufferEntry = { id: JsString, path: JsString, size: number, mtimeMs: number, };

/**
 * What is known of a chat without reading it.
 */
export type ChatListing = { id: JsString, name: JsString,
/**
 * The size of its JSON.
 */
size: number,
/**
 * Its record in the app's list, with fields such as `starred`, `sortOrder` and `createdAt`.
 */
record: { id: string; [field: string]: unknown }, };

/**
 * The name of a codec.
 */
export type CodecName = "brotli" | "zstd" | "jsonl" | "deflate" | "stored";

/**
 * The messages of a session, or some of them.
 */
export type Conversation = { session: Session,
/**
 * Whether every branch is included. That is also so if `at` lies on one that was left.
 */
branches: boolean,
/**
 * How many messages there are, whatever the start and the limit.
 */
total: number,
/**
 * The index of the first of `messages`.
 */
start: number,
/**
 * How many lines of the file are not JSON, and are left out.
 */
unreadable: number, messages: Array<Message>, };

export type ConversationRequest = { id: JsString, options: Partial<ConversationSettings>, };

export type ConversationSettings = {
/**
 * Also gives the turns that were undone or replaced, with everything in the file's order.
 */
branches: boolean,
/**
 * The index of the first message to give.
 */
start: number,
/**
 * Starts at a hit of a search instead, by its `at`.
 */
at: number | null,
/**
 * The most messages to give. The default is all.
 */
limit: number | null, };

/**
 * One piece of damage.
 */
export type Damage = {
/**
 * `null` if it is about the whole file.
 */
entry: string | null, error: string, };

export type DeleteRequest = { ids: Array<JsString>, options: NoOptions, };

/**
 * What a deletion did, or would do.
 */
export type Deletion = { dryRun: boolean, deleted: Array<Session>,
/**
 * The live sessions with the same ids, which are never touched.
 */
stillLive: Array<Session>,
/**
 * How many other archived files go with the sessions.
 */
companions: number,
/**
 * The folders with a deleted session's name, which are never touched.
 */
leftBehind: Array<string>,
/**
 * The agent's own files that still hold text of a deleted session.
 */
traces: Array<string>,
/**
 * The files of pi-web's index, which are removed because they name a deleted session.
 */
piWebIndex: Array<string>, failed: Array<Failure>,
/**
 * What could not be read. A package among them may hold another copy of a deleted session.
 */
problems: Array<string>, };

/**
 * One file in a package.
 */
export type Entry = {
/**
 * The manifest calls it `sessionId`.
 */
id: JsString,
/**
 * Its position among the package's entries.
 */
index: number,
/**
 * Where the file was. This is any text that the writer chose: never write to it unchecked.
 */
path: JsString, size: number,
/**
 * The bytes that it takes in the package.
 */
storedSize: number,
/**
 * 0 if the time is not known.
 */
mtimeMs: number, sha256: string,
/**
 * `null` for an empty entry of a dense package.
 */
codec: string | null, };

export type EntryRequest = { id: JsString,
/**
 * Tells apart the entries to which another writer gave one id.
 */
index: number | null, options: NoOptions, };

/**
 * The `code` of an error. Codes may be added in later versions, but none changes its meaning.
 */
export type ErrorCode = "PWARC_INVALID_ARGUMENT" | "PWARC_NOT_AN_ARCHIVE" | "PWARC_DAMAGED" | "PWARC_UNSUPPORTED" | "PWARC_LIMIT" | "PWARC_NOT_FOUND" | "PWARC_AMBIGUOUS" | "PWARC_EXISTS" | "PWARC_CHANGED" | "PWARC_MISSING_KEY" | "PWARC_WRONG_KEY" | "PWARC_UNENCRYPTED" | "PWARC_UNKNOWN_RECIPIENTS" | "PWARC_REPAIR_DUE" | "PWARC_IMAGES_LEFT_BEHIND" | "PWARC_CREDENTIALS" | "PWARC_UNCONFIRMED" | "PWARC_CLOSED" | "PWARC_IO" | "PWARC_INTERNAL" | "ABORT_ERR" | "ENOENT" | "EACCES" | "ENOSPC" | "EROFS";

/**
 * The live sessions that their agent will delete by itself, and of which the store has no copy.
 */
export type Expiring = { agent: string, count: number, sizeBytes: number, cleanupDays: number,
/**
 * From when the first of them may be deleted.
 */
first: string, };

/**
 * The part of a batch that failed.
 */
export type Failure = { id: string, error: string, };

/**
 * Which sessions to list or search.
 */
export type FilterSettings = {
/**
 * Only sessions in or below this absolute path. Other text may be any part of a project's path.
 */
project: string | null, agent: AgentName | null,
/**
 * Only sessions that were last active at or after this time.
 */
since: Time | null,
/**
 * Only sessions that were last active before this time.
 */
before: Time | null,
/**
 * Only archived sessions if true, and only live ones if false.
 */
archived: boolean | null,
/**
 * Takes hidden sessions too.
 */
hidden: boolean,
/**
 * Only the first so many sessions.
 */
limit: number | null, };

/**
 * The result of a search.
 */
export type Found = {
/**
 * The best comes first.
 */
matches: Array<Match>,
/**
 * How many sessions match, whatever the limit.
 */
total: number,
/**
 * What could not be searched.
 */
problems: Array<string>, };

/**
 * One place in a session that matches.
 */
export type Hit = { at: number,
/**
 * The command's name for `at`.
 */
offset: number, role: string, kind: string, timestamp: string | null, snippet: string,
/**
 * The byte ranges of `snippet` that match.
 */
highlights: Array<[number, number]>,
/**
 * The snippet cut at those ranges, for clients that do not count text in bytes. Every second part is a match.
 */
parts: Array<string>,
/**
 * The subagent's file or companion file that it is in, if it is not in the conversation itself.
 */
file: string | null, };

/**
 * The request of a call that takes only an id or a key.
 */
export type IdRequest = { id: JsString, options: NoOptions, };

/**
 * A string that may hold lone surrogates.
 */
export type JsString = string;

/**
 * A pair of age keys.
 */
export type KeyPair = {
/**
 * The text of a key file, for the option `identity`. Without it, nobody can open what is encrypted.
 */
secretKey: string,
/**
 * For the option `encryptTo`.
 */
publicKey: string, };

/**
 * One or more age keys. Each is the key itself, or the path of a file of keys.
 */
export type Keys = string | Array<string>;

export type ListRequest = { options: Partial<FilterSettings>, };

/**
 * Live and archived sessions.
 */
export type Listing = {
/**
 * The latest comes first.
 */
sessions: Array<Session>,
/**
 * How many there are, whatever the limit.
 */
total: number,
/**
 * What could not be read.
 */
problems: Array<string>, };

export type Manifest = { version: number, createdAt: string | null, entries: Array<Entry>, };

/**
 * A session that matches a search, as `{session, hits, more}`.
 */
export type Match = { session: Session, hits: Array<Hit>, more: boolean, };

/**
 * One message of a conversation.
 */
export type Message = { role: string, timestamp: string | null, label: string | null, blocks: Array<Block>, };

/**
 * A package that an archiving pass wrote.
 */
export type NewPackage = { name: string, sizeBytes: number, };

/**
 * The options of a call that has none of its own. Any key is a mistake.
 */
export type NoOptions = object;

export type OpenStoreRequest = { home: string, cwd: string, env: { [key in string]: string }, options: Partial<StoreSettings>, };

export type PackRequest = { paths: Array<string>,
/**
 * The content of each is the part with its index as its number.
 */
buffers: Array<BufferEntry>, output: string, options: Partial<PackSettings>, };

export type PackSettings = {
/**
 * pi-web's own reader opens only brotli, which is the default. With a preset, the default is jsonl.
 */
codec: CodecName | null,
/**
 * Higher is smaller and slower: brotli 0 to 11, zstd -7 to 22, jsonl 1 to 22, deflate 0 to 9.
 */
level: number | null, preset: Preset | null,
/**
 * Leaves out files and folders whose name or end of path matches, such as `*.log`.
 */
exclude: Array<string>,
/**
 * Replaces the output if it exists.
 */
force: boolean,
/**
 * The public keys to encrypt for.
 */
encryptTo: Keys | null,
/**
 * Allows an unencrypted package in place of an encrypted one.
 */
noEncryption: boolean,
/**
 * Does all the work, and writes nothing.
 */
dryRun: boolean, };

/**
 * What `pack` wrote.
 */
export type Packed = {
/**
 * The number of entries.
 */
entries: number,
/**
 * Their size before compression.
 */
size: number, packageSize: number,
/**
 * What lies in the folders and was left out, such as links and agents' keys.
 */
skipped: Array<SkippedFile>, };

export type PassRequest = { options: Partial<ArchiveSettings>, };

/**
 * `dense` lets related sessions share blocks, which is smaller and quicker. `best` is as small as it gets, and slow to
 * write. pi-web's own reader opens neither.
 */
export type Preset = "dense" | "best";

/**
 * How far a call is. A call may have several stages, each with its own total.
 */
export type Progress = {
/**
 * What is being done, such as `packing`.
 */
stage: string,
/**
 * The bytes of this stage that are done.
 */
done: number,
/**
 * About how many bytes the stage has, or 0 if that is not known.
 */
total: number, };

export type RemoveRequest = { archive: string, ids: Array<JsString>, options: Partial<RemoveSettings>, };

export type RemoveSettings = {
/**
 * The public keys to encrypt for. By default the package stays encrypted as it was.
 */
encryptTo: Keys | null,
/**
 * Makes every check, and changes nothing.
 */
dryRun: boolean, };

/**
 * What `remove` did.
 */
export type Removed = {
/**
 * The ids of the entries that are gone.
 */
removed: Array<JsString>,
/**
 * How many entries are left.
 */
entries: number, };

/**
 * An image or attachment in a backup.
 */
export type ResourceListing = {
/**
 * The storage keys that have this content.
 */
keys: Array<JsString>, size: number, mimeType: JsString,
/**
 * Such as `image` or `parsed-attachment`.
 */
kind: string, filename: JsString | null, };

/**
 * What a restore did, or would do.
 */
export type Restoration = { dryRun: boolean, restored: Array<Restored>,
/**
 * How many other files of the sessions come back beside them.
 */
companions: number, failed: Array<Failure>,
/**
 * What could not be read.
 */
problems: Array<string>, };

export type RestoreRequest = { ids: Array<JsString>, options: Partial<RestoreSettings>, };

export type RestoreSettings = {
/**
 * Leaves the archived copies in the store.
 */
keep: boolean,
/**
 * Puts the files into this folder, and not where their agent finds them.
 */
to: string | null,
/**
 * For each folder of projects on the old machine, its path on this one.
 */
map: { [key in string]: string },
/**
 * Says what would be restored, and changes nothing.
 */
dryRun: boolean, };

/**
 * A session that is back where its agent finds it.
 */
export type Restored = { sessionId: string, path: string, joined: boolean, stillArchived: boolean,
/**
 * The shell command that resumes it.
 */
resume: string | null,
/**
 * The id of the fork for whose sake it was restored.
 */
neededBy: string | null, };

export type RewriteRequest = { inputs: Array<string>, blobsFolder: string | null, output: string, options: Partial<BackupSettings>, };

export type SearchRequest = { text: JsString, search: Partial<SearchSettings>, options: Partial<FilterSettings>, };

export type SearchSettings = {
/**
 * Finds the text just as it is, latest session first, and not its words in any order and form.
 */
exact: boolean,
/**
 * Like `exact`, but takes the text as a regular expression.
 */
regex: boolean,
/**
 * Also searches tools, thinking and subagents.
 */
all: boolean,
/**
 * The most hits for each session. The default is 5, and 0 gives all.
 */
maxHits: number | null, };

/**
 * A live or archived session.
 */
export type Session = { sessionId: string, key: string, agent: string | null, cwd: string | null, title: string | null, modified: string, messages: number, path: string, sizeBytes: number, archived: boolean, packageName: string | null, damage: string | null, hasArchivedCopy: boolean, fragment: boolean, hidden: boolean, };

/**
 * The store's settings.
 */
export type Settings = { archiveAgeDays: number, maxLiveSizeMb: number, archiveAgents: Array<string>, archiveDense: boolean, autoArchive: boolean, autoArchiveIntervalH: number, };

/**
 * A session that was not archived, and why.
 */
export type Skipped = { sessionId: string, reason: string, };

export type SkippedFile = { path: string, reason: string, };

/**
 * A store's sizes and settings, and what is due for archiving.
 */
export type Status = {
/**
 * The store's folder.
 */
store: string,
/**
 * The folder of Pi's sessions.
 */
sessions: string, live: Total, archived: Total, packages: Total, savedBytes: number, cacheBytes: number, settings: Settings,
/**
 * What an automatic pass would archive now.
 */
candidates: Array<Session>,
/**
 * What is due as well, but would be left.
 */
skipped: Array<Skipped>,
/**
 * For each agent, what a pass for that agent would take now.
 */
old: { [key in string]: Total }, expiring: Array<Expiring>,
/**
 * What could not be read.
 */
problems: Array<string>, };

export type StatusRequest = { options: NoOptions, };

export type StorePlaces = { root: string, sessions: string, };

export type StoreSettings = {
/**
 * The store's folder. The default is `pwarc` in Pi's agent folder.
 */
store: string | null,
/**
 * Pi's sessions, flat or with one folder for each project. The default is where Pi looks.
 */
sessions: string | null,
/**
 * Works on the sessions of these agents only. The default is all.
 */
agents: Array<AgentName> | null, };

/**
 * A Date, an ISO 8601 time, or a day such as `2026-03-01`, which starts in UTC.
 */
export type Time = Date | string;

/**
 * A number of sessions or packages, and their size together.
 */
export type Total = { count: number, sizeBytes: number, };

export type UnpackRequest = { archive: string, folder: string, options: Partial<UnpackSettings>, };

export type UnpackSettings = {
/**
 * The entries to unpack. The default is all of them.
 */
ids: Array<JsString> | null, };

/**
 * What became of one entry in `unpack`.
 */
export type Unpacked = { id: JsString, path: string,
/**
 * It is false if a file with the same content was there, or if there is an error.
 */
written: boolean,
/**
 * It is set only in the `report` of an error.
 */
error: string | null, };

/**
 * What `verify` found.
 */
export type Verification = {
/**
 * Whether the archive is sound. It is false only in the `report` of an error.
 */
ok: boolean,
/**
 * `null` for another kind of file, which was checked against its parity alone.
 */
format: "pwarc" | "gunnaraf" | "chatbox-backup" | null,
/**
 * How many entries were checked.
 */
entries: number,
/**
 * Their size before compression.
 */
bytes: number, problems: Array<Damage>,
/**
 * What is worth knowing, although it is no damage.
 */
warnings: Array<string>, };

export type WriteBackupRequest = {
/**
 * The store key of each value and chat.
 */
keys: Array<JsString>, output: string, options: Partial<BackupSettings>, };

/**
 * What was written into a Chatbox backup.
 */
export type WrittenBackup = { items: Array<BackupItem>,
/**
 * The number of chats.
 */
chats: number,
/**
 * How many of them a merge kept as a further version of a chat that diverged.
 */
diverged: number,
/**
 * The number of images and attachments.
 */
resources: number,
/**
 * The size of the ZIP file.
 */
bytes: number,
/**
 * What could not be included, and anything else that the user should know.
 */
warnings: Array<string>, };

export interface Calls {
  verify: { request: ArchiveRequest; value: Verification };
  generateKey: { request: null; value: KeyPair };
  pack: { request: PackRequest; value: Packed };
  remove: { request: RemoveRequest; value: Removed };
  unpack: { request: UnpackRequest; value: Array<Unpacked> };
  open: { request: ArchiveRequest; value: Manifest };
  read: { request: EntryRequest; value: null };
  openStream: { request: EntryRequest; value: null };
  nextChunk: { request: null; value: boolean };
  openStore: { request: OpenStoreRequest; value: StorePlaces };
  status: { request: StatusRequest; value: Status };
  list: { request: ListRequest; value: Listing };
  search: { request: SearchRequest; value: Found };
  conversation: { request: ConversationRequest; value: Conversation };
  readSession: { request: IdRequest; value: null };
  planArchive: { request: PassRequest; value: ArchivePlan };
  archive: { request: PassRequest; value: ArchiveReport };
  restore: { request: RestoreRequest; value: Restoration };
  planDelete: { request: DeleteRequest; value: Deletion };
  applyDelete: { request: null; value: Deletion };
  openBackup: { request: ArchiveRequest; value: BackupIndex };
  chat: { request: IdRequest; value: AnyJson };
  value: { request: IdRequest; value: AnyJson };
  resource: { request: IdRequest; value: string | null };
  writeBackup: { request: WriteBackupRequest; value: WrittenBackup };
  convert: { request: RewriteRequest; value: WrittenBackup };
  merge: { request: RewriteRequest; value: WrittenBackup };
  panic: { request: string; value: null };
}
