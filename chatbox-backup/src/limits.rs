//! The limits of the format, which the reader and the writer both obey, and our own bound on memory.

use pwarc_core::{Control, Limit, Pipeline};

pub const ENTRIES: Limit = Limit::new("the number of entries", 100_004);
/// Folder entries and the notes of file managers come on top of [`ENTRIES`].
pub const DIRECTORY_RECORDS: Limit = Limit::new("the number of ZIP directory records", 500_000);
pub const ITEMS: Limit = Limit::new("the number of elements", 50_000);
pub const CHATS: Limit = Limit::new("the number of chats", ITEMS.max());
pub const RESOURCES: Limit = Limit::new("the number of resources", ITEMS.max());
pub const PATH_UNITS: Limit = Limit::new("the length of the path", 4096);
pub const JSON_ENTRY: Limit = Limit::new("the size of the JSON entry", 128 << 20);
pub const RESOURCE_ENTRY: Limit = Limit::new("the size of the resource", 512 << 20);
pub const TOTAL: Limit = Limit::new("the uncompressed size of the backup", 4 << 30);
pub const ARCHIVE: Limit = Limit::new("the size of the ZIP file", u32::MAX as u64 - 1);
pub const RATIO: Limit = Limit::new("the compression ratio", 2000);
/// [`RATIO`] applies only to sizes above this.
pub const RATIO_FROM: u64 = 1 << 20;
/// The app builds a legacy file as one JavaScript string, which cannot pass 512 Mi characters.
pub const LEGACY_FILE: Limit = Limit::new("the size of the legacy backup", 2 << 30);
pub const LEGACY_CHATS: Limit = Limit::new("the number of chats in the legacy backup", 200_000);
pub const LEGACY_SAME_ID: Limit = Limit::new("the number of different chats with one id", 1000);
/// Settings, copilots and the list of chats stay in memory as trees, at about 100 bytes a value.
pub const OWNED_VALUES: Limit = Limit::new("the number of values in the JSON", 2_000_000);
/// The app stores a blob in base64, which is longer than its bytes.
pub const STORED_BLOB: Limit = Limit::new("the size of the stored blob", RESOURCE_ENTRY.max() * 3 / 2);

/// The most bytes of chats and resources that are worked on at once, besides one large entry.
const BYTES_IN_FLIGHT: u64 = 24 << 20;
/// How many times its own size a chat can take once it is parsed.
const TREE_FACTOR: u64 = 32;
/// The memory of one worker's compressor and buffers.
const WORKER_MEMORY: u64 = 2 << 20;

/// A pipeline that stays within the memory budget of `control`, however many threads it may use.
pub fn pipeline(control: &Control) -> Pipeline<'_> {
    let in_flight = BYTES_IN_FLIGHT.min(control.memory() / (2 * TREE_FACTOR));
    // Half of the budget is for the jobs, so each worker counts twice against the whole.
    let workers = control.workers(2 * WORKER_MEMORY);
    Pipeline::new(control).memory_per_worker(2 * WORKER_MEMORY).budget_per_thread(in_flight / workers as u64)
}
