//! The files in the folder that has a session's name: the transcripts of its subagents, and long tool results.
//!
//! Those of Claude Code move with their session. Each is an entry whose field `companionOf` is the session's path, and
//! inside the store a [`Session`] with an `owner`. Other agents' folders are the work of extensions, and stay.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use agent_session::Agent;
use pwarc_core::Control;
use pwarc_core::fs::{Dir, Kind, is_temporary, optional};
use pwarc_core::names::native_name;
use pwarc_core::time::to_millis_f64;
use pwarc_format::{Entry, NewEntry};

use crate::catalog::stamp;
use crate::read::separators;
use crate::session::{is_uuid, newest_first};
use crate::{Error, ErrorKind, Result, Session};

const FIELD: &str = "companionOf";
const VERSION: &str = "companionVersion";

/// The entry for a live session or companion file.
pub fn entry(live: &Session) -> NewEntry<'_> {
    let entry = NewEntry::sized_file(&live.id, live.path.clone(), live.size);
    match live.owner.as_deref().and_then(Path::to_str) {
        Some(owner) if live.version == 0 => entry.field(FIELD, owner),
        Some(owner) => entry.field(FIELD, owner).field(VERSION, live.version),
        None => entry,
    }
}

pub fn owner_of(entry: &Entry) -> Option<Box<Path>> {
    let field = entry.field(FIELD)?;
    Some(Path::new(&*field.as_str_lossy().filter(|path| !path.is_empty())?).into())
}

pub fn version_of(entry: &Entry) -> u32 {
    entry.field(VERSION).and_then(|number| u32::try_from(number.as_u64()?).ok()).unwrap_or(0)
}

/// The folder beside the session file `path` whose files may move with it.
fn folder_of(path: &Path) -> Option<PathBuf> {
    is_uuid(path.file_stem()?.to_str()?).then(|| path.with_extension(""))
}

/// Those of `sessions` that have a folder of their name beside them, each with that folder.
pub fn with_folders<'a>(
    sessions: impl IntoIterator<Item = &'a Session>,
    control: &Control,
) -> io::Result<Vec<(&'a Session, PathBuf)>> {
    let (mut found, mut listed) = (Vec::new(), HashMap::new());
    for session in sessions.into_iter().filter(|session| session.path.is_absolute()) {
        let Some((parent, stem)) = session.path.parent().zip(session.path.file_stem()) else { continue };
        if !listed.contains_key(parent.as_os_str()) {
            let dir = if parent.is_dir() { optional(Dir::open(parent, control))? } else { None };
            let entries = dir.map(|dir| dir.entries()).transpose()?.into_iter().flatten();
            let names: HashSet<_> = entries.filter(|(_, kind)| *kind != Kind::File).map(|(name, _)| name).collect();
            listed.insert(parent.as_os_str(), names);
        }
        if listed[parent.as_os_str()].contains(stem) {
            found.push((session, parent.join(stem)));
        }
    }
    Ok(found)
}

/// What the folder of one live session holds.
#[derive(Default, PartialEq)]
pub struct Folder {
    pub files: Vec<Session>,
    /// The folder and those below it, each after the one that holds it.
    pub folders: Vec<PathBuf>,
    /// What is not archived.
    pub staying: Vec<PathBuf>,
}

impl Folder {
    pub fn read(owner: &Session, path: PathBuf, archived: &Companions, control: &Control) -> io::Result<Self> {
        let mut found = Self::default();
        if owner.agent != Some(Agent::Claude) || folder_of(&owner.path).is_none() || path.is_symlink() {
            return Ok(Self { staying: vec![path], ..found });
        }
        let mut waiting = vec![(path, owner.id.clone())];
        while let Some((folder, id)) = waiting.pop() {
            let dir = Dir::open(&folder, control)?;
            for (name, kind) in dir.entries()?.into_iter().filter(|(name, _)| !is_temporary(name)) {
                let path = folder.join(&name);
                match (kind, name.to_str().map(|name| format!("{id}/{name}"))) {
                    (Kind::Dir, Some(id)) => waiting.push((path, id)),
                    (Kind::File, Some(id)) => {
                        let stat = dir.open_file(&name)?.stat()?;
                        let file = Session {
                            id,
                            path,
                            agent: owner.agent,
                            cwd: owner.cwd.clone(),
                            last_activity: owner.last_activity,
                            size: stat.len,
                            mtime_ms: to_millis_f64(stat.modified),
                            stamp: stamp(&stat),
                            owner: Some(owner.path.as_path().into()),
                            ..Session::default()
                        };
                        let version = archived.copies_of(&file).first().map_or(0, |old| old.version.saturating_add(1));
                        found.files.push(Session { version, ..file });
                    }
                    _ => found.staying.push(path),
                }
            }
            found.folders.push(folder);
        }
        Ok(found)
    }
}

/// Where the archived `companion` goes when its session goes to `session`. A manifest may name any path, so this is
/// always inside the folder that has that session's name.
pub fn target(companion: &Session, session: &Path) -> Result<PathBuf> {
    let inside = || {
        let (owner, path) = (companion.owner.as_deref()?.to_str()?, companion.path.to_str()?);
        let separators = separators(owner);
        let mut names = path.strip_prefix(owner.strip_suffix(".jsonl")?)?.strip_prefix(separators)?.split(separators);
        let below = |folder: PathBuf, name: &str| (native_name(name.as_bytes()) == name).then(|| folder.join(name));
        names.try_fold(folder_of(session)?, below)
    };
    let message = || format!("{} cannot be put in the folder of {}", companion.path.display(), session.display());
    inside().ok_or_else(|| Error::new(ErrorKind::Invalid, message()))
}

/// Archived companion files: by their session's path, then by their own, then from the one archived last.
#[derive(Default)]
pub struct Companions(Vec<Session>);

impl Companions {
    /// Takes them out of `sessions`. One whose session another program has removed stays, so that it can be seen.
    pub fn take_from(sessions: &mut Vec<Session>) -> Self {
        let mut all: Vec<_> = sessions.extract_if(.., |session| session.owner.is_some()).collect();
        if !all.is_empty() {
            let paths: HashSet<_> = sessions.iter().map(|session| session.path.as_os_str()).collect();
            let is_orphan = |file: &mut Session| file.owner.as_ref().is_none_or(|at| !paths.contains(at.as_os_str()));
            let orphans: Vec<_> = all.extract_if(.., is_orphan).collect();
            sessions.extend(orphans);
        }
        all.sort_unstable_by(|a, b| {
            (place(a), b.version)
                .cmp(&(place(b), a.version))
                .then(b.mtime_ms.total_cmp(&a.mtime_ms))
                .then_with(|| newest_first(a, b))
        });
        Self(all)
    }

    pub fn all(&self) -> &[Session] {
        &self.0
    }

    /// Every version of every companion file of `session`.
    pub fn of(&self, session: &Session) -> &[Session] {
        let owner = session.path_bytes();
        self.run(|file| place(file).0.cmp(owner))
    }

    /// Every version of the companion file `file`.
    pub fn copies_of(&self, file: &Session) -> &[Session] {
        self.run(|other| place(other).cmp(&place(file)))
    }

    fn run(&self, order: impl Fn(&Session) -> std::cmp::Ordering) -> &[Session] {
        let rest = &self.0[self.0.partition_point(|file| order(file).is_lt())..];
        &rest[..rest.partition_point(|file| order(file).is_eq())]
    }
}

fn place(file: &Session) -> (&[u8], &[u8]) {
    (file.owner.as_ref().map_or(&[], |owner| owner.as_os_str().as_encoded_bytes()), file.path_bytes())
}
