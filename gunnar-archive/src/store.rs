//! A repository's store: finding it, and its files at one moment.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, Kind, is_temporary};

use crate::error::refuse;
use crate::header::{Role, is_store_name};
use crate::log::Log;
use crate::view::View;
use crate::{Finding, PACK, Result};

/// The store's folder in `repo`: empty if `repo` is the store itself, `None` if there is no store.
pub(crate) fn search(repo: &Path, control: &Control) -> Result<Option<OsString>> {
    if open_if_file(&repo.join(PACK), control)?.is_some() {
        return Ok(Some(OsString::new()));
    }
    let mut found = None::<OsString>;
    let mut denied = None;
    for (name, kind) in Dir::open(repo, control)?.entries()? {
        if !matches!(kind, Kind::Dir | Kind::Symlink) || is_temporary(&name) {
            continue;
        }
        match (open_if_file(&repo.join(&name).join(PACK), control), &found) {
            // Some other user's folder, such as `lost+found`, matters only if no store turns up.
            (Err(error), _) if error.kind() == io::ErrorKind::PermissionDenied => denied = Some(error),
            (Err(error), _) => return Err(error.into()),
            (Ok(None), _) => {}
            (Ok(Some(_)), None) => found = Some(name),
            (Ok(Some(_)), Some(first)) => {
                refuse!(NoStore, "{} holds more than one store directory: {first:?} and {name:?}", repo.display())
            }
        }
    }
    denied.filter(|_| found.is_none()).map_or(Ok(found), |error| Err(error.into()))
}

/// Like [`search`], where there has to be a store.
pub(crate) fn find(repo: &Path, control: &Control) -> Result<OsString> {
    let Some(folder) = search(repo, control)? else {
        refuse!(NoStore, "there is no {PACK} under {} or its direct subfolders", repo.display());
    };
    Ok(folder)
}

/// The name of a store's folder, as an archive holds it.
pub(crate) fn portable_name(repo: &Path, folder: &OsString) -> Result<String> {
    let Some(name) = folder.to_str().filter(|name| name.is_empty() || is_store_name(name)) else {
        refuse!(NoStore, "an archive cannot hold the name of the store directory {folder:?} in {}", repo.display());
    };
    Ok(name.to_owned())
}

/// Opens `path` through any links, if it is a file.
pub(crate) fn open_if_file(path: &Path, control: &Control) -> io::Result<Option<File>> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match File::open(path, control) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// The files beside the pack, where they exist.
#[derive(Clone, Default)]
pub(crate) struct Files([Option<View>; 4]);

impl Files {
    pub fn get(&self, role: Role) -> Option<&View> {
        self.0[role as usize].as_ref()
    }

    pub fn set(&mut self, role: Role, bytes: Option<View>) {
        self.0[role as usize] = bytes;
    }
}

/// Everything but the pack, in a store or after an archive has been applied.
#[derive(Clone)]
pub(crate) struct State {
    /// The store or archive, for messages.
    pub name: String,
    /// The files as they are, torn tails included.
    pub files: Files,
    pub journal: Log,
    pub refs: Log,
}

impl State {
    pub fn new(name: String, files: Files, control: &Control) -> Result<Self> {
        let journal = Log::scan(Role::Journal, files.get(Role::Journal), control)?;
        let refs = Log::scan(Role::Refs, files.get(Role::Refs), control)?;
        Ok(Self { name, files, journal, refs })
    }

    /// A snapshot of a store that may be taking pushes.
    ///
    /// A push writes the pack, then the journal, then the refs. Measured in the opposite order, no file names what the
    /// next lacks. The logs only grow, or are replaced by a rename, so an open handle and a length keep each as it was.
    pub fn of_store(repo: &Path, store: &str, control: &Control) -> Result<Self> {
        let mut files = Files::default();
        for role in Role::REPLACED.into_iter().rev() {
            files.set(role, open_if_file(&repo.join(role.path(store)), control)?.map(View::of_file).transpose()?);
        }
        let state = Self::new(repo.display().to_string(), files, control)?;
        if let Some(Finding::BrokenLog { log, dropped }) = state.findings().find(Finding::is_damage) {
            refuse!(
                DamagedStore,
                "the {log} of {} is torn {dropped} bytes before its end and has records behind the tear, which the \
                 server drops when it reopens the store; copy the store's files as they are, then repair the log",
                state.name
            );
        }
        Ok(state)
    }

    /// A file as it is to be archived or restored: a log without its torn tail.
    pub fn trimmed(&self, role: Role) -> Option<&View> {
        self.files.get(role).map(|bytes| match role {
            Role::Journal => &self.journal.whole,
            Role::Refs => &self.refs.whole,
            Role::ObjectFormat | Role::Pack => bytes,
        })
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.journal.finding().into_iter().chain(self.refs.finding())
    }
}
