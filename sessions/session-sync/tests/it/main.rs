//! Tests of the public API. `requirements` maps the design's rules to them.

mod archive;
mod backups;
mod conflicts;
mod damaged;
mod deletion;
mod edits;
mod exclusion;
mod faults;
mod frozen;
mod git;
mod guards;
mod held_back;
mod late_writes;
mod merge;
mod mirroring;
mod requirements;
mod restores;
mod settings;
mod simulation;
mod world;
