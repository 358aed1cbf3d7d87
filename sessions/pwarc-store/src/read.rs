//! Reading one session: its bytes, and its messages.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::sync::{Arc, MutexGuard, PoisonError};

use agent_session::Transcript;
use pwarc_core::fs::File;
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::cache::MAX_EXTRACTED;
use crate::catalog::{short_hash, stamp};
use crate::{ErrorKind, Result, Session, Store, live};

/// How much of a file is read or written at a time.
pub(crate) const BUFFER: usize = 256 << 10;
/// How many conversations stay open, so that their next page costs no second pass.
const MAX_RECENT: usize = 4;
/// Up to this size a session is read from memory when the cache cannot be written.
const MAX_IN_MEMORY: u64 = 128 << 20;

/// A session's messages, to read page by page or to write as Markdown.
pub type Conversation = Transcript<Box<dyn ReadAt>>;

/// The conversations that were opened last, each with a hash of what it was read from.
#[derive(Default)]
pub(crate) struct Recent(VecDeque<(u64, Arc<Conversation>)>);

impl Recent {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl std::fmt::Debug for Recent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recent").finish_non_exhaustive()
    }
}

impl Store {
    /// Streams the session's original bytes to `out`, and says how many there were. A rollout that Codex has
    /// compressed is decoded.
    ///
    /// # Errors
    /// If the session is gone or `out` fails. [`ErrorKind::Damaged`] may come after some of the bytes.
    pub fn export(&self, session: &Session, mut out: impl Write, control: &Control) -> Result<u64> {
        let size = match &session.archived {
            Some(place) => {
                let package = self.open_package(&place.package, control)?;
                copy(package.read(package.index_of(session)?), &mut out, control)?
            }
            None => copy(live::content(&File::open(&session.path, control)?)?, &mut out, control)?,
        };
        out.flush()?;
        Ok(size)
    }

    /// Opens the session's messages. An archived one is checked and decoded into the cache first. Memory follows the
    /// number of messages, not their size, and opening one of the last few again is immediate.
    ///
    /// # Errors
    /// If the session is damaged or gone.
    pub fn conversation(&self, session: &Session, control: &Control) -> Result<Arc<Conversation>> {
        let open = |version: &[u8], source: &mut dyn FnMut() -> Result<Box<dyn ReadAt>>| {
            let key = short_hash(&[version, session.path_bytes()]);
            if let Some((_, conversation)) = self.recent().0.iter().find(|(other, _)| *other == key) {
                return Ok(conversation.clone());
            }
            let conversation = Arc::new(Transcript::new(source()?, &session.path)?);
            let mut recent = self.recent();
            recent.0.truncate(MAX_RECENT - 1);
            recent.0.push_front((key, conversation.clone()));
            Ok(conversation)
        };
        let Some(place) = &session.archived else {
            let file = Arc::new(File::open(&session.path, control)?);
            return open(&stamp(&file.stat()?).to_le_bytes(), &mut || {
                if !live::is_compressed(&session.path) {
                    return Ok(Box::new(file.clone()));
                }
                Ok(Box::new(self.decoded_copy(session, control)?.into_unnamed()?))
            });
        };
        open(place.sha256.as_bytes(), &mut || match self.extracted_copy(session, place, control) {
            Ok(file) => {
                if session.size > MAX_EXTRACTED {
                    // Where an open file cannot be removed, the next copy's need for room does it.
                    let _ = self.release_extracted(session, control);
                }
                Ok(Box::new(file))
            }
            Err(error) if error.kind() == ErrorKind::Io && session.size <= MAX_IN_MEMORY => {
                let mut bytes = Vec::new();
                self.export(session, &mut bytes, control)?;
                Ok(Box::new(bytes))
            }
            Err(error) => Err(error),
        })
    }

    pub(crate) fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The last part of an archived session's path, which may be that of another system.
pub(crate) fn original_name(session: &Session) -> Option<&str> {
    let path = session.path.to_str()?;
    path.rsplit(separators(path)).next()
}

/// What parts the names in `path`. On Unix a backslash is a letter like any other.
pub(crate) fn separators(path: &str) -> &'static [char] {
    if path.starts_with('/') { &['/'] } else { &['/', '\\'] }
}

/// What `file` holds now, however it grows meanwhile.
pub(crate) fn whole_file(file: &File) -> Result<impl BufRead> {
    let size = file.size()?;
    Ok(BufReader::with_capacity(size.clamp(1, BUFFER as u64) as usize, SpanReader::new(file, Span::first(size))))
}

pub(crate) fn copy(mut from: impl BufRead, to: &mut impl Write, control: &Control) -> Result<u64> {
    let mut size = 0;
    loop {
        let bytes = from.fill_buf()?;
        let len = bytes.len();
        if len == 0 {
            return Ok(size);
        }
        to.write_all(bytes)?;
        from.consume(len);
        size += len as u64;
        control.check()?;
    }
}
