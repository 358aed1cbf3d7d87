//! Replacing or removing a file of lines that another program may be appending to.
//!
//! No system call replaces or removes a file only if it is unchanged, so a writer can always get in between the last
//! look and the rename. The old file is therefore kept open across that step, and whatever arrived late is read through
//! the open handle and saved. Only a write that comes after that final read, through a handle that the writer opened
//! before the rename, is beyond reach.
//!
//! Windows refuses to rename over an open file on FAT, exFAT and network shares. There the old file is first renamed to
//! `NAME.set-aside-by-pwarc`. If the process is killed at that moment, [`Dir::sweep`] gives the file its name back.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::call::run;
use super::temp_names::SET_ASIDE;
use super::{AtomicFile, Dir, Existing, File, Stat, optional, sys};
use crate::hook::Call;
use crate::{HashWriter, Hasher, ReadAt, Span, SpanReader};

/// How many bytes are read or appended at a time.
const CHUNK: u64 = 1 << 20;

/// A file was left alone because it is no longer what the caller last saw. It travels inside an [`io::Error`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} changed meanwhile; try again", .0.display())]
pub struct Changed(PathBuf);

impl Changed {
    /// The path of the changed file, if that is the cause of `error`.
    pub fn path_in(error: &io::Error) -> Option<&Path> {
        error.get_ref()?.downcast_ref::<Self>().map(|changed| changed.0.as_path())
    }

    pub(super) fn error(dir: &Dir, name: &OsStr) -> io::Error {
        io::Error::other(Self(dir.path().join(name)))
    }
}

impl Dir {
    /// Removes the file `path` if it still has the metadata `seen`, and says whether it did.
    /// [`sync`](Self::sync) makes the removal durable.
    ///
    /// If a writer gets in at the last moment, the file is put back with what was written, and the answer is `false`.
    pub fn remove_unchanged(&self, path: impl AsRef<Path>, seen: &Stat) -> io::Result<bool> {
        let (dir, name) = self.parent_of(path.as_ref())?;
        let Some(file) = dir.open_unchanged(name, seen)? else { return Ok(false) };
        dir.remove_file(name)?;
        // A file whose metadata cannot be read may have been written to, so it is put back too.
        if file.stat().is_ok_and(|now| now.len == seen.len && now.modified == seen.modified) {
            return Ok(true);
        }
        dir.put_back(name, file)?;
        Ok(false)
    }

    /// Replaces the file `path`, which is open as `existing`, with `content` followed by its own lines, including those
    /// that are appended meanwhile. The result is synced and read back, and keeps the file's modification time.
    ///
    /// # Errors
    /// Besides those of the system and of `content`: [`Changed`] if `path` has become another file.
    pub fn prepend(&self, path: impl AsRef<Path>, existing: File, content: impl Read) -> io::Result<()> {
        let mut out = self.atomic(path, Existing::Replace)?;
        let hasher = copy_into(&mut out, content)?;
        out.publish_in_front_of(existing, hasher)
    }

    /// Opens the file `name`, unless it is gone or its metadata differs from `seen`.
    fn open_unchanged(&self, name: &OsStr, seen: &Stat) -> io::Result<Option<File>> {
        let Some(file) = optional(self.open_file(name))? else { return Ok(None) };
        Ok((file.stat()? == *seen).then_some(file))
    }

    /// Writes the content of `removed` under `name` again, in front of any file that a writer has started there since.
    fn put_back(&self, name: &OsStr, removed: File) -> io::Result<()> {
        let stat = removed.stat()?;
        let mut out = self.start_atomic(name, Existing::Refuse)?;
        let hasher = copy_into(&mut out, SpanReader::new(&removed, Span::first(stat.len)))?;
        loop {
            let published = match optional(self.open_file(name))? {
                Some(started) => out.publish_in_front_of(started, hasher.clone()),
                None => out.publish_as_new(&hasher, stat.modified),
            };
            match published {
                Err(error) if Changed::path_in(&error).is_some() => {
                    // Giving up would lose the only copy of the late bytes, so start over from the new state.
                    out.file().set_len(stat.len)?;
                    out.seek(SeekFrom::Start(stat.len))?;
                }
                other => return other,
            }
        }
    }
}

/// Copies `content` into `out`, and returns a hasher that has seen it.
fn copy_into(out: &mut AtomicFile, content: impl Read) -> io::Result<Hasher> {
    let mut writer = HashWriter::new(out);
    io::copy(&mut BufReader::with_capacity(256 << 10, content), &mut writer)?;
    Ok(writer.hasher().clone())
}

impl AtomicFile {
    /// Like [`commit_if`](Self::commit_if), in the place of a file of lines that had the metadata `seen`. Lines that a
    /// writer appends to that file at the last moment are appended to the new one. Returns whether there were any.
    ///
    /// # Errors
    /// Besides those of the system and of `check`: [`Changed`] if the file is no longer as `seen`.
    pub fn commit_over<E: From<io::Error>>(
        mut self,
        seen: &Stat,
        check: impl FnOnce(&File) -> Result<(), E>,
    ) -> Result<bool, E> {
        self.file().sync()?;
        check(self.file())?;
        let old = Displaced::open(&self.dir, &self.name, seen)?;
        Ok(self.publish_over(old)?)
    }

    fn publish_as_new(&mut self, written: &Hasher, modified: SystemTime) -> io::Result<()> {
        self.file().set_modified(modified)?;
        self.file().sync()?;
        self.file().verify(written.finish())?;
        match self.rename() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Changed::error(&self.dir, &self.name)),
            renamed => renamed.and_then(|()| self.dir.sync()),
        }
    }

    /// Adds the lines of `existing` to this file, and takes its place. `written` has seen this file's content so far.
    fn publish_in_front_of(&mut self, existing: File, written: Hasher) -> io::Result<()> {
        let stat = existing.stat()?;
        let needs_line_feed = stat.len > 0 && !ends_a_line(self.file(), self.file().size()?)?;
        let mut writer = HashWriter::with(&mut *self, written);
        if needs_line_feed {
            // Without it, an unfinished last line would swallow the first of `existing`.
            writer.write_all(b"\n")?;
        }
        io::copy(&mut SpanReader::new(&existing, Span::first(stat.len)), &mut writer)?;
        let digest = writer.digest();
        self.file().set_modified(stat.modified)?;
        self.file().sync()?;
        self.file().verify(digest)?;
        if !self.dir.is_name_of(&self.name, &existing)? {
            return Err(Changed::error(&self.dir, &self.name));
        }
        self.publish_over(Displaced::new(&self.dir, &self.name, existing, stat.len)).map(drop)
    }

    fn publish_over(&mut self, mut old: Displaced) -> io::Result<bool> {
        old.replace_with(&self.dir, self.temporary.as_ref())?;
        self.mark_published();
        old.keep_late_bytes()?;
        self.dir.sync()?;
        old.finish()
    }
}

/// A file that is being replaced, held open so that late writes to it can be saved.
pub(super) struct Displaced {
    dir: Dir,
    name: OsString,
    file: File,
    /// How many of its bytes the new file already stands for. Anything after them was written late.
    kept: u64,
    had_late_bytes: bool,
}

impl Displaced {
    fn new(dir: &Dir, name: &OsStr, file: File, kept: u64) -> Self {
        Self { dir: dir.clone(), name: name.to_owned(), file, kept, had_late_bytes: false }
    }

    /// Opens the file `name`, or fails with [`Changed`] if it is not as `seen`.
    pub fn open(dir: &Dir, name: &OsStr, seen: &Stat) -> io::Result<Self> {
        let file = dir.open_unchanged(name, seen)?.ok_or_else(|| Changed::error(dir, name))?;
        Ok(Self::new(dir, name, file, seen.len))
    }

    /// Renames the file `successor` of the folder `from` to this file's name.
    pub fn replace_with(&mut self, from: &Dir, successor: &OsStr) -> io::Result<()> {
        // We hold the old file open ourselves, so waiting for it to be closed would not help.
        match from.rename_with(successor.as_ref(), &self.dir, self.name.as_ref(), sys::replace_without_waiting) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            other => return other,
        }
        let aside = self.set_aside()?;
        let Err(error) = from.rename(successor, &self.dir, &self.name, Existing::Refuse) else {
            // The new name must be durable before the old bytes go. They stay readable through the open handle.
            self.dir.sync()?;
            return optional(self.dir.remove_file(&aside)).map(drop);
        };
        if error.kind() != io::ErrorKind::AlreadyExists {
            self.dir.rename(&aside, &self.dir, &self.name, Existing::Refuse)?;
            return Err(error);
        }
        // A writer found the name free and started a new file. The old lines belong in front of it.
        self.dir.put_back(&self.name, self.dir.open_file(&aside)?)?;
        self.dir.remove_file(&aside)?;
        Err(Changed::error(&self.dir, &self.name))
    }

    /// Gives the file a name that marks it as set aside, and returns that name.
    fn set_aside(&self) -> io::Result<OsString> {
        let mut aside = self.name.clone();
        loop {
            // The name is taken while an earlier version is being put back, or if a kill has left one.
            aside.push(SET_ASIDE);
            match self.dir.rename(&self.name, &self.dir, &aside, Existing::Refuse) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                renamed => return renamed.map(|()| aside),
            }
        }
    }

    /// Appends to the successor whatever the old file has gained since the last look.
    pub fn keep_late_bytes(&mut self) -> io::Result<()> {
        let size = self.file.size()?;
        if size <= self.kept {
            return Ok(());
        }
        let successor =
            self.dir.open_with(self.name.as_ref(), sys::file_options().append(true), |path| Call::Open(path))?;
        let mut start = self.kept;
        let mut pending = Vec::new();
        match (ends_a_line(&self.file, self.kept)?, ends_a_line(&successor, successor.size()?)?) {
            (true, false) => pending.push(b'\n'),
            // The late bytes finish a line whose start the successor left out.
            (false, true) => start = start_of_last_line(&self.file, self.kept)?,
            _ => {}
        }
        for chunk in Span::new(start, size - start)?.chunks(CHUNK) {
            pending.extend(self.file.read_span(chunk)?);
            // The system's append mode keeps this from overwriting what the writer has added to the successor.
            run(self.dir.control(), Call::Write(successor.path()), || (&successor.file).write_all(&pending))?;
            pending.clear();
        }
        self.kept = size;
        self.had_late_bytes = true;
        successor.sync()
    }

    /// Looks for late bytes once more, and lets the old file go. Returns whether there were any at all.
    ///
    /// Call this after syncing the folder: the wait gives a writer that had just opened the old file time to write.
    pub fn finish(mut self) -> io::Result<bool> {
        self.keep_late_bytes()?;
        Ok(self.had_late_bytes)
    }
}

/// Whether the first `len` bytes of `file` are whole lines.
fn ends_a_line(file: &File, len: u64) -> io::Result<bool> {
    Ok(len == 0 || file.read_span(Span::new(len - 1, 1)?)? == b"\n")
}

/// The offset just after the last line feed in the first `len` bytes of `file`, or 0.
fn start_of_last_line(file: &File, len: u64) -> io::Result<u64> {
    let mut unsearched = Span::first(len);
    while !unsearched.is_empty() {
        let (before, chunk) = unsearched.split_last(CHUNK.min(unsearched.len()))?;
        if let Some(position) = file.read_span(chunk)?.iter().rposition(|&byte| byte == b'\n') {
            return Ok(chunk.start() + position as u64 + 1);
        }
        unsearched = before;
    }
    Ok(0)
}
