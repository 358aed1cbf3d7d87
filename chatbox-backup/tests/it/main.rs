//! Tests of the public API. A name that starts with `cN_` checks rule CN of `docs/formats/chatbox.md`.
//!
//! Apart from `folder-v1`, the fixtures were written or judged by Chatbox's own code.

mod common;
mod export;
mod faults;
mod golden;
mod keep_keys;
mod legacy;
#[cfg(feature = "markdown")]
mod markdown;
mod merge;
mod properties;
mod reader;
mod salvage;
mod secrets;
mod sources;
