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
/// [`RATIO`] holds for sizes above this.
pub const RATIO_FROM: u64 = 1 << 20;
/// The app builds a legacy file as one JavaScript string, which cannot pass 512 Mi characters.
pub const LEGACY_FILE: Limit = Limit::new("the size of the legacy backup", 2 << 30);
/// A blob as the app stores it, in base64.
pub const STORED_BLOB: Limit = Limit::new("the size of the stored blob", RESOURCE_ENTRY.max() * 3 / 2);

/// A pipeline that holds about the same number of bytes however many threads it has.
pub fn pipeline(control: &Control) -> Pipeline<'_> {
    Pipeline::new(control).budget_per_thread((24 << 20) / control.threads() as u64)
}
