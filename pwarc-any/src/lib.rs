#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod chatbox;
mod context;
mod destination;
mod error;
mod format;
pub mod gunnar;
mod keys;
mod output;
pub mod package;
mod sidecar;
mod source;
mod verify;

pub use context::{Context, ensure_local};
pub use destination::{Destination, Written};
pub use error::{Error, ErrorKind, Result};
pub use format::{Findings, Format, Problem};
pub use keys::holds_secret_key;
pub use output::{Output, ensure_writable};
pub use pwarc_core::Control;
pub use sidecar::Sidecar;
pub use source::{Access, Source};
pub use verify::{Verification, soundness, verify};
