//! The cache's files: decoded copies of archived sessions, its size, and clearing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::time::SystemTime;

use pwarc_core::fs::{AtomicFile, Dir, Existing, File, Kind, Stat, is_temporary, optional};
use pwarc_core::names::file_name_for;
use pwarc_core::{Control, ReadAt};

use crate::content::BUFFER;
use crate::error::Result;
use crate::file_row::FileRow;
use crate::session::Session;
use crate::store::Store;

/// The most that the decoded copies take together.
pub const MAX_EXTRACTED: u64 = 200 << 20;

/// The bytes in the cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The catalog, with the text that searches read.
    pub catalog: u64,
    /// Decoded copies of archived sessions.
    pub extracted: u64,
}

impl CacheUsage {
    /// Both together.
    pub fn total(self) -> u64 {
        self.catalog + self.extracted
    }
}

impl Store {
    /// The size of the cache.
    ///
    /// # Errors
    /// If its folders cannot be listed.
    pub fn cache_usage(&self, control: &Control) -> Result<CacheUsage> {
        let size = |path| {
            let files = optional(Dir::open(path, control))?.map(|dir| files_in(&dir)).transpose()?;
            let kept = files.iter().flatten().filter(|(name, _)| !is_temporary(name));
            io::Result::Ok(kept.map(|(_, stat)| stat.len).sum())
        };
        Ok(CacheUsage { catalog: size(self.layout.catalog())?, extracted: size(self.layout.extracted())? })
    }

    /// Empties the cache, and says what it held. Packages, and other programs' files in `cache`, stay.
    ///
    /// # Errors
    /// If a file cannot be removed.
    pub fn clear_cache(&self, control: &Control) -> Result<CacheUsage> {
        let usage = self.cache_usage(control)?;
        self.recent().clear();
        for path in [self.layout.catalog(), self.layout.extracted()] {
            let Some(dir) = optional(Dir::open(path, control))? else { continue };
            dir.sweep()?;
            for (name, _) in files_in(&dir)?.iter().filter(|(name, _)| !is_temporary(name)) {
                optional(dir.remove_file(name))?;
            }
        }
        Ok(usage)
    }

    /// The path of a file with the lines that [`export`](Self::export) gives: the live file if that has exactly those,
    /// or else a checked copy in the cache. The copies that were used longest ago make room for it.
    ///
    /// # Errors
    /// If the session is damaged or gone, or the cache cannot be written.
    pub fn extract(&self, session: &Session, control: &Control) -> Result<PathBuf> {
        self.following_moves(session, control, |session| {
            match session.single_plain_file() {
                Some(file) if !file.is_archived() => return Ok(file.path.clone()),
                Some(file) => drop(self.extracted_copy(session, file, control)?),
                None => drop(self.publish_copy(session, control)?),
            }
            Ok(self.layout.extracted().join(copy_name(&session.id)))
        })
    }

    /// The cache's copy of `file`, which is the archived file of `session`. It is made if it is not there.
    pub(crate) fn extracted_copy(&self, session: &Session, file: &FileRow, control: &Control) -> Result<File> {
        // The name may be that of another version of the session, or of a file that someone has written to.
        let is_right = |copy: &File| {
            copy.size().is_ok_and(|size| size == file.size)
                && file.sha256().is_some_and(|digest| copy.verify(digest).is_ok())
        };
        let dir = Dir::create(self.layout.extracted(), control)?;
        if let Some(copy) = dir.open_file_mut(copy_name(&session.id)).ok().filter(is_right) {
            copy.set_modified(SystemTime::now())?;
            return Ok(copy);
        }
        self.publish_copy(session, control)
    }

    fn publish_copy(&self, session: &Session, control: &Control) -> Result<File> {
        let copy = self.decoded_copy(session, control)?;
        let file = File::open(copy.file().path(), control)?;
        // A reader may keep an older copy open for long. Windows can then remove that copy, but not replace it.
        optional(self.release_extracted(session, control))?;
        copy.commit_unsynced()?;
        // Another process may have deleted the session, and purged the cache, while this one was decoding it.
        if let Some(place) = &session.archived
            && let Err(error) =
                self.open_package(&place.package, control).and_then(|package| package.index_of(&session.files.latest))
        {
            optional(self.release_extracted(session, control))?;
            return Err(error);
        }
        Ok(file)
    }

    /// The lines of `session` in a file of the cache that does not have its name yet.
    pub(crate) fn decoded_copy(&self, session: &Session, control: &Control) -> Result<AtomicFile> {
        let dir = Dir::create(self.layout.extracted(), control)?;
        make_room(&dir, session.size)?;
        let mut out = BufWriter::with_capacity(BUFFER, dir.atomic(copy_name(&session.id), Existing::Replace)?);
        let size = self.export(session, &mut out, control)?;
        if size > session.size {
            // Compressed files and inherited turns make the lines longer than the session's own files.
            make_room(&dir, size)?;
        }
        Ok(out.into_inner().map_err(io::Error::from)?)
    }

    /// Durably removes the decoded copies of the sessions `ids`, also those that pi-web made.
    pub(crate) fn purge_extracted<'a>(&self, ids: impl IntoIterator<Item = &'a str>, control: &Control) -> Result<()> {
        self.recent().clear();
        let Some(dir) = optional(Dir::open(self.layout.extracted(), control))? else { return Ok(()) };
        dir.sweep()?;
        let names = ids.into_iter().flat_map(|id| [copy_name(id), format!("{id}.jsonl")]);
        let names: HashSet<_> = names.map(OsString::from).collect();
        for (name, _) in dir.entries()?.iter().filter(|(name, _)| names.contains(name)) {
            optional(dir.remove_file(name))?;
        }
        Ok(dir.sync()?)
    }

    /// Removes the decoded copy of `session`, which stays readable for those who have it open.
    pub(crate) fn release_extracted(&self, session: &Session, control: &Control) -> io::Result<()> {
        Dir::open(self.layout.extracted(), control)?.remove_file(copy_name(&session.id))
    }
}

fn copy_name(id: &str) -> String {
    file_name_for(id.as_bytes()) + ".jsonl"
}

/// Removes the copies that were used longest ago until `size` more bytes fit.
fn make_room(dir: &Dir, size: u64) -> io::Result<()> {
    let mut files = files_in(dir)?;
    if files.extract_if(.., |(name, _)| is_temporary(name)).count() > 0 {
        dir.sweep()?;
    }
    files.sort_by_key(|(_, stat)| stat.modified);
    let mut total = files.iter().fold(size, |total, (_, stat)| total.saturating_add(stat.len));
    for (name, stat) in files {
        if total <= MAX_EXTRACTED {
            break;
        }
        optional(dir.remove_file(name))?;
        total -= stat.len;
    }
    Ok(())
}

fn files_in(dir: &Dir) -> io::Result<Vec<(OsString, Stat)>> {
    let mut files = Vec::new();
    for (name, _) in dir.entries()? {
        files.extend(dir.stat(&name)?.filter(|stat| stat.kind == Kind::File).map(|stat| (name, stat)));
    }
    Ok(files)
}
