#![doc = include_str!("../README.md")]

mod entry;
mod error;
mod frame;
mod manifest;
mod options;
mod read;
mod run;
mod salvage;
mod scan;
mod unpack;
mod write;

pub use entry::Entry;
pub use error::{Error, ErrorKind, Result};
pub use frame::is_package;
pub use options::{Compression, Limits, Options};
#[cfg(feature = "fast-brotli")]
pub use pwarc_codec::FastBrotli;
pub use pwarc_codec::Registry;
pub use pwarc_core::fs::Existing;
pub use pwarc_core::json::Json;
pub use pwarc_core::{Control, Digest, ReadAt};
pub use read::{Damage, EntryReader, Package};
pub use salvage::Salvaged;
pub use unpack::{Unpacked, UnpackedEntry};
pub use write::{Content, NewEntry, Opened, Summary, Writer, create, remove, rewrite};
