//! Tests of the public API.

mod parity;
