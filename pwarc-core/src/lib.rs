#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod bounds;
mod cause;
mod control;
mod copy;
mod crc;
mod digest;
#[cfg(feature = "fs")]
pub mod fs;
mod hash_writer;
#[cfg(feature = "fs")]
mod hook;
pub mod ids;
#[cfg(feature = "json")]
pub mod json;
pub mod names;
mod pipeline;
mod read_at;
#[cfg(feature = "sha1")]
pub mod sha1;
#[cfg(feature = "time")]
pub mod time;

pub use bounds::{BoundsError, ByteReader, Limit, Span};
pub use cause::{causes, os_code};
pub use control::{CancelFlag, Cancelled, Control, Progress};
pub use copy::copy_hashing;
pub use crc::Crc32;
pub use digest::{Digest, Hasher, ParseDigestError};
pub use hash_writer::HashWriter;
pub use pipeline::{Jobs, JobsWithState, Pipeline};
pub use read_at::{ReadAt, SpanReader};
