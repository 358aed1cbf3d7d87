//! One of Pi's folders, with each session routed to its project by its header, since folder names are lossy.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use agent_session::{Agent, HEAD_LEN, identify};
use archive_record::{Recorded, State};
use pwarc_core::fs::{Dir, Existing, Kind, Stat, is_temporary, optional};
use pwarc_core::{ReadAt, Span};
use serde::{Deserialize, Serialize};

use super::Context;
use crate::disk::{Format, Stamp, json_line, read_json};
use crate::error::Result;
use crate::merge::Hash;
use crate::{Level, Note, Syncer};

/// A session's id and `cwd`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head(pub String, pub String);

impl Head {
    fn of(start: &[u8], name: &str) -> Option<Self> {
        let identity = identify(start, name.as_ref()).filter(|identity| identity.agent == Agent::Pi)?;
        Some(Self(identity.id, identity.cwd?))
    }

    /// Reads the start of a file.
    pub fn read(dir: &Dir, name: &str, stat: &Stat) -> io::Result<Option<Self>> {
        Ok(Self::of(&dir.open_file(name)?.read_span(Span::first(stat.len.min(HEAD_LEN as u64)))?, name))
    }
}

/// Where this machine has a session.
#[derive(Debug, Clone)]
pub(super) enum Place {
    Live(Stat),
    Archived(Recorded),
}

/// The heads as they were last read. It is only a cache, so a damaged one is ignored.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heads {
    format_version: Format,
    files: BTreeMap<String, (Option<Stamp>, Option<Head>)>,
}

/// The regular session files of a folder, on either side.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub files: BTreeMap<String, Stat>,
    /// Session names that are taken by something which cannot be synced.
    pub blocked: BTreeSet<String>,
    pub notes: Vec<Note>,
}

impl Listing {
    pub fn of(dir: Option<&Dir>) -> io::Result<Self> {
        let (mut listing, mut subfolders) = (Self::default(), Vec::new());
        let Some(dir) = dir else { return Ok(listing) };
        for (name, kind) in dir.entries()? {
            if !name.as_encoded_bytes().ends_with(b".jsonl") {
                subfolders.extend((kind == Kind::Dir && !is_temporary(&name)).then_some(name));
                continue;
            }
            let problem = match (dir.stat(&name)?, name.to_str()) {
                (None, _) => continue,
                (Some(stat), Some(name)) if stat.kind == Kind::File => {
                    listing.files.insert(name.to_owned(), stat);
                    continue;
                }
                (_, None) => "its name is not Unicode; rename it",
                _ if kind == Kind::Symlink => "it is a symbolic link; put the file itself there",
                _ => "it is not a regular file; move it away",
            };
            let path = dir.path().join(&name);
            listing.notes.push(Level::Error.note(format_args!("{} was not synced: {problem}", path.display())));
            listing.blocked.insert(name.to_string_lossy().into_owned());
        }
        if let Some((first, rest)) = subfolders.split_first() {
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            let path = dir.path().join(first);
            listing.notes.push(Level::Info.note(format_args!("subfolders are not synced: {}{more}", path.display())));
        }
        Ok(listing)
    }
}

#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub dir: Option<Dir>,
    pub notes: Vec<Note>,
    pub(super) files: BTreeMap<String, Place>,
    pub(super) blocked: BTreeSet<String>,
    heads: Heads,
    heads_changed: bool,
    /// The heads of the files that this run has written.
    written: Mutex<HashMap<String, (Stamp, Head)>>,
    /// For each `cwd` in a header, the project that it names.
    projects: HashMap<String, Route>,
    /// For each project, the sessions whose headers name it.
    sessions: HashMap<String, Vec<String>>,
}

/// The project that a header names.
#[derive(Debug)]
pub(super) struct Route {
    pub project: String,
    /// Whether Pi keeps that project's sessions in this folder.
    pub at_home: bool,
}

impl Folder {
    /// Opens the folder `path` in the sessions root, if it exists. It may not be a link.
    pub fn open(syncer: &Syncer, path: &Path) -> io::Result<Option<Dir>> {
        let root = Dir::open(syncer.sessions.path(), &syncer.control);
        optional(root.and_then(|root| below(syncer, path).map_or(Ok(root.clone()), |name| root.open_dir(name))))
    }

    /// Like [`open`](Self::open), but makes it if it is missing.
    pub fn create(syncer: &Syncer, path: &Path) -> io::Result<Dir> {
        let root = Dir::create(syncer.sessions.path(), &syncer.control)?;
        below(syncer, path).map_or(Ok(root.clone()), |name| root.create_dir(name))
    }

    /// Lists the folder `path` and its archived sessions. Only the heads of new and changed files are read.
    pub fn scan(context: &Context<'_>, path: &Path) -> Result<Self> {
        let syncer = context.syncer;
        let dir = Self::open(syncer, path)?;
        let Listing { files, mut blocked, mut notes } = Listing::of(dir.as_ref())?;
        let mut files: BTreeMap<_, _> = files.into_iter().map(|(name, stat)| (name, Place::Live(stat))).collect();
        for (name, recorded) in context.record.iter().flat_map(|record| record.in_folder(path)) {
            if recorded.state != State::Restored && !files.contains_key(name) {
                files.insert(name.to_owned(), Place::Archived(recorded.clone()));
            }
        }

        let cached =
            Dir::open(&syncer.state, &syncer.control).ok().and_then(|state| read_json(&state, cache(path), "").ok());
        let mut heads: Heads = cached.flatten().unwrap_or_default();
        let known = heads.files.len();
        heads.files.retain(|name, (stamp, head)| match files.get(name) {
            Some(Place::Live(stat)) => *stamp == Some(Stamp::of(stat)),
            Some(Place::Archived(_)) => head.is_some() || stamp.is_none(),
            None => false,
        });
        let heads_changed = heads.files.len() != known || known != files.len();
        for (name, place) in &files {
            if heads.files.contains_key(name) {
                continue;
            }
            syncer.control.check()?;
            let read = match (place, &dir) {
                (Place::Live(stat), Some(dir)) => Head::read(dir, name, stat).map(|head| (Some(Stamp::of(stat)), head)),
                (Place::Live(_), None) => continue,
                (Place::Archived(recorded), _) => (syncer.archived(&path.join(name), recorded))
                    .map(|bytes| (None, bytes.and_then(|bytes| Head::of(&bytes, name)))),
            };
            match read {
                Ok(found) => drop(heads.files.insert(name.clone(), found)),
                Err(error) => {
                    notes.push(Level::Error.note(format_args!("{name} was not synced: {error}")));
                    blocked.insert(name.clone());
                }
            }
        }

        let cwds: BTreeSet<_> =
            heads.files.values().filter_map(|(_, head)| head.as_ref()).map(|head| &head.1).collect();
        let route = |cwd: &String| {
            let project = syncer.names.of_cwd(cwd)?;
            let at_home = syncer.project_named(&project).is_ok_and(|project| project.folder == path);
            Some((cwd.clone(), Route { project, at_home }))
        };
        let projects: HashMap<_, _> = cwds.into_iter().filter_map(route).collect();
        let mut sessions = HashMap::<_, Vec<_>>::new();
        for (name, (_, head)) in &heads.files {
            if let Some(route) = head.as_ref().and_then(|head| projects.get(&head.1)) {
                sessions.entry(route.project.clone()).or_default().push(name.clone());
            }
        }
        Ok(Self {
            path: path.to_owned(),
            dir,
            notes,
            files,
            blocked,
            heads,
            heads_changed,
            written: Mutex::default(),
            projects,
            sessions,
        })
    }

    /// Notes the head of a file that was just written, so that the next scan need not read it.
    pub fn wrote(&self, name: &str, stamp: Stamp, id: &str, cwd: &str) {
        let head = Head(id.to_owned(), cwd.to_owned());
        self.written.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), (stamp, head));
    }

    /// Saves the heads for the next scan.
    pub fn remember(mut self, syncer: &Syncer) {
        let written = self.written.into_inner().unwrap_or_else(PoisonError::into_inner);
        if self.heads_changed || !written.is_empty() {
            self.heads.files.extend(written.into_iter().map(|(name, (stamp, head))| (name, (Some(stamp), Some(head)))));
            let write = |state: Dir| state.write(cache(&self.path), &json_line(&self.heads), Existing::Replace);
            // Without the cache the next scan reads them again.
            let _ = Dir::create(&syncer.state, &syncer.control).and_then(write);
        }
    }

    /// The projects whose sessions Pi keeps here and that have some.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.projects.values().filter(|route| route.at_home).map(|route| &*route.project)
    }

    /// Whether the session `name` was a file here at the scan, or has been [written](Self::wrote) since.
    pub fn has_file(&self, name: &str) -> bool {
        matches!(self.files.get(name), Some(Place::Live(_)))
            || self.written.lock().unwrap_or_else(PoisonError::into_inner).contains_key(name)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The readable ones of the [`homeless`](Self::homeless) files, each with its header's `cwd`.
    pub fn strays(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let readable = self.homeless().filter(|name| !self.blocked.contains(*name));
        readable.map(|name| (&**name, self.head(name).map(|head| &*head.1)))
    }

    /// The sessions whose headers name `project`.
    pub(super) fn sessions_of(&self, project: &str) -> impl Iterator<Item = &String> {
        self.sessions.get(project).into_iter().flatten()
    }

    /// The live files that belong to none of its [`projects`](Self::projects).
    pub(super) fn homeless(&self) -> impl Iterator<Item = &String> {
        let live = self.files.iter().filter(|(_, place)| matches!(place, Place::Live(_))).map(|(name, _)| name);
        live.filter(|name| self.route(name).is_none_or(|to| !to.at_home))
    }

    pub(super) fn head(&self, name: &str) -> Option<&Head> {
        self.heads.files.get(name)?.1.as_ref()
    }

    pub(super) fn route(&self, name: &str) -> Option<&Route> {
        self.projects.get(&self.head(name)?.1)
    }
}

/// The name of the folder `path` in the sessions root; `None` for the root itself.
fn below<'p>(syncer: &Syncer, path: &'p Path) -> Option<&'p std::ffi::OsStr> {
    path.file_name().filter(|_| path != syncer.sessions.path())
}

fn cache(folder: &Path) -> String {
    format!("heads-{}.json", Hash::of(folder.file_name().unwrap_or_default().as_encoded_bytes()))
}
