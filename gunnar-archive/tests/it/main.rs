//! The crate through its public API.

mod chains;
mod cutting;
mod faults;
mod golden;
mod lineage;
mod malformed;
mod properties;
mod restoring;
mod sources;
mod support;
