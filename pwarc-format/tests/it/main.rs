//! Tests of pwarc-format through its public API.

mod bad_input;
mod faults;
mod frozen;
mod lookup;
mod memory;
mod properties;
mod reading;
mod repeats;
mod rewriting;
mod salvage;
mod sources;
mod support;
mod unpack;
