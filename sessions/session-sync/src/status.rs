//! The state of the current project, read without changing anything.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use agent_session::places::SessionsRoot;

use crate::Syncer;
use crate::disk::journal::Journal;
use crate::disk::mirror::{GLOBAL, Mirror};
use crate::disk::tombstones::{Target, Tombstones};
use crate::error::{Error, ErrorKind, Result};
use crate::git::Repository;
use crate::plan::{Folder, Project};

/// How the current project stands. A count that cannot be trusted is `None`, never zero.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The project's portable name.
    pub portable_name: Option<String>,
    /// Where Pi keeps its sessions, and in which layout.
    pub sessions: SessionsRoot,
    /// This machine's folder of baselines and backups.
    pub state: PathBuf,
    /// The number of open conflict records.
    pub conflicts: Option<usize>,
    /// What tombstones delete.
    pub tombstones: Option<TombstoneCount>,
    /// How many of the project's managed files Git has not committed. While any are, checkpoints are skipped.
    /// `None` also if Git is not in use.
    pub uncommitted: Option<usize>,
    /// The reason for each missing value, and whatever else would stop a sync.
    pub problems: Vec<String>,
}

/// What a project's tombstones delete.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TombstoneCount {
    /// Whole sessions.
    pub files: usize,
    /// Single entries.
    pub entries: usize,
}

impl Status {
    fn known<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.to_string())).ok()
    }
}

impl Syncer {
    /// How the current project stands. It takes no lock and changes nothing.
    pub fn status(&self) -> Status {
        let mut status = Status {
            portable_name: None,
            sessions: self.sessions.clone(),
            state: self.state.clone(),
            conflicts: None,
            tombstones: None,
            uncommitted: None,
            problems: Vec::new(),
        };
        let Some(project) = status.known(self.project()) else { return status };
        status.portable_name = Some(project.name.clone());
        let Some(mirror) = status.known(self.mirror()) else { return status };
        if self.config.require_git {
            let changes = Repository::open(&mirror).and_then(|repository| repository.changes(false));
            status.uncommitted = status.known(changes).map(|all| all.count(&BTreeSet::from([project.name.clone()])));
        }
        if status.known(self.check_layout(&mirror, &project)).is_some() {
            status.conflicts = status.known(self.conflicts()).map(|conflicts| conflicts.len());
            status.tombstones = status.known(count_tombstones(&mirror, &project));
            status.known(self.check_finished(&project.name));
        }
        status
    }

    fn check_layout(&self, mirror: &Mirror, project: &Project) -> Result<()> {
        if !mirror.is_marked()? {
            return Err(Error::new(
                ErrorKind::NotFound,
                format_args!("the mirror has no {GLOBAL} until the first sync"),
            ));
        }
        mirror.folder(&project.name)?;
        Folder::open(self, &project.folder)?;
        Ok(())
    }

    /// Fails if a sync of `project` was cut short.
    pub(crate) fn check_finished(&self, project: &str) -> Result<()> {
        let state = self.state_of(project)?;
        Journal::read(state.dir.as_ref())?.map_or(Ok(()), |_| {
            let path = state.path.display();
            let message =
                format!("a sync of {project} is unfinished; sync it again. Its journal and backups are in {path}");
            Err(Error::new(ErrorKind::Recovery, message))
        })
    }
}

fn count_tombstones(mirror: &Mirror, project: &Project) -> Result<TombstoneCount> {
    let (listed, mut count) = (Tombstones::list(mirror, &project.name)?, TombstoneCount::default());
    for names in listed.groups() {
        let (files, entries): (Vec<_>, _) = listed.read(names)?.into_iter().partition(|it| it.target == Target::File);
        count.files += usize::from(!files.is_empty());
        count.entries += entries.iter().flat_map(|tombstone| &tombstone.marks).collect::<HashSet<_>>().len();
    }
    Ok(count)
}
