//! Tests of pwarc-codec through its public API.

mod codecs;
