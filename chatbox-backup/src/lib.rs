#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod absorb;
mod archive;
mod backup;
mod blob;
mod chat;
mod collections;
mod credentials;
mod data;
mod detached;
mod error;
mod export;
mod import;
mod json;
mod legacy;
mod limits;
pub mod manifest;
#[cfg(feature = "markdown")]
mod markdown;
mod merge;
mod persona;
mod secrets;
mod store;
mod verify;
mod zip;

pub use backup::{Backup, Listing};
pub use blob::Blob;
pub use detached::DetachedFile;
pub use error::{Error, ErrorKind};
pub use export::{ExportOptions, Exported, export, to_file};
pub use import::{Attachment, ImportOptions, Imported, import};
pub use manifest::{Item, Warning};
#[cfg(feature = "markdown")]
pub use markdown::{Rendered, write_markdown};
pub use merge::{convert, merge};
pub use pwarc_core::fs::Existing;
pub use pwarc_core::json::{Json, JsonError, Object, Text};
pub use pwarc_core::{CancelFlag, Control, Digest, Progress, ReadAt, Span};
pub use store::{Change, FolderStore, MemoryStore, Source, Store, Transaction};
pub use verify::{Dangling, Verification};
