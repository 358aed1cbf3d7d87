//! Tests of pwarc-core through its public API.

mod bounds;
mod files;
mod json;
mod late_writes;
mod names;
mod pipeline;
