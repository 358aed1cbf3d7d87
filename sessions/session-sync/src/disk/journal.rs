//! The list of a sync's writes, which stays on the disk until that sync has ended.

use std::io;

use pwarc_core::fs::{Dir, Stat};
use serde::{Deserialize, Serialize};

use super::{Format, Stamp, read_json};
use crate::error::Result;

pub const JOURNAL: &str = "journal.json";

/// The three folders that a transaction writes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    /// This machine's state of the project.
    State,
    /// The sync root.
    Mirror,
    /// Pi's folder for the project.
    Local,
}

/// One line of the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub area: Area,
    pub path: String,
    /// The stamp of the new file; `None` for a removal.
    pub new: Option<Stamp>,
    /// The copy of the old file, if there was one.
    pub backup: Option<String>,
    #[serde(skip)]
    pub(super) old: Option<Stat>,
    /// Whether it is a removal that comes before the new files.
    #[serde(skip)]
    pub(super) first: bool,
}

impl Operation {
    /// Whether the file below `root` is as this operation left it.
    pub fn is_in_effect(&self, root: &Dir) -> io::Result<bool> {
        Ok(match (self.new, root.stat(&self.path)?) {
            (Some(new), Some(now)) => new.moved_to(&now),
            (new, now) => new.is_none() && now.is_none(),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub(super) format_version: Format,
    pub operations: Vec<Operation>,
}

impl Journal {
    /// The journal that an unfinished sync left in `state`.
    pub fn read(state: Option<&Dir>) -> Result<Option<Self>> {
        state.map_or(Ok(None), |dir| read_json(dir, JOURNAL, "remove it and sync again; the backups are beside it"))
    }
}
