//! One of Pi's folders. Two projects can share a folder name, so each session is assigned by its header.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use archive_record::{ArchiveRecord, Recorded, State};
use pwarc_core::fs::{Dir, Existing, Stamp, Stat, optional};
use serde::{Deserialize, Serialize};

use super::listing::{Head, Listing};
use crate::disk::files::{Format, json_line, read_json};
use crate::error::{Error, Result};
use crate::merge::Hash;
use crate::report::{Level, Note};
use crate::syncer::Syncer;

/// Where this machine has a session.
#[derive(Debug, Clone)]
pub(super) enum Place {
    Live(Stat),
    Archived(Recorded),
}

/// The head of each file as it was last read, with the file's stamp. An archived file has no stamp.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadCache {
    format_version: Format,
    files: BTreeMap<String, (Option<Stamp>, Option<Head>)>,
}

/// The project that a header names.
#[derive(Debug)]
pub(super) struct Owner {
    pub project: String,
    /// Whether Pi keeps that project's sessions in this folder.
    pub belongs_here: bool,
}

/// The sessions of one folder, live and archived. It keeps no file open, because a run over all projects holds one of
/// these for every folder.
#[derive(Debug, Default)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub notes: Vec<Note>,
    pub(super) files: BTreeMap<String, Place>,
    /// The names that must be left alone: they cannot be read, or are sessions of an excluded project.
    pub(super) blocked: BTreeSet<String>,
    heads: HeadCache,
    heads_changed: bool,
    /// The heads of the files that this run has written.
    written: Mutex<HashMap<String, (Stamp, Head)>>,
    /// For each `cwd` in a header, the project that it names.
    owners: HashMap<String, Owner>,
    /// For each project, the sessions whose headers name it.
    sessions: HashMap<String, Vec<String>>,
}

impl Folder {
    /// Opens the folder `path` in the sessions root, if it exists. It may not be a link.
    pub fn open(syncer: &Syncer, path: &Path) -> io::Result<Option<Dir>> {
        let Some(root) = optional(Dir::open(syncer.sessions.path(), &syncer.control))? else { return Ok(None) };
        match name_in_root(syncer, path) {
            Some(name) => optional(root.open_dir(name)),
            None => Ok(Some(root)),
        }
    }

    /// Like [`open`](Self::open), but makes it if it is missing.
    pub fn create(syncer: &Syncer, path: &Path) -> io::Result<Dir> {
        let root = Dir::create(syncer.sessions.path(), &syncer.control)?;
        match name_in_root(syncer, path) {
            Some(name) => root.create_dir(name),
            None => Ok(root),
        }
    }

    /// Lists the folder `path` and the sessions that were archived from it.
    pub fn scan(syncer: &Syncer, record: Option<&ArchiveRecord>, path: &Path, dry_run: bool) -> Result<Self> {
        let dir = Self::open(syncer, path)?;
        let mut listing = Listing::of(dir.as_ref())?;
        if let Some(dir) = dir.as_ref().filter(|_| !listing.set_aside.is_empty() && !dry_run) {
            // A sweep renames the files that a killed sync had set aside back to their own names.
            dir.sweep()?;
            listing = Listing::of(Some(dir))?;
        }
        let Listing { files, mut blocked, notes, set_aside } = listing;
        blocked.extend(set_aside.into_iter().filter(|name| !files.contains_key(name)));
        let mut files: BTreeMap<_, _> = files.into_iter().map(|(name, stat)| (name, Place::Live(stat))).collect();
        for (name, recorded) in record.into_iter().flat_map(|record| record.in_folder(path)) {
            if recorded.state != State::Restored && !files.contains_key(name) {
                files.insert(name.to_owned(), Place::Archived(recorded.clone()));
            }
        }
        let mut folder = Self { path: path.to_owned(), notes, files, blocked, ..Self::default() };
        folder.read_heads(syncer, dir.as_ref())?;
        folder.assign_sessions(syncer);
        Ok(folder)
    }

    /// Takes the heads from the cache, and reads those of the files that are new or have changed.
    fn read_heads(&mut self, syncer: &Syncer, dir: Option<&Dir>) -> Result<()> {
        // A cache that is missing or damaged is rebuilt.
        let state = Dir::open(&syncer.state, &syncer.control).ok();
        let cache = state.and_then(|state| read_json(&state, cache_name(&self.path), "").ok().flatten());
        self.heads = cache.unwrap_or_default();
        let cached = self.heads.files.len();
        self.heads.files.retain(|name, (stamp, head)| match self.files.get(name) {
            Some(Place::Live(stat)) => *stamp == Some(Stamp::of(stat)),
            Some(Place::Archived(_)) => head.is_some() || stamp.is_none(),
            None => false,
        });
        self.heads_changed = self.heads.files.len() != cached || cached != self.files.len();

        for (name, place) in &self.files {
            if self.heads.files.contains_key(name) {
                continue;
            }
            syncer.control.check()?;
            let found = match (place, dir) {
                (Place::Live(stat), Some(dir)) => Head::read(dir, name, stat).map(|head| (Some(Stamp::of(stat)), head)),
                (Place::Live(_), None) => continue,
                (Place::Archived(recorded), _) => {
                    let bytes = syncer.archives.read(&self.path.join(name), recorded);
                    bytes.map(|bytes| (None, bytes.and_then(|bytes| Head::of(&bytes, name))))
                }
            };
            match found {
                Ok(found) => {
                    self.heads.files.insert(name.clone(), found);
                }
                Err(error) => {
                    let error = Error::from(error).unless_cancelled()?;
                    self.notes.push(Level::Error.note(format_args!("{name} was not synced: {error}")));
                    self.blocked.insert(name.clone());
                }
            }
        }
        Ok(())
    }

    /// Works out each session's project, and blocks the sessions of excluded projects.
    fn assign_sessions(&mut self, syncer: &Syncer) {
        let heads = self.heads.files.values().filter_map(|(_, head)| head.as_ref());
        let cwds: BTreeSet<_> = heads.map(|head| &head.cwd).collect();
        let (excluded, included): (BTreeSet<_>, BTreeSet<_>) =
            cwds.into_iter().partition(|cwd| syncer.is_excluded(cwd));
        for cwd in included {
            let Some(project) = syncer.names.of_cwd(cwd) else { continue };
            let belongs_here = syncer.project_named(&project).is_ok_and(|project| project.folder == self.path);
            self.owners.insert(cwd.clone(), Owner { project, belongs_here });
        }
        // A file without a header could be of any project that shares the folder, so of an excluded one too.
        let shared_with_excluded = excluded.iter().any(|cwd| syncer.sessions.folder_for(cwd) == self.path);
        for (name, (_, head)) in &self.heads.files {
            if head.as_ref().map_or(shared_with_excluded, |head| excluded.contains(&head.cwd)) {
                self.blocked.insert(name.clone());
            } else if let Some(owner) = head.as_ref().and_then(|head| self.owners.get(&head.cwd)) {
                self.sessions.entry(owner.project.clone()).or_default().push(name.clone());
            }
        }
    }

    /// Notes the head of a file that was just written, so that the next scan need not read it.
    pub fn note_written(&self, name: &str, stamp: Stamp, id: &str, cwd: &str) {
        let head = Head { id: id.to_owned(), cwd: cwd.to_owned() };
        self.written().insert(name.to_owned(), (stamp, head));
    }

    fn written(&self) -> MutexGuard<'_, HashMap<String, (Stamp, Head)>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Saves the heads for the next scan.
    pub fn save_cache(mut self, syncer: &Syncer) {
        let written = std::mem::take(&mut *self.written());
        if !self.heads_changed && written.is_empty() {
            return;
        }
        for (name, (stamp, head)) in written {
            self.heads.files.insert(name, (Some(stamp), Some(head)));
        }
        let write = |state: Dir| state.write(cache_name(&self.path), &json_line(&self.heads), Existing::Replace);
        // If this fails, the next scan only has to read the heads again.
        let _ = Dir::create(&syncer.state, &syncer.control).and_then(write);
    }

    /// The projects whose sessions Pi keeps here and that have some.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.owners.values().filter(|owner| owner.belongs_here).map(|owner| &*owner.project)
    }

    /// Whether the session `name` was a file here at the scan, or has been written since.
    pub fn has_file(&self, name: &str) -> bool {
        matches!(self.files.get(name), Some(Place::Live(_))) || self.written().contains_key(name)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The live files that belong to none of its [`projects`](Self::projects) and are not blocked.
    pub fn strays(&self) -> impl Iterator<Item = &String> {
        let live = self.files.iter().filter(|(_, place)| matches!(place, Place::Live(_))).map(|(name, _)| name);
        live.filter(|name| !self.blocked.contains(*name) && self.owner(name).is_none_or(|owner| !owner.belongs_here))
    }

    /// The `cwd` in the header of the session `name`.
    pub fn cwd_of(&self, name: &str) -> Option<&str> {
        Some(&self.head(name)?.cwd)
    }

    /// The sessions whose headers name `project`.
    pub(super) fn sessions_of(&self, project: &str) -> impl Iterator<Item = &String> {
        self.sessions.get(project).into_iter().flatten()
    }

    pub(super) fn head(&self, name: &str) -> Option<&Head> {
        let (_, head) = self.heads.files.get(name)?;
        head.as_ref()
    }

    pub(super) fn owner(&self, name: &str) -> Option<&Owner> {
        self.owners.get(self.cwd_of(name)?)
    }
}

/// The name of the folder `path` in the sessions root; `None` for the root itself.
fn name_in_root<'p>(syncer: &Syncer, path: &'p Path) -> Option<&'p OsStr> {
    path.file_name().filter(|_| path != syncer.sessions.path())
}

fn cache_name(folder: &Path) -> String {
    format!("heads-{}.json", Hash::of(folder.file_name().unwrap_or_default().as_encoded_bytes()))
}
