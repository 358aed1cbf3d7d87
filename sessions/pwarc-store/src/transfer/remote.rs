//! Judging a session that is on another machine, before any of it is fetched.

use std::path::PathBuf;
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::{Control, Digest};

use crate::error::Result;
use crate::file_row::{Check, Content, Extent, FileRow, Origin, Place, Stored};
use crate::filter::Filter;
use crate::restore::{Placer, RestoreOptions};
use crate::session::{Archived, Files, Session, Standing};
use crate::store::Store;

/// What a filter or a restore needs to know of a session that is on another machine.
#[derive(Debug, Clone, Copy)]
pub struct Remote<'a> {
    /// Its agent.
    pub agent: Option<Agent>,
    /// Its project there.
    pub project: Option<&'a str>,
    /// The home folder there.
    pub home: Option<&'a str>,
    /// The time of its latest message.
    pub last_activity: i64,
    /// Whether it is archived there.
    pub archived: bool,
    /// Whether it is hidden there.
    pub hidden: bool,
}

/// Tells where the projects of other machines are on this one, as a restore would.
pub struct Projects<'a> {
    store: &'a Store,
    placer: Placer<'a>,
}

impl Projects<'_> {
    /// The project of `remote` on this machine.
    pub fn here(&self, remote: Remote<'_>) -> Option<String> {
        self.placer.project(&stand_in(remote)).path
    }

    /// Whether `filter` accepts `remote`, with its project there or here.
    pub fn accepts(&self, filter: &Filter, remote: Remote<'_>) -> bool {
        let mut session = stand_in(remote);
        if filter.accepts(&session, &self.store.home) {
            return true;
        }
        session.cwd = self.placer.project(&session).path;
        filter.accepts(&session, &self.store.home)
    }
}

/// A session without content that a filter and a restore take for `remote`.
fn stand_in(remote: Remote<'_>) -> Session {
    let archived = Archived { package: "".into(), sha256: Digest::from([0; 32]), damage: None };
    let stored = Stored {
        package: archived.package.clone(),
        entry_id: String::new(),
        sha256: archived.sha256,
        damage: None,
        origin: Origin { home: remote.home.map(str::to_owned), ..Origin::default() },
        check: Check::Passed,
    };
    let latest = Arc::new(FileRow {
        id: String::new(),
        agent: remote.agent,
        path: PathBuf::new(),
        size: 0,
        mtime_ms: 0.0,
        place: Place::Archived(Box::new(stored)),
        companion: None,
        content: Content::default(),
        extent: Extent::Whole,
        text: None,
    });
    Session {
        id: String::new(),
        agent: remote.agent,
        cwd: remote.project.map(str::to_owned),
        title: None,
        messages: 0,
        last_activity: remote.last_activity,
        path: PathBuf::new(),
        size: 0,
        archived: remote.archived.then_some(archived),
        has_archived_copy: false,
        is_fragment: false,
        hidden: remote.hidden,
        files: Files {
            latest,
            earlier: Vec::new(),
            subagents: Vec::new(),
            other_versions: Vec::new(),
            ancestors: Vec::new(),
            missing: None,
        },
        standing: Standing::Alone,
    }
}

impl Store {
    /// The projects of this machine, with the maps of `options`.
    ///
    /// # Errors
    /// If an agent's settings cannot be read.
    pub fn projects<'a>(&'a self, options: &'a RestoreOptions, control: &'a Control) -> Result<Projects<'a>> {
        Ok(Projects { store: self, placer: Placer::new(self, options, control)? })
    }
}
