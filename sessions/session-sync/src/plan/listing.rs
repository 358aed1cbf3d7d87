//! The session files of one folder, on either side.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use agent_session::{Agent, HEAD_LEN, identify};
use pwarc_core::fs::{Dir, Kind, SET_ASIDE, Stat, is_temporary};
use pwarc_core::{ReadAt, Span};
use serde::{Deserialize, Serialize};

use crate::report::{Level, Note};

/// What a session's header says about where it belongs. It is stored as a pair.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(String, String)", into = "(String, String)")]
pub(super) struct Head {
    pub id: String,
    pub cwd: String,
}

impl From<(String, String)> for Head {
    fn from((id, cwd): (String, String)) -> Self {
        Self { id, cwd }
    }
}

impl From<Head> for (String, String) {
    fn from(head: Head) -> Self {
        (head.id, head.cwd)
    }
}

impl Head {
    /// The head of the file `name` that starts with these bytes, if it is a Pi session with a header.
    pub fn of(start: &[u8], name: &str) -> Option<Self> {
        let identity = identify(start, name.as_ref()).filter(|identity| identity.agent == Agent::Pi)?;
        Some(Self { id: identity.id, cwd: identity.cwd? })
    }

    /// Reads the start of a file.
    pub fn read(dir: &Dir, name: &str, stat: &Stat) -> io::Result<Option<Self>> {
        let start = dir.open_file(name)?.read_span(Span::first(stat.len.min(HEAD_LEN as u64)))?;
        Ok(Self::of(&start, name))
    }
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    pub files: BTreeMap<String, Stat>,
    /// Session names that are taken by something which cannot be synced, such as a link.
    pub blocked: BTreeSet<String>,
    pub notes: Vec<Note>,
    /// The sessions that a killed sync had renamed for a moment, to make room for their new versions.
    pub set_aside: Vec<String>,
}

impl Listing {
    pub fn of(dir: Option<&Dir>) -> io::Result<Self> {
        let mut listing = Self::default();
        let Some(dir) = dir else { return Ok(listing) };
        let mut subfolders = Vec::new();
        for (name, kind) in dir.entries()? {
            if !name.as_encoded_bytes().ends_with(b".jsonl") {
                if kind == Kind::Dir && !is_temporary(&name) {
                    subfolders.push(name);
                } else if let Some(session) = name.to_str().and_then(|name| name.strip_suffix(SET_ASIDE)) {
                    listing.set_aside.push(session.to_owned());
                }
                continue;
            }
            let Some(stat) = dir.stat(&name)? else { continue };
            let problem = match (name.to_str(), stat.kind) {
                (Some(name), Kind::File) => {
                    listing.files.insert(name.to_owned(), stat);
                    continue;
                }
                (None, _) => "its name is not Unicode; rename it",
                (_, Kind::Symlink) => "it is a symbolic link; put the file itself there",
                _ => "it is not a regular file; move it away",
            };
            let path = dir.path().join(&name);
            listing.notes.push(Level::Error.note(format_args!("{} was not synced: {problem}", path.display())));
            listing.blocked.insert(name.to_string_lossy().into_owned());
        }
        if let Some((first, rest)) = subfolders.split_first() {
            let path = dir.path().join(first);
            let text = format!("subfolders are not synced: {}{}", path.display(), and_more(rest.len()));
            listing.notes.push(Level::Info.note(text));
        }
        Ok(listing)
    }
}

/// The end of a message that names only the first of several things, when there are `others` besides.
pub(super) fn and_more(others: usize) -> String {
    if others == 0 { String::new() } else { format!(" and {others} more") }
}
