//! Putting a session's bytes at a path without losing what is there.

use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::SystemTime;

use agent_session::{Agent, Summary};
use pwarc_core::fs::{Dir, Existing, File, optional};
use pwarc_core::{Control, HashWriter, Hasher, ReadAt, Span, SpanReader};

use super::Outcome;
use crate::read::{copy, whole_file};
use crate::{Error, ErrorKind, Result, Session};

/// What restoring the archived `session` to a path that holds `existing` amounts to.
pub fn judge(session: &Session, existing: Option<&File>, control: &Control) -> Result<Outcome> {
    let Some(file) = existing else { return Ok(Outcome::Written) };
    let size = file.size()?;
    if size >= session.size {
        let mut hasher = Hasher::new();
        copy(whole_file(file)?.take(session.size), &mut hasher, control)?;
        if Some(hasher.finish()) == session.sha256() {
            return Ok(Outcome::AlreadyThere);
        }
    }
    if session.is_pi() && session.has_header {
        let summary = Summary::read(whole_file(file)?, file.path())?;
        if size == 0 || (summary.agent == Some(Agent::Pi) && !summary.has_header) {
            return Ok(Outcome::Joined);
        }
    }
    let path = file.path().display();
    Err(Error::new(ErrorKind::Conflict, format!("{path} exists with other content; restore to another folder")))
}

/// The modification time that the file of `session` had, if that is known.
pub fn modified(session: &Session) -> Option<SystemTime> {
    pwarc_core::time::from_millis(session.mtime_ms).filter(|_| session.mtime_ms != 0.0)
}

/// A file name in a folder.
pub struct Target<'a> {
    pub dir: &'a Dir,
    pub name: &'a Path,
    pub control: &'a Control,
}

impl Target<'_> {
    /// Makes the file durably hold the archived `session`, whose bytes `content` gives.
    pub fn restore(&self, session: &Session, content: &mut dyn BufRead) -> Result<Outcome> {
        let existing = optional(self.dir.open_file(self.name))?;
        let outcome = judge(session, existing.as_ref(), self.control)?;
        if outcome == Outcome::AlreadyThere {
            // Whoever wrote it may not have synced it, and it is about to be the only copy.
            self.dir.open_file_mut(self.name).or_else(|_| self.dir.open_file(self.name))?.sync()?;
            self.dir.sync()?;
        } else {
            self.write(content, modified(session), existing.as_ref())?;
        }
        Ok(outcome)
    }

    /// Writes `content` under a name that is free, or in front of the `fragment` that has the name.
    pub fn write(
        &self,
        content: &mut dyn BufRead,
        modified: Option<SystemTime>,
        fragment: Option<&File>,
    ) -> Result<()> {
        let existing = if fragment.is_some() { Existing::Replace } else { Existing::Refuse };
        let mut out = HashWriter::new(self.dir.atomic(self.name, existing)?);
        let len = copy(content, &mut out, self.control)?;
        let fragment = fragment.map(|file| file.stat().map(|stat| (file, stat))).transpose()?;
        if let Some((file, stat)) = fragment.filter(|(_, stat)| stat.len > 0) {
            // A torn last line would swallow the fragment's first.
            if len > 0 && out.get_ref().file().read_span(Span::new(len - 1, 1).map_err(io::Error::other)?)? != b"\n" {
                out.write_all(b"\n")?;
            }
            io::copy(&mut SpanReader::new(file, Span::first(stat.len)), &mut out)?;
        }
        let (digest, out) = (out.digest(), out.into_inner());
        if let Some(modified) = fragment.map(|(_, stat)| stat.modified).or(modified) {
            out.file().set_modified(modified)?;
        }
        out.commit_if(|written| {
            written.verify(digest)?;
            if fragment.is_none() || self.dir.stat(self.name)? == fragment.map(|(_, stat)| stat) {
                return Ok(());
            }
            let path = self.dir.path().join(self.name);
            Err(Error::new(ErrorKind::Conflict, format!("{} changed meanwhile; try again", path.display())))
        })?;
        fragment.map_or(Ok(()), |(file, stat)| self.append_late_bytes(file, stat.len))
    }

    /// Pi may have added to the fragment between the last look at it and its replacement.
    fn append_late_bytes(&self, fragment: &File, copied: u64) -> Result<()> {
        let Ok((_, late)) = Span::first(fragment.size()?).split_first(copied) else { return Ok(()) };
        if !late.is_empty() {
            let mut file = self.dir.open_file_mut(self.name)?;
            file.seek(SeekFrom::End(0))?;
            io::copy(&mut SpanReader::new(fragment, late), &mut file)?;
            file.sync()?;
        }
        Ok(())
    }
}
