#![doc = include_str!("../README.md")]

mod bounds;
mod control;
mod copy;
mod crc;
mod digest;
#[cfg(feature = "fs")]
pub mod fs;
mod hash_writer;
#[cfg(feature = "json")]
pub mod json;
pub mod names;
mod pipeline;
#[cfg(feature = "fs")]
pub mod process;
mod read_at;
#[cfg(feature = "sha1")]
pub mod sha1;
#[cfg(feature = "time")]
pub mod time;

pub use bounds::{BoundsError, ByteReader, Limit, Span};
pub use control::{CancelFlag, Cancelled, Control, Progress};
pub use copy::copy_hashing;
pub use crc::Crc32;
pub use digest::{Digest, Hasher, ParseDigestError};
pub use hash_writer::HashWriter;
pub use pipeline::Pipeline;
pub use read_at::{ReadAt, SpanReader};
