#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod error;
#[cfg(feature = "parity")]
pub mod parity;

pub use error::{Error, ErrorKind, Result};
pub use pwarc_core::fs::Existing;
pub use pwarc_core::{Control, Digest, ReadAt, Span};
