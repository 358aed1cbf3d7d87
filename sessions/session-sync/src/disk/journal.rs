//! The list of a sync's writes, which stays on the disk until that sync has ended.

use std::io;

use pwarc_core::fs::{Dir, Stamp, Stat};
use serde::{Deserialize, Serialize};

use super::files::{Format, read_json};
use crate::error::Result;

pub const JOURNAL: &str = "journal.json";

/// The three folders that a transaction writes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    /// This machine's state of the project.
    State,
    /// The mirror.
    Mirror,
    /// Pi's folder for the project.
    Local,
}

/// One file that a sync writes or removes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub area: Area,
    pub path: String,
    /// The stamp of the new file; `None` for a removal.
    pub new: Option<Stamp>,
    /// The copy of the old file, if there was one.
    pub backup: Option<String>,
    /// The metadata of the old file when it was read.
    #[serde(skip)]
    pub(super) old: Option<Stat>,
    /// Whether it is a removal that comes before the new files.
    #[serde(skip)]
    pub(super) first: bool,
}

impl Operation {
    /// Whether a file that has this metadata, or does not exist, is as this operation left it.
    pub(super) fn has_left(&self, current: Option<&Stat>) -> bool {
        match (self.new, current) {
            (Some(new), Some(current)) => new.moved_to(current),
            (None, None) => true,
            _ => false,
        }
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
        state.map_or(Ok(None), |dir| {
            read_json(dir, JOURNAL, "remove it and sync again; the safety copies are beside it")
        })
    }

    /// Its operations on the mirror that took effect, and whose files nobody has touched since.
    pub fn in_effect_in(&self, mirror: &Dir) -> io::Result<Vec<Operation>> {
        let mut in_effect = Vec::new();
        for operation in self.operations.iter().filter(|operation| operation.area == Area::Mirror) {
            if operation.has_left(mirror.stat(&operation.path)?.as_ref()) {
                in_effect.push(operation.clone());
            }
        }
        Ok(in_effect)
    }
}
