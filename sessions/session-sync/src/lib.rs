#![doc = include_str!("../README.md")]

mod config;
mod disk;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod git;
pub mod merge;
mod names;
mod plan;
mod prune;
mod report;
mod run;
mod setup;
mod status;
mod syncer;

pub use agent_session::places::Environment;
pub use config::{Config, DeletionConflict, Initialize, SameIdConflict, Scope};
pub use disk::conflicts::{Conflict, ConflictKind};
pub use disk::locks::LockName;
pub use error::{Error, ErrorKind};
pub use names::Names;
pub use plan::Resolution;
pub use prune::{Prune, Pruned};
pub use pwarc_core::Control;
pub use report::{Action, Change, Level, Note, Report};
pub use setup::SetUp;
pub use status::{Status, TombstoneCount};
pub use syncer::{Options, Syncer};
