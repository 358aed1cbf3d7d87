//! The state of the current project, read without changing anything.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use agent_session::places::SessionsRoot;

use crate::disk::mirror::{GLOBAL, Mirror};
use crate::disk::records::Records;
use crate::disk::tombstones::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Repository;
use crate::plan::Folder;
use crate::report::{Level, Note};
use crate::syncer::{Project, Syncer};

/// How the current project stands. A count that cannot be trusted is `None`, never zero.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The project's portable name.
    pub portable_name: Option<String>,
    /// Whether the configuration leaves the project out.
    pub excluded: bool,
    /// Where Pi keeps its sessions, and in which layout.
    pub sessions: SessionsRoot,
    /// This machine's folder of baselines and backups.
    pub state: PathBuf,
    /// The number of open conflict records.
    pub conflicts: Option<usize>,
    /// What the mirror records as deleted.
    pub tombstones: Option<TombstoneCount>,
    /// How many of the project's files in the mirror Git has not committed. While there are any, a sync does not
    /// commit. `None` also if Git is not in use.
    pub uncommitted: Option<usize>,
    /// The reason for each missing value, and whatever else would stop a sync.
    pub problems: Vec<Note>,
}

/// What a project's tombstones delete. A tombstone is the mirror's record of a deletion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TombstoneCount {
    /// Whole sessions.
    pub files: usize,
    /// Single entries.
    pub entries: usize,
}

impl Status {
    /// The value of `result`, or `None` after its error has been added to the problems.
    fn value_of<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(Level::Warning.note_of(&error))).ok()
    }
}

impl Syncer {
    /// How the current project stands. It takes no lock and changes nothing.
    pub fn status(&self) -> Status {
        let mut status = Status {
            portable_name: None,
            excluded: self.check_not_excluded().is_err(),
            sessions: self.sessions.clone(),
            state: self.state.clone(),
            conflicts: None,
            tombstones: None,
            uncommitted: None,
            problems: Vec::new(),
        };
        let Some(project) = status.value_of(self.project()) else { return status };
        status.portable_name = Some(project.name.clone());
        let Some(mirror) = status.value_of(self.mirror()) else { return status };
        if self.config.require_git {
            let changes = Repository::open(&mirror).and_then(|repository| repository.changes(false));
            let projects = BTreeSet::from([project.name.clone()]);
            status.uncommitted = status.value_of(changes).map(|changes| changes.managed_paths(&projects).count());
        }
        if status.value_of(self.check_folders(&mirror, &project)).is_some() {
            status.conflicts = status.value_of(self.conflicts()).map(|conflicts| conflicts.len());
            status.tombstones = status.value_of(count_tombstones(&mirror, &project));
            status.value_of(self.check_finished(&project.name));
        }
        status
    }

    /// Checks that the mirror is in use, and that the project's folder can be opened on both sides.
    fn check_folders(&self, mirror: &Mirror, project: &Project) -> Result<()> {
        if !mirror.is_marked()? {
            let message = format!("the mirror has no {GLOBAL} until the first sync");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        mirror.folder(&project.name)?;
        Folder::open(self, &project.folder)?;
        Ok(())
    }
}

fn count_tombstones(mirror: &Mirror, project: &Project) -> Result<TombstoneCount> {
    let records = Records::list(mirror, &project.name)?;
    let mut count = TombstoneCount::default();
    for session in records.sessions() {
        let tombstones = records.read_tombstones(session)?;
        let of_entries = tombstones.iter().filter(|tombstone| tombstone.target == Target::Entries);
        count.files += usize::from(tombstones.iter().any(|tombstone| tombstone.target == Target::File));
        count.entries += of_entries.flat_map(|tombstone| &tombstone.marks).collect::<HashSet<_>>().len();
    }
    Ok(count)
}
