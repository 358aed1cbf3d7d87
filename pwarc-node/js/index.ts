export { type Archive, open } from "./archive.js";
export type { Address, CallOptions, ReadOptions } from "./arguments.js";
export { type Backup, type Chat, openBackup, type Resource } from "./backup.js";
export * from "./backup-writing.js";
export { PwarcError } from "./errors.js";
export type {
  ArchivePlan,
  ArchiveReport,
  BackupItem,
  Block,
  ChatListing,
  Conversation,
  Deletion,
  Entry,
  ErrorCode,
  Found,
  Hit,
  KeyPair,
  Keys,
  Listing,
  Match,
  Message,
  Packed,
  Preset,
  Progress,
  Removed,
  ResourceListing,
  Restoration,
  Session,
  Status,
  Unpacked,
  Verification,
  WrittenBackup,
} from "./generated.js";
export * from "./packages.js";
export {
  type ArchiveOptions,
  type ConversationOptions,
  type DeleteOptions,
  type ListOptions,
  openStore,
  type RestoreOptions,
  type SearchOptions,
  type Store,
  type StoreOptions,
} from "./store.js";
