//! Tests of the public API. `requirements` maps the design's rules to them.

mod archive;
mod backups;
mod conflicts;
mod damaged;
mod deletion;
mod faults;
mod frozen;
mod git;
mod guards;
mod merge;
mod mirroring;
mod requirements;
mod settings;
mod simulation;
mod world;
