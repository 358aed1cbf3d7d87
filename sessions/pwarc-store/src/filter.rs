//! Choosing among sessions.

use std::path::Path;

use agent_session::Agent;
use pwarc_core::names::{is_absolute_anywhere, names_below};

use crate::projects::{home_of, rebase};
use crate::session::{Session, Standing};

/// Which sessions to list or search. The default is all that are not hidden.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    project: Option<String>,
    pub(crate) agent: Option<Agent>,
    since: Option<i64>,
    before: Option<i64>,
    archived: Option<bool>,
    hidden: bool,
}

impl Filter {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only sessions in this folder or below it, if it is an absolute path of any system. Other text may be any part of
    /// the folder's path, in any letter case.
    #[must_use]
    pub fn project(self, project: impl Into<Option<String>>) -> Self {
        Self { project: project.into(), ..self }
    }

    /// Only this agent's sessions.
    #[must_use]
    pub fn agent(self, agent: impl Into<Option<Agent>>) -> Self {
        Self { agent: agent.into(), ..self }
    }

    /// Only sessions last active at or after this time, in milliseconds since 1970.
    #[must_use]
    pub fn since(self, since: impl Into<Option<i64>>) -> Self {
        Self { since: since.into(), ..self }
    }

    /// Only sessions last active before this time.
    #[must_use]
    pub fn before(self, before: impl Into<Option<i64>>) -> Self {
        Self { before: before.into(), ..self }
    }

    /// Only archived sessions, or only live ones. Otherwise a live file stands for an archived copy that equals it.
    #[must_use]
    pub fn archived(self, archived: impl Into<Option<bool>>) -> Self {
        Self { archived: archived.into(), ..self }
    }

    /// Whether hidden sessions count too.
    #[must_use]
    pub fn with_hidden(self, hidden: bool) -> Self {
        Self { hidden, ..self }
    }

    /// Whether `session` passes, on a machine with the home folder `home`.
    pub(crate) fn accepts(&self, session: &Session, home: &Path) -> bool {
        let is_shown_as_live = self.archived.is_none() && session.standing == Standing::BehindLiveCopy;
        !is_shown_as_live && self.accepts_any_copy(session, home)
    }

    /// Like [`accepts`](Self::accepts), but an archived copy also passes if it equals a live one.
    pub(crate) fn accepts_any_copy(&self, session: &Session, home: &Path) -> bool {
        self.archived.is_none_or(|archived| archived == session.archived.is_some())
            && (self.hidden || !session.hidden)
            && self.agent.is_none_or(|agent| session.agent == Some(agent))
            && self.since.is_none_or(|since| session.last_activity >= since)
            && self.before.is_none_or(|before| session.last_activity < before)
            && self.project.as_ref().is_none_or(|project| is_in_project(session, project, home))
    }
}

fn is_in_project(session: &Session, project: &str, home: &Path) -> bool {
    let cwd = session.cwd.as_deref().unwrap_or("");
    if !is_absolute_anywhere(project) {
        return cwd.to_lowercase().contains(&project.to_lowercase());
    }
    // A session that was archived under another home folder belongs to the project that a restore would put it in.
    let here = || rebase(cwd, home_of(&session.files.latest)?, home);
    let is_inside = |cwd: &str| names_below(cwd, project).is_some();
    is_inside(cwd) || here().is_some_and(|cwd| is_inside(&cwd.to_string_lossy()))
}
