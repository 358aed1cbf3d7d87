//! The cache's files: decoded copies of archived sessions, its size, and clearing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use pwarc_core::fs::{Dir, Existing, File, Kind, Lock, Stat, is_temporary, optional, temporary_name};
use pwarc_core::names::file_name_for;
use pwarc_core::{Control, ReadAt};

use crate::read::BUFFER;
use crate::{Archived, Result, Session, Store, live};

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

/// A file that appears whole but is not synced. Its readers check it, and rebuild it if it is wrong.
pub(crate) struct CacheFile {
    dir: Dir,
    /// `None` once it is published.
    temporary: Option<String>,
    file: Lock,
}

impl CacheFile {
    pub fn create(dir: &Dir) -> io::Result<Self> {
        let temporary = temporary_name()?;
        // The lock tells a sweep that it is in use.
        let file = dir.create_file(&temporary)?.lock()?;
        Ok(Self { dir: dir.clone(), temporary: Some(temporary), file })
    }

    /// The file, for reading. Its bytes go when that is closed, or else at the next sweep.
    pub fn into_unnamed(self) -> io::Result<File> {
        File::open(self.file.file().path(), self.dir.control())
    }

    pub fn publish(mut self, name: &str) -> io::Result<()> {
        if let Some(temporary) = &self.temporary {
            self.dir.rename(temporary, &self.dir, name, Existing::Replace)?;
        }
        self.temporary = None;
        Ok(())
    }
}

impl Write for CacheFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for CacheFile {
    fn drop(&mut self) {
        // What stays is swept later.
        let _ = self.temporary.as_ref().map(|temporary| self.dir.remove_file(temporary));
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
            io::Result::Ok(files.iter().flatten().map(|(_, stat)| stat.len).sum())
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

    /// The path of a file with the session's bytes: its live file if that is not compressed, or a checked copy in the
    /// cache. The copies that were used longest ago make room for it.
    ///
    /// # Errors
    /// If the session is damaged or gone, or the cache cannot be written.
    pub fn extract(&self, session: &Session, control: &Control) -> Result<PathBuf> {
        match &session.archived {
            Some(place) => drop(self.extracted_copy(session, place, control)?),
            None if live::is_compressed(&session.path) => {
                self.decoded_copy(session, control)?.publish(&copy_name(&session.id))?;
            }
            None => return Ok(session.path.clone()),
        }
        Ok(self.layout.extracted().join(copy_name(&session.id)))
    }

    pub(crate) fn extracted_copy(&self, session: &Session, place: &Archived, control: &Control) -> Result<File> {
        let (dir, name) = (Dir::create(self.layout.extracted(), control)?, copy_name(&session.id));
        // The name may be that of another copy's bytes, or of a file that someone has written to.
        let is_right =
            |file: &File| file.size().is_ok_and(|size| size == session.size) && file.verify(place.sha256).is_ok();
        if let Some(file) = dir.open_file_mut(&name).ok().filter(is_right) {
            file.set_modified(SystemTime::now())?;
            return Ok(file);
        }
        let copy = self.decoded_copy(session, control)?;
        let file = File::open(copy.file.file().path(), control)?;
        copy.publish(&name)?;
        // Another process may have deleted the session, and purged the cache, while this one was decoding it.
        if let Err(error) = self.open_package(&place.package, control).and_then(|package| package.index_of(session)) {
            optional(dir.remove_file(&name))?;
            return Err(error);
        }
        Ok(file)
    }

    /// The bytes of `session` in a file of the cache that has no name yet.
    pub(crate) fn decoded_copy(&self, session: &Session, control: &Control) -> Result<CacheFile> {
        let dir = Dir::create(self.layout.extracted(), control)?;
        make_room(&dir, session.size)?;
        let mut out = BufWriter::with_capacity(BUFFER, CacheFile::create(&dir)?);
        let size = self.export(session, &mut out, control)?;
        if size > session.size {
            // A compressed file does not say how much it holds.
            make_room(&dir, size)?;
        }
        Ok(out.into_inner().map_err(io::Error::from)?)
    }

    /// Durably removes the decoded copies of `sessions`, also those that pi-web made.
    pub(crate) fn purge_extracted(&self, sessions: &[&Session], control: &Control) -> Result<()> {
        self.recent().clear();
        let Some(dir) = optional(Dir::open(self.layout.extracted(), control))? else { return Ok(()) };
        dir.sweep()?;
        let names = sessions.iter().flat_map(|session| [copy_name(&session.id), format!("{}.jsonl", session.id)]);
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
