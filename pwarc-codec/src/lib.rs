#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

#[cfg(feature = "brotli")]
mod brotli;
mod check;
mod codec;
mod decode;
#[cfg(feature = "deflate")]
mod deflate;
mod encode;
mod error;
mod input;
#[cfg(feature = "jsonl")]
mod jsonl;
#[cfg(any(feature = "brotli", feature = "deflate"))]
mod pieces;
mod registry;
#[cfg(feature = "stored")]
mod stored;
#[cfg(feature = "zstd")]
mod zstd;

#[cfg(feature = "brotli")]
pub use self::brotli::Brotli;
#[cfg(feature = "fast-brotli")]
pub use self::brotli::FastBrotli;
#[cfg(feature = "zstd")]
pub use self::zstd::Zstd;
pub use check::check_codec;
pub use codec::{Codec, Decoder, Encoder, Levels, Recognition, Step};
pub use decode::{DecodeReader, decode_to_vec};
#[cfg(feature = "deflate")]
pub use deflate::Deflate;
pub use encode::{encode_checked, encode_stream_checked};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "jsonl")]
pub use jsonl::Jsonl;
pub use pwarc_core::{CancelFlag, Cancelled, Control, Digest, Progress};
pub use registry::{DEFAULT_CODEC, Registry};
#[cfg(feature = "stored")]
pub use stored::Stored;
