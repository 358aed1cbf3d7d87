//! What holds for every project of one run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use agent_session::Agent;
use agent_session::open::OpenSessions;
use archive_record::{ArchiveRecord, Recorded};

use super::folder::Folder;
use crate::disk::mirror::Mirror;
use crate::error::Result;
use crate::options::Options;
use crate::roots::real_path;
use crate::syncer::{Project, Syncer};

pub(crate) struct Context<'a> {
    pub syncer: &'a Syncer,
    pub options: &'a Options,
    pub mirror: Mirror,
    /// `None` if it cannot be read, which stops all deletions.
    pub archive_record: Option<ArchiveRecord>,
    /// The projects that the run visits, if it visits more than one.
    pub projects: Vec<Project>,
    open_sessions: OnceLock<OpenSessions>,
    projects_with_losses: OnceLock<BTreeSet<String>>,
}

impl<'a> Context<'a> {
    pub fn new(syncer: &'a Syncer, options: &'a Options, mirror: Mirror, record: Option<ArchiveRecord>) -> Self {
        Self {
            syncer,
            options,
            mirror,
            archive_record: record,
            projects: Vec::new(),
            open_sessions: OnceLock::new(),
            projects_with_losses: OnceLock::new(),
        }
    }

    /// What the archive record last says of the session file `path`.
    pub fn recorded(&self, path: &Path) -> Option<&Recorded> {
        self.archive_record.as_ref()?.get(path)
    }

    /// The sessions that are open. They are looked for once, and only if a session has to know.
    pub fn open_sessions(&self) -> Result<&OpenSessions> {
        if let Some(open) = self.open_sessions.get() {
            return Ok(open);
        }
        let open = OpenSessions::of(Agent::Pi, &self.syncer.environment, &self.syncer.control)?;
        Ok(self.open_sessions.get_or_init(|| open))
    }

    /// Whether `given`, which is a path or a bare file name, names the session `file` of `project`.
    pub fn refers_to(&self, given: Option<&Path>, project: &Project, file: &str) -> bool {
        let Some(given) = given else { return false };
        let real = |path: &Path| real_path(&self.syncer.environment.resolve(path));
        given == Path::new(file) || (given.ends_with(file) && real(given) == real(&project.folder.join(file)))
    }

    /// Why the existing local `file` must stay as it is, according to `open`. The caller's own open session may be
    /// replaced if it is loaded only once, and is never deleted.
    pub fn in_use(&self, open: &OpenSessions, project: &Project, file: &str, replacing: bool) -> Option<String> {
        let callers_own = replacing && self.refers_to(self.options.replace_open.as_deref(), project, file);
        if let Some(holder) = open.uses(&project.folder.join(file)).nth(usize::from(callers_own)) {
            return Some(format!("process {} has it open", holder.pid));
        }
        let pid = open.unmarked_in(project.cwd.as_ref()).filter(|_| !callers_own)?;
        Some(format!("a Pi without the sync extension (process {pid}) runs in this project and may have it open"))
    }

    /// Whether any other project of the run is missing a synced session. The answer is worked out at the first call,
    /// so ask before bringing any missing session back.
    pub fn other_projects_have_losses(&self, project: &Project) -> bool {
        let with_losses = self.projects_with_losses.get_or_init(|| {
            // A project that cannot be read reports its error when its turn comes. Until then, assume the worst.
            let with_losses = self.projects.iter().filter(|project| self.has_losses(project).unwrap_or(true));
            with_losses.map(|project| project.name.clone()).collect()
        });
        with_losses.iter().any(|name| *name != project.name)
    }

    fn has_losses(&self, project: &Project) -> Result<bool> {
        let dir = Folder::open(self.syncer, &project.folder)?;
        for (name, row) in self.syncer.state_of(&project.name)?.index()?.files {
            let archived =
                self.archive_record.as_ref().is_some_and(|record| record.is_away(&project.folder.join(&name)));
            let present = dir.as_ref().map_or(Ok(None), |dir| dir.stat(&name))?.is_some();
            if row.local.is_some() && row.baseline.is_some() && !archived && !present {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
