//! The files that a sync keeps, in the mirror and on each machine, and how they are changed safely.

pub mod backups;
mod commit;
pub mod conflicts;
pub mod edits;
pub mod files;
pub mod journal;
pub mod locks;
pub mod mirror;
pub mod records;
pub mod state;
pub mod tombstones;
pub mod transaction;
