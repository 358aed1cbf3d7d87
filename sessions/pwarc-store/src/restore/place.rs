//! Where a restored session goes.

use std::path::{Component, Path, PathBuf};

use agent_session::Agent;
use agent_session::places::Layout;
use pwarc_core::names::{file_name_for, native_name};
use pwarc_core::time::format_iso;

use crate::read::original_name;
use crate::{Error, ErrorKind, Result, Session, Store, companions};

impl Store {
    /// A manifest may name any path, so only its last parts are ever trusted.
    pub(super) fn target_of(&self, session: &Session, to: Option<&Path>) -> Result<PathBuf> {
        if let Some(owner) = session.owner.as_deref() {
            let owner = Session { path: owner.to_owned(), owner: None, ..session.clone() };
            return companions::target(session, &self.target_of(&owner, to)?);
        }
        let id = &session.id;
        let is_safe = |name: &&str| native_name(name.as_bytes()) == **name && name.ends_with(".jsonl");
        let name = original_name(session).filter(is_safe);
        let name = name.map_or_else(|| file_name_for(id.as_bytes()) + ".jsonl", str::to_owned);
        match (to, &session.archived) {
            (Some(_), None) => return Err(Error::new(ErrorKind::NotFound, format!("session {id} is not archived"))),
            (None, None) => return Ok(session.path.clone()),
            (Some(folder), _) => return Ok(self.environment.resolve(folder).join(name)),
            (None, _) => {}
        }
        let [(_, pi), (_, claude), (_, codex)] = self.live_roots();
        let roots =
            [(pi, 2), (claude.join("projects"), 2), (codex.join("sessions"), 4), (codex.join("archived_sessions"), 1)];
        let is_below = |(root, depth): &(PathBuf, usize)| {
            let Ok(rest) = session.path.strip_prefix(root) else { return false };
            rest.components().count() <= *depth && rest.components().all(|part| matches!(part, Component::Normal(_)))
        };
        if roots.iter().any(is_below) && session.path.file_name() == Some(name.as_ref()) {
            return Ok(session.path.clone());
        }
        let folder = match (session.agent, session.cwd.as_deref()) {
            (Some(Agent::Pi), Some(cwd)) => self.sessions.folder_for(cwd),
            (Some(Agent::Pi), None) if self.sessions.layout() == Layout::Flat => self.sessions.path().to_owned(),
            (Some(Agent::Claude), Some(cwd)) => {
                let keep = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
                roots[1].0.join(cwd.encode_utf16().map(keep).collect::<String>())
            }
            (Some(Agent::Codex), _) => {
                roots[2].0.join(format_iso(session.last_activity.max(0))[..10].replace('-', "/"))
            }
            _ => {
                let path = session.path.display();
                let message =
                    format!("session {id} came from {path}, which is in no sessions folder; name a folder for it");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        };
        Ok(folder.join(name))
    }
}
