//! Carrying sessions to another machine: all their files on the way out, and the way back in.
//!
//! Files come in as archived copies, so that the store's own restore decides where they go and what they may replace.

mod import;
mod inventory;
mod reader;
mod remote;

use std::path::Path;

use agent_session::places::Environment;

pub use self::import::Incoming;
pub use self::inventory::{Inventory, LocalFile, LocalSession};
pub use self::reader::{FileReader, OpenedFile};
pub use self::remote::{Projects, Remote};
use crate::store::Store;

/// What another machine has to know about a file to take it in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Label {
    /// The id of the session or subagent in it. A companion file has its session's id, a slash and its path in the folder.
    pub id: String,
    /// Its path on the machine that it comes from.
    pub path: String,
    /// For a companion file, the path of its session's file there.
    pub companion_of: Option<String>,
    /// The home folder of that machine.
    pub home: Option<String>,
    /// Its project there.
    pub project: Option<String>,
    /// The name that the agent keeps for its session outside the file.
    pub name: Option<String>,
}

impl Store {
    /// The folders and variables that the store was opened with.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The home folder, as agents write it in the paths of projects.
    pub fn home(&self) -> &Path {
        &self.home
    }
}
