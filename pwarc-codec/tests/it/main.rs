//! Tests of pwarc-codec through its public API.

mod codecs;
#[cfg(feature = "jsonl")]
mod jsonl;
