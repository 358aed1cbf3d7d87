//! A row of a list of sessions.

use std::borrow::Cow;

use agent_session::Agent;
use pwarc_core::time::format_iso;
use serde::Serialize;

/// A live or archived session.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Session<'a> {
    session_id: &'a str,
    key: String,
    agent: Option<&'static str>,
    cwd: Option<&'a str>,
    title: Option<&'a str>,
    modified: String,
    messages: u64,
    path: Cow<'a, str>,
    size_bytes: u64,
    archived: bool,
    package_name: Option<&'a str>,
    damage: Option<&'a str>,
    has_archived_copy: bool,
    fragment: bool,
    hidden: bool,
}

impl<'a> From<&'a pwarc_store::Session> for Session<'a> {
    fn from(session: &'a pwarc_store::Session) -> Self {
        let place = session.archived.as_ref();
        Self {
            session_id: &session.id,
            key: session.key(),
            agent: session.agent.map(Agent::name),
            cwd: session.cwd.as_deref(),
            title: session.title.as_deref(),
            modified: format_iso(session.last_activity),
            messages: session.messages,
            path: session.path.to_string_lossy(),
            size_bytes: session.size,
            archived: place.is_some(),
            package_name: place.map(|place| &*place.package),
            damage: place.and_then(|place| place.damage.as_deref()),
            has_archived_copy: session.has_archived_copy,
            fragment: session.is_fragment,
            hidden: session.hidden,
        }
    }
}
