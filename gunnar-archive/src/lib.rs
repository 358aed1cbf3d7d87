#![doc = include_str!("../README.md")]

mod archive;
mod arrow;
mod chain;
mod compat;
mod cut;
mod error;
mod finding;
mod fold;
mod header;
mod journal;
mod lineage;
mod log;
mod output;
mod payload;
mod refs;
mod restore;
mod store;
mod verify;
mod view;
mod write;

pub use archive::{Archive, Input};
pub use compat::{archive_in, archive_out, archive_out_to, base_prefix, find_store_dir, read_header};
pub use cut::Cut;
pub use error::{Error, ErrorKind, Result};
pub use finding::Finding;
pub use fold::{fold, fold_to};
pub use header::{ArchiveHeader, FORMAT_VERSION, JOURNAL, MAGIC, OBJECT_FORMAT, PACK, PREFIX_BYTES, REFS, Segment};
pub use lineage::Check;
pub use pwarc_core::fs::Existing;
pub use pwarc_core::{CancelFlag, Control, Progress, ReadAt};
pub use restore::{ArchiveInReceipt, check_restore, restore};
pub use verify::{Verified, verify};
pub use write::ArchiveOutReceipt;
