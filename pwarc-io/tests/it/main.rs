//! Tests of the public API.

mod encryption;
mod parity;
mod place;
