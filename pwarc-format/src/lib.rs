#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod batch;
mod compression;
mod entry;
mod error;
mod fields;
#[cfg(feature = "fs")]
mod files;
mod frame;
mod lookup;
mod manifest;
mod options;
#[cfg(feature = "fs")]
mod package_file;
mod read;
mod repeats;
mod salvage;
mod source;
mod write;

pub use compression::Compression;
pub use entry::Entry;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "fs")]
pub use files::{Unpacked, UnpackedEntry, create, remove, rewrite};
pub use frame::is_package;
pub use options::{Limits, Options};
#[cfg(feature = "fs")]
pub use package_file::PackageFile;
/// The codec trait and the built-in codecs, for a [`Registry`] of your own.
pub use pwarc_codec as codec;
#[cfg(feature = "fast-brotli")]
pub use pwarc_codec::FastBrotli;
pub use pwarc_codec::Registry;
#[cfg(feature = "fs")]
pub use pwarc_core::fs::{AtomicFile, Existing, File};
pub use pwarc_core::json::Json;
pub use pwarc_core::{CancelFlag, Cancelled, Control, Digest, Progress, ReadAt, Span};
pub use read::{EntryReader, Package, SingleEntry, Verification};
pub use salvage::Salvaged;
pub use write::{Content, NewEntry, Opened, Summary, Writer};

/// The source of a package that was opened by its path. Without the feature `fs` there are no such packages.
#[cfg(not(feature = "fs"))]
#[derive(Debug)]
#[non_exhaustive]
pub struct PackageFile;
