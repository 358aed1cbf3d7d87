//! Finds the store in a repository, and takes snapshots of its files.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, Kind, is_temporary};

use crate::error::{Result, refuse};
use crate::finding::Finding;
use crate::header::{PACK, Role, is_store_name};
use crate::log::Log;
use crate::view::View;

/// The name of the store's folder in `repo`. It is empty if `repo` itself is the store, and `None` if there is no
/// store.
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
            // A forbidden folder, such as `lost+found`, is an error only if no store is found elsewhere.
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

/// Like [`search`], but a missing store is an error.
pub(crate) fn find(repo: &Path, control: &Control) -> Result<OsString> {
    let Some(folder) = search(repo, control)? else {
        refuse!(NoStore, "there is no {PACK} under {} or its direct subfolders", repo.display());
    };
    Ok(folder)
}

/// The name of a store's folder as text, if an archive can hold it.
pub(crate) fn portable_name(repo: &Path, folder: &OsString) -> Result<String> {
    let Some(name) = folder.to_str().filter(|name| name.is_empty() || is_store_name(name)) else {
        refuse!(NoStore, "an archive cannot hold the name of the store directory {folder:?} in {}", repo.display());
    };
    Ok(name.to_owned())
}

/// Opens `path`, following links. Returns `None` if it is missing or is a folder.
pub(crate) fn open_if_file(path: &Path, control: &Control) -> io::Result<Option<File>> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match File::open(path, control) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// The files of a store other than the pack, by their [`Role`]. Each may be missing.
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

/// A store's files other than the pack, with its logs scanned. They come from a real store or from an archive.
#[derive(Clone)]
pub(crate) struct State {
    /// What messages call the store or archive.
    pub name: String,
    /// The files, including any incomplete last record of a log.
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
    /// A push writes the pack, then the journal, then the refs. The snapshot takes them in the opposite order, so no
    /// file in it refers to something that another lacks. The server only appends to a log or replaces it by a rename,
    /// so an open handle and a length are enough to freeze each one.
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

    /// The file `role` as it is archived or restored. A log loses its incomplete last record.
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
