#![doc = include_str!("../README.md")]

mod absorb;
mod archive;
mod backup;
mod blob;
mod chat;
mod data;
mod error;
mod export;
mod import;
mod json;
mod legacy;
mod limits;
pub mod manifest;
mod markdown;
mod merge;
mod persona;
mod secrets;
mod store;
mod verify;
mod zip;

pub use backup::{Backup, Listing};
pub use blob::Blob;
pub use error::{Error, ErrorKind};
pub use export::{ExportOptions, Exported, export, to_file};
pub use import::{Attachment, ImportOptions, Imported, import};
pub use manifest::{Item, Warning};
pub use markdown::{Rendered, write_markdown};
pub use merge::{convert, merge};
pub use pwarc_core::fs::Existing;
pub use pwarc_core::json::{Json, Object, Text};
pub use pwarc_core::{CancelFlag, Control, Progress, ReadAt};
pub use store::{Change, FolderStore, MemoryStore, Source, Store, Transaction};
pub use verify::{Dangling, Verification};
