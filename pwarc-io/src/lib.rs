#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

#[cfg(feature = "encryption")]
pub mod encryption;
mod error;
#[cfg(feature = "parity")]
pub mod parity;
pub mod place;

pub use error::{Error, ErrorKind, Result};
pub use pwarc_core::fs::Existing;
pub use pwarc_core::{Control, Digest, ReadAt, Span};
