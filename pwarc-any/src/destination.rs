//! An archive that is being written.

use std::io::Write;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{AtomicFile, Existing, File, random_hex};
use pwarc_core::{Crc32, HashWriter, ReadAt};
use pwarc_io::encryption::{Encryptor, Receipt, Recipients};
use pwarc_io::place::Place;

use crate::source::Origin;
use crate::{Context, Result, Sidecar, Source};

/// A write that has passed every check that can be made beforehand. [`Output::prepare`](crate::Output::prepare) makes it.
pub struct Destination<'a> {
    pub(crate) sink: Sink,
    pub(crate) recipients: Option<Recipients>,
    /// The input that is being replaced, if one is.
    pub(crate) replaced: Option<Source>,
    /// The parity of what is being replaced, which could bring back its content and must be replaced with it.
    pub(crate) parity: Option<Sidecar>,
    pub(crate) context: &'a Context,
}

pub(crate) enum Sink {
    File(PathBuf, Existing),
    Remote(Place, String, Existing),
    Stream(Box<dyn Write>),
}

/// The result of a write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Written<T> {
    /// What the format says of it.
    pub value: T,
    /// Whether it replaced a file with parity, and so got new parity.
    pub has_new_parity: bool,
}

impl Destination<'_> {
    /// The path, if the archive is simply a local file that a format can write by its own means.
    pub fn plain_file(&self) -> Option<(&Path, Existing)> {
        match &self.sink {
            Sink::File(path, existing) if self.recipients.is_none() && self.parity.is_none() => Some((path, *existing)),
            _ => None,
        }
    }

    /// Writes what `fill` gives, whole or not at all. It is published only after it has been read back and `check` has
    /// accepted its plain text.
    ///
    /// # Errors
    /// Those of `fill`, `check` and the system, or if another program has changed the input that is being replaced.
    pub fn write<T>(
        self,
        fill: impl FnOnce(&mut dyn Write) -> Result<T>,
        check: impl FnOnce(&dyn ReadAt) -> Result<()>,
    ) -> Result<Written<T>> {
        let Self { sink, recipients, replaced, parity, context } = self;
        let control = &context.control;
        let origin = replaced.map(|input| input.origin);
        let (mut file, remote) = match (sink, &origin) {
            (Sink::Stream(mut stream), _) => {
                let (value, _) = encode(&mut stream, recipients.as_ref(), fill)?;
                stream.flush()?;
                return Ok(Written { value, has_new_parity: false });
            }
            (Sink::File(..), Some(Origin::File(old))) => (old.start_replacement()?, None),
            (Sink::File(path, existing), _) => (AtomicFile::create(path, existing, control)?, None),
            // An upload is prepared in a temporary file, already encrypted, so that it can be checked and retried.
            (Sink::Remote(place, name, existing), _) => {
                let spool = std::env::temp_dir().join(random_hex(16)?);
                (AtomicFile::create(spool, Existing::Refuse, control)?, Some((place, name, existing)))
            }
        };
        let (value, proof) = encode(&mut file, recipients.as_ref(), fill)?;
        let before_publishing = |written: &File| -> Result<()> {
            match proof {
                Proof::Crc(crc) => {
                    written.verify_crc(crc)?;
                    check(written)?;
                }
                Proof::Receipt(receipt) => check(&receipt.verify(written, control)?)?,
            }
            control.check()?;
            if let Some(Origin::Remote(old)) = &origin {
                old.ensure_current()?;
            }
            parity.as_ref().map_or(Ok(()), |parity| parity.delete(context))
        };
        let mut uploaded = None;
        match (remote, &origin) {
            (Some((place, name, existing)), _) => {
                before_publishing(file.file())?;
                place.put(&name, file.file(), existing)?;
                uploaded = Some(file);
            }
            (None, Some(Origin::File(old))) => old.replace_with(file, before_publishing)?,
            (None, _) => file.commit_if(before_publishing)?,
        }
        let has_new_parity = parity.is_some();
        if let Some(parity) = parity {
            parity.renew(uploaded.as_ref().map(AtomicFile::file), context)?;
        }
        Ok(Written { value, has_new_parity })
    }
}

/// What a written file is read back against.
enum Proof {
    Crc(u32),
    Receipt(Receipt),
}

fn encode<T>(
    out: &mut dyn Write,
    recipients: Option<&Recipients>,
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(T, Proof)> {
    if let Some(recipients) = recipients {
        let mut encryptor = Encryptor::new(out, recipients)?;
        let value = fill(&mut encryptor)?;
        return Ok((value, Proof::Receipt(encryptor.finish()?.1)));
    }
    let mut out = HashWriter::with(out, Crc32::new());
    let value = fill(&mut out)?;
    Ok((value, Proof::Crc(out.hasher().finish())))
}
