//! Tests of pwarc-core through its public API.

mod bounds;
mod files;
mod json;
mod names;
mod pipeline;
