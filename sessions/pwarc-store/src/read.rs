//! Reading one session: its bytes, its files and its messages.

use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::Transcript;
use agent_session::files::is_compressed;
use pwarc_core::fs::{AtomicFile, Existing, File, Stamp};
use pwarc_core::{Control, ReadAt};

use crate::cache::MAX_EXTRACTED;
use crate::companions::{self, LiveCompanions};
use crate::content::{copy, lines_in, whole_file};
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::{FileRow, short_hash};
use crate::package::Package;
use crate::restore::file_name;
use crate::session::Session;
use crate::store::Store;

/// How many conversations stay open, so that their next page costs no second pass.
const MAX_RECENT: usize = 4;
/// Up to this size a session is read from memory when the cache cannot be written.
const MAX_IN_MEMORY: u64 = 128 << 20;
/// Up to this size an archived file is decoded and checked before any of it is handed on.
const MAX_DECODED_AT_ONCE: u64 = 16 << 20;
/// How often a session is looked for again when other processes keep moving it.
const MAX_LOOKS: usize = 20;

/// A session's messages, to read page by page or to write as Markdown.
pub type Conversation = Transcript<Box<dyn ReadAt>>;

/// An open file of a session. It stays readable if another process moves the session.
pub(crate) enum OpenFile {
    Live(File),
    /// An archived file that has been decoded and checked.
    Decoded(Vec<u8>),
    Archived(Box<Package>, usize),
}

impl OpenFile {
    /// Its bytes as they are stored. Those of an archived file are known to be sound only at their end.
    pub fn bytes(&self) -> Result<Box<dyn BufRead + '_>> {
        Ok(match self {
            Self::Live(file) => Box::new(whole_file(file)?),
            Self::Decoded(bytes) => Box::new(&bytes[..]),
            Self::Archived(package, index) => Box::new(package.read(*index)),
        })
    }
}

impl Store {
    /// Streams the original lines of the session's conversation to `out`, and says how many bytes they are.
    ///
    /// For most sessions that is one file. One that spans several gives what it inherits from other sessions, and then
    /// each of its own files from the oldest. A file that the agent has compressed is decoded.
    /// [`export_files`](Self::export_files) also gives the files of subagents and tool results.
    ///
    /// # Errors
    /// If the session is gone or `out` fails. [`ErrorKind::Damaged`] may come after some of the bytes.
    pub fn export(&self, session: &Session, mut out: impl Write, control: &Control) -> Result<u64> {
        let (session, files) = self.following_moves(session, control, |session| {
            let pieces = session.files.pieces();
            let files = pieces.iter().map(|piece| self.open_file(piece.file, control)).collect::<Result<Vec<_>>>()?;
            Ok((session.clone(), files))
        })?;
        let mut size = 0;
        for (piece, file) in session.files.pieces().into_iter().zip(files) {
            let mut lines = lines_in(file.bytes()?, &piece.file.path)?;
            size += copy(lines.by_ref().take(piece.len.unwrap_or(u64::MAX)), &mut out, control)?;
            if piece.file.is_archived() {
                // The digest covers the whole entry, so the part that is not needed has to be read too.
                copy(lines, &mut io::sink(), control)?;
            }
            if piece.needs_line_feed {
                out.write_all(b"\n")?;
                size += 1;
            }
        }
        out.flush()?;
        Ok(size)
    }

    /// Copies every file that the session needs into `folder`, each under its own name, and gives their paths: its own
    /// files, its companion folder, and the files of other sessions that it continues. The session stays where it is.
    ///
    /// # Errors
    /// If the session is damaged or gone, or a file cannot be written or exists already.
    pub fn export_files(&self, session: &Session, folder: &Path, control: &Control) -> Result<Vec<PathBuf>> {
        let folder = self.environment.resolve(folder);
        let still_there = |session: &Session| self.open_file(&session.files.latest, control).map(|_| session.clone());
        let session = &self.following_moves(session, control, still_there)?;
        let catalog = self.catalog(control)?;
        let latest = &session.files.latest;
        let companions = match session.archived {
            Some(_) => catalog.companions.latest_of(latest).cloned().collect(),
            None => LiveCompanions::read(latest, &catalog.companions, control)?.files,
        };
        let session_files =
            session.files.own().rev().chain(session.files.ancestors.iter().map(|ancestor| &ancestor.file));
        let mut targets: Vec<_> = session_files.map(|file| (file, folder.join(file_name(file)))).collect();
        for companion in &companions {
            targets.push((companion, companions::target(companion, &folder.join(file_name(latest)))?));
        }
        for (file, target) in &targets {
            let source = self.open_file(file, control)?;
            AtomicFile::create(target, Existing::Refuse, control)?
                .fill_and_commit(|mut out| copy(source.bytes()?, &mut out, control).map(drop))?;
        }
        Ok(targets.into_iter().map(|(_, target)| target).collect())
    }

    /// Opens the session's messages. An archived one is checked and decoded into the cache first. Memory follows the
    /// number of messages, not their size, and opening one of the last few again is immediate.
    ///
    /// # Errors
    /// If the session is damaged or gone.
    pub fn conversation(&self, session: &Session, control: &Control) -> Result<Arc<Conversation>> {
        self.following_moves(session, control, |session| {
            let version = self.version_of(session, control)?;
            if let Some((_, conversation)) = self.recent().iter().find(|(other, _)| *other == version) {
                return Ok(conversation.clone());
            }
            let mut conversation = Transcript::new(self.seekable_lines(session, control)?, &session.path)?;
            // The agent may keep the session's name outside its files.
            if let Some(title) = session.title.as_deref().filter(|&title| conversation.summary().title() != Some(title))
            {
                conversation = conversation.titled(title);
            }
            let conversation = Arc::new(conversation);
            let mut recent = self.recent();
            recent.truncate(MAX_RECENT - 1);
            recent.push_front((version, conversation.clone()));
            Ok(conversation)
        })
    }

    /// A number that changes whenever the conversation does.
    fn version_of(&self, session: &Session, control: &Control) -> Result<u64> {
        let mut parts = session.files.latest.path_bytes().to_vec();
        parts.extend(session.title.iter().flat_map(|title| title.bytes()));
        for piece in session.files.pieces() {
            match piece.file.sha256() {
                Some(digest) => parts.extend(digest.as_bytes()),
                None => parts.extend(Stamp::of(&File::open(&piece.file.path, control)?.stat()?).to_bytes()),
            }
        }
        Ok(short_hash(&[&parts]))
    }

    /// The lines of the conversation, in a form that can be read at any offset.
    fn seekable_lines(&self, session: &Session, control: &Control) -> Result<Box<dyn ReadAt>> {
        let copy = match session.single_plain_file() {
            Some(file) if !file.is_archived() => return Ok(Box::new(File::open(&file.path, control)?)),
            Some(file) => self.extracted_copy(session, file, control),
            None => self.decoded_copy(session, control).and_then(|copy| Ok(copy.into_unnamed()?)),
        };
        match copy {
            Ok(file) => {
                if session.size > MAX_EXTRACTED {
                    // If this fails, the copy goes when the next one needs the room.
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
        }
    }

    /// Opens a file of a session. A damaged package is repaired first if its parity allows, because bytes that have been
    /// handed on cannot be taken back.
    pub(crate) fn open_file(&self, file: &FileRow, control: &Control) -> Result<OpenFile> {
        let Some(stored) = file.stored() else { return Ok(OpenFile::Live(File::open(&file.path, control)?)) };
        if file.size > MAX_DECODED_AT_ONCE {
            self.try_repair(&stored.package, control);
            let package = self.open_package(&stored.package, control)?;
            let index = package.index_of(file)?;
            return Ok(OpenFile::Archived(Box::new(package), index));
        }
        let decode = || {
            let package = self.open_package(&stored.package, control)?;
            let mut bytes = Vec::with_capacity(file.size as usize);
            copy(package.read(package.index_of(file)?), &mut bytes, control)?;
            Ok::<_, Error>(OpenFile::Decoded(bytes))
        };
        match decode() {
            Err(error) if error.may_be_damage() && self.try_repair(&stored.package, control) => decode(),
            outcome => outcome,
        }
    }

    /// Calls `open` with `session`. If that finds a file gone, because another process has archived or restored the
    /// session since it was listed, it is called again with the session as it is now.
    pub(crate) fn following_moves<T>(
        &self,
        session: &Session,
        control: &Control,
        open: impl Fn(&Session) -> Result<T>,
    ) -> Result<T> {
        let mut outcome = open(session);
        for _ in 0..MAX_LOOKS {
            if !outcome.as_ref().is_err_and(Error::is_gone) {
                break;
            }
            let catalog = self.catalog(control)?;
            let copies = catalog.copies(&session.id);
            let equal = copies.iter().find(|copy| copy.files.latest.looks_like(&session.files.latest));
            // A session may also have grown on its way. A shorter copy is another version, which was not asked for.
            let grown = || copies.iter().find(|copy| copy.path == session.path && copy.size > session.size);
            let gone = || Error::new(ErrorKind::NotFound, format!("session {} is no longer there", session.id));
            outcome = open(equal.or_else(grown).ok_or_else(gone)?);
        }
        outcome
    }
}

impl Session {
    /// The file of the conversation, if it is one file that the agent has not compressed.
    pub(crate) fn single_plain_file(&self) -> Option<&FileRow> {
        let is_single = self.files.earlier.is_empty() && self.files.ancestors.is_empty();
        (is_single && !is_compressed(&self.path)).then_some(&self.files.latest)
    }
}
