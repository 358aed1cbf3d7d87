#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod archive;
mod arrow;
mod chain;
mod check;
mod columns;
mod compat;
mod cut;
mod error;
mod finding;
mod fold;
mod header;
mod input;
mod journal;
mod lineage;
mod link;
mod log;
mod output;
mod payload;
mod refs;
mod restore;
mod store;
mod verify;
mod view;
mod write;

pub use archive::Archive;
pub use check::Check;
pub use compat::{archive_in, archive_out, archive_out_to, base_prefix, find_store_dir, read_header};
pub use cut::Cut;
pub use error::{Error, ErrorKind, Result};
pub use finding::Finding;
pub use fold::{fold, fold_to};
pub use header::{ArchiveHeader, FORMAT_VERSION, JOURNAL, MAGIC, OBJECT_FORMAT, PACK, PREFIX_BYTES, REFS, Segment};
pub use input::Input;
pub use output::check_output;
pub use pwarc_core::fs::Existing;
pub use pwarc_core::{CancelFlag, Control, Progress, ReadAt, Span};
pub use restore::{ArchiveInReceipt, check_restore, restore};
pub use verify::{Verification, Verified, verify};
pub use write::ArchiveOutReceipt;
