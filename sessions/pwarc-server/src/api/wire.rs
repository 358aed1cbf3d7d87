//! The parts that several replies share.

use std::borrow::Cow;
use std::path::PathBuf;

use pwarc_core::time::format_iso;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session<'a> {
    key: String,
    session_id: &'a str,
    agent: Option<&'static str>,
    cwd: Option<&'a str>,
    title: Option<&'a str>,
    modified: String,
    size_bytes: u64,
    path: Cow<'a, str>,
    archived: bool,
    package_name: Option<&'a str>,
    has_archived_copy: bool,
    hidden: bool,
}

impl<'a> From<&'a pwarc_store::Session> for Session<'a> {
    fn from(session: &'a pwarc_store::Session) -> Self {
        Self {
            key: session.key(),
            session_id: &session.id,
            agent: session.agent.map(agent_session::Agent::name),
            cwd: session.cwd.as_deref(),
            title: session.title.as_deref(),
            modified: format_iso(session.last_activity),
            size_bytes: session.size,
            path: session.path.to_string_lossy(),
            archived: session.archived.is_some(),
            package_name: session.archived.as_ref().map(|place| &*place.package),
            has_archived_copy: session.has_archived_copy,
            hidden: session.hidden,
        }
    }
}

/// A session that is due for archiving.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate<'a> {
    session_id: &'a str,
    cwd: Option<&'a str>,
    modified: String,
    size_bytes: u64,
    age_days: i64,
}

pub fn candidates<'a>(sessions: impl IntoIterator<Item = &'a pwarc_store::Session>) -> Vec<Candidate<'a>> {
    let now = pwarc_core::time::to_millis(std::time::SystemTime::now());
    let describe = |session: &'a pwarc_store::Session| Candidate {
        session_id: &session.id,
        cwd: session.cwd.as_deref(),
        modified: format_iso(session.last_activity),
        size_bytes: session.size,
        age_days: now.saturating_sub(session.last_activity).max(0) / 86_400_000,
    };
    sessions.into_iter().map(describe).collect()
}

pub fn paths(paths: &[PathBuf]) -> Vec<Cow<'_, str>> {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

pub fn problems(problems: &[pwarc_store::Problem]) -> Vec<String> {
    problems.iter().map(|problem| problem.error.to_string()).collect()
}
