//! Archived session files by name and digest, which is how the archive record knows them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_core::fs::{Dir, optional};
use pwarc_core::{Control, Digest};

use crate::content::copy;
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::FileRow;
use crate::layout::{Layout, is_package_name};
use crate::package::Package;

/// How many packages stay open.
const MAX_OPEN: usize = 16;
/// Opening a package again costs more than decoding a file of this size.
const SMALL: u64 = 32 << 10;
/// The most bytes of small files that are read ahead.
const MAX_AHEAD: u64 = 64 << 20;

type Key = (OsString, Digest);

/// Reads many archived files for the price of one look at each store, whose packages it lists when first asked.
/// It takes no lock and writes nothing, so a sync may use it while it holds its own.
pub struct ArchivedFiles {
    control: Control,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    stores: HashMap<PathBuf, Arc<Listing>>,
    open: VecDeque<(PathBuf, Arc<Opened>)>,
    /// The packages that have been read from.
    used: HashSet<PathBuf>,
    /// The small files of those that were needed again after they had been closed.
    ahead: HashMap<Digest, Vec<u8>>,
    ahead_bytes: u64,
}

struct Listing {
    dir: Dir,
    packages: HashMap<Key, Vec<Arc<str>>>,
    /// The digest and size of each copy, by file name.
    copies: HashMap<OsString, Vec<(Digest, u64)>>,
    /// Why some package could not be listed.
    failure: Option<(ErrorKind, String)>,
}

struct Opened {
    package: Package,
    /// The index and size of each entry.
    indexes: HashMap<Key, (usize, u64)>,
}

impl ArchivedFiles {
    /// A reader that has looked at nothing yet.
    pub fn new(control: &Control) -> Self {
        Self { control: control.without_progress(), seen: Mutex::default() }
    }

    /// The digest and size of each copy of the session file called `file_name` in the store at `root`.
    ///
    /// # Errors
    /// If none is found, and a package that may hold one is damaged or cannot be read.
    pub fn holds(&self, root: &Path, file_name: &OsStr) -> Result<Vec<(Digest, u64)>> {
        let listing = self.seen.lock().unwrap_or_else(PoisonError::into_inner).listing(root, &self.control)?;
        let Some(listing) = listing else { return Ok(Vec::new()) };
        match (listing.copies.get(file_name), &listing.failure) {
            (None, Some((kind, message))) => Err(Error::new(*kind, message.clone())),
            (copies, _) => Ok(copies.cloned().unwrap_or_default()),
        }
    }

    /// The bytes of the session file called `file_name` with this digest in the store at `root`, or `None` if it has
    /// no such file.
    ///
    /// # Errors
    /// If no sound copy is found and a package that may hold one is damaged or cannot be read.
    pub fn read(&self, root: &Path, file_name: &OsStr, sha256: Digest) -> Result<Option<Vec<u8>>> {
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(listing) = seen().listing(root, &self.control)? else { return Ok(None) };
        let key = (file_name.to_owned(), sha256);
        let read = |name| {
            if let Some(bytes) = seen().ahead.get(&sha256) {
                return Ok(Some(bytes.clone()));
            }
            let opened = seen().package(&listing.dir, name)?;
            opened.indexes.get(&key).map(|&(index, _)| opened.read(index, &self.control)).transpose()
        };
        let mut failure = listing.failure.clone().map(|(kind, message)| Error::new(kind, message));
        for name in listing.packages.get(&key).into_iter().flatten() {
            match read(name) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) => failure = Some(error.unless_cancelled()?),
            }
        }
        failure.map_or(Ok(None), Err)
    }
}

impl std::fmt::Debug for ArchivedFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ArchivedFiles").finish_non_exhaustive()
    }
}

impl Seen {
    fn listing(&mut self, root: &Path, control: &Control) -> Result<Option<Arc<Listing>>> {
        if !self.stores.contains_key(root) {
            let Some(dir) = optional(Dir::open(Layout(root.to_owned()).packages(), control))? else { return Ok(None) };
            let mut packages = HashMap::<_, Vec<_>>::new();
            let mut failure = None;
            let mut copies = HashMap::<_, Vec<_>>::new();
            for (name, _) in dir.entries()?.iter().filter(|(name, _)| is_package_name(name)) {
                control.check()?;
                let name: Arc<str> = name.to_string_lossy().into();
                match Opened::new(&dir, &name) {
                    Ok(Opened { indexes, .. }) => {
                        for (key, (_, size)) in indexes {
                            copies.entry(key.0.clone()).or_default().push((key.1, size));
                            packages.entry(key).or_default().push(name.clone());
                        }
                    }
                    Err(error) => failure = Some(error.unless_cancelled()?),
                }
            }
            let failure = failure.map(|error| (error.kind(), error.to_string()));
            self.stores.insert(root.to_owned(), Arc::new(Listing { dir, packages, copies, failure }));
        }
        Ok(self.stores.get(root).cloned())
    }

    fn package(&mut self, dir: &Dir, name: &Arc<str>) -> Result<Arc<Opened>> {
        let path = dir.path().join(&**name);
        if let Some((_, opened)) = self.open.iter().find(|(other, _)| *other == path) {
            return Ok(opened.clone());
        }
        let opened = Arc::new(Opened::new(dir, name)?);
        if !self.used.insert(path.clone()) {
            self.read_ahead(&opened, dir.control());
        }
        self.open.truncate(MAX_OPEN - 1);
        self.open.push_front((path, opened.clone()));
        Ok(opened)
    }

    /// Spares a caller who goes round more packages than stay open from opening one for every small file.
    fn read_ahead(&mut self, opened: &Opened, control: &Control) {
        let mut small: Vec<_> = opened.indexes.iter().filter(|(_, (_, size))| *size <= SMALL).collect();
        small.sort_unstable_by_key(|(_, place)| *place);
        for (&(_, sha256), &(index, size)) in small {
            // A failure is told to whoever asks for that file.
            if self.ahead_bytes + size <= MAX_AHEAD
                && !self.ahead.contains_key(&sha256)
                && let Ok(bytes) = opened.read(index, control)
            {
                self.ahead.insert(sha256, bytes);
                self.ahead_bytes += size;
            }
        }
    }
}

impl Opened {
    fn new(dir: &Dir, name: &Arc<str>) -> Result<Self> {
        let package = Package::open(dir, name, &pwarc_format::Options::default().control(dir.control()))?;
        let place = |(index, row): (usize, FileRow)| Some(((row.name()?.into(), row.sha256()?), (index, row.size)));
        Ok(Self { indexes: package.rows().into_iter().enumerate().filter_map(place).collect(), package })
    }

    fn read(&self, index: usize, control: &Control) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        copy(self.package.read(index), &mut bytes, control)?;
        Ok(bytes)
    }
}
