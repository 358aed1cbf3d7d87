#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod archives;
mod commands;
mod config;
mod disk;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod git;
pub mod merge;
mod names;
mod options;
mod plan;
mod prune;
mod report;
mod roots;
mod run;
mod setup;
mod status;
mod syncer;

pub use agent_session::places::{Environment, Layout, SessionsRoot};
pub use archive_record::Recorded;
pub use config::{Config, DeletionConflict, Initialize, SameIdConflict, Scope};
pub use disk::conflicts::{Conflict, ConflictKind};
pub use disk::locks::LockName;
pub use error::{Error, ErrorKind, Hint};
pub use names::Names;
pub use options::{Options, Resolution};
pub use prune::{Prune, Pruned};
pub use pwarc_core::{Control, Digest};
pub use report::{Action, Change, Level, Note, Report};
pub use setup::SetUp;
pub use status::{Status, TombstoneCount};
pub use syncer::Syncer;
