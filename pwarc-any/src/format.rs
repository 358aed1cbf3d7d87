//! Telling the three formats apart by their content.

use std::io;
use std::path::Path;

use chatbox_backup::Backup;
use pwarc_core::{ReadAt, Span};

use crate::{Access, Context, Error, ErrorKind, Result, Source, chatbox, gunnar, package};

/// The format of an archive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A GUNNARAF archive.
    Gunnar,
    /// A `.pwarc` package.
    Package,
    /// A Chatbox backup: a ZIP file, or a legacy JSON one.
    Chatbox,
}

/// What the check of one file found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// How many entries were checked.
    pub entries: usize,
    /// Their size before compression.
    pub bytes: u64,
    /// The damage.
    pub problems: Vec<Problem>,
    /// What the user should know, although it is no damage.
    pub warnings: Vec<String>,
}

/// One piece of damage.
#[derive(Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The entry that it is in, or `None` if it is about the whole file.
    pub entry: Option<String>,
    /// What is wrong.
    pub error: String,
}

impl Format {
    /// Opens the file or URL `address`, and finds its format. A damaged archive is recognised too.
    ///
    /// # Errors
    /// [`ErrorKind::NotAnArchive`] if it has none of the formats, and as for [`Source::open`].
    pub fn open(address: &Path, access: Access, context: &Context) -> Result<(Source, Self)> {
        let source = Source::open(address, access, context)?;
        for format in [Self::Gunnar, Self::Package, Self::Chatbox] {
            if format.recognises(&source).map_err(|error| Error::about(error, &source.name))? {
                return Ok((source, format));
            }
        }
        let what = if source.size()? == 0 { "empty, so it is not" } else { "not" };
        let message = format!("{} is {what} a .pwarc package, GUNNARAF archive or Chatbox backup", source.name);
        Err(Error::new(ErrorKind::NotAnArchive, message))
    }

    /// `gunnaraf`, `pwarc` or `chatbox-backup`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gunnar => "gunnaraf",
            Self::Package => "pwarc",
            Self::Chatbox => "chatbox-backup",
        }
    }

    fn recognises(self, source: &Source) -> io::Result<bool> {
        let start = |len: usize| source.read_span(Span::first(source.size()?.min(len as u64)));
        match self {
            Self::Gunnar => Ok(start(gunnar_archive::MAGIC.len())? == gunnar_archive::MAGIC),
            Self::Package => pwarc_format::is_package(source),
            Self::Chatbox => Ok(Backup::recognises(&start(4096)?)),
        }
    }

    /// Checks all of `source`. Damage that stops the check is an error.
    pub(crate) fn verify(self, source: Source, context: &Context) -> Result<Findings> {
        match self {
            Self::Gunnar => gunnar::verify(source, context),
            Self::Package => package::verify(source, context),
            Self::Chatbox => chatbox::verify(source, context),
        }
    }
}
