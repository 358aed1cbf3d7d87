//! An archive that is being written.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use pwarc_core::fs::{AtomicFile, Existing, File, optional, random_hex};
use pwarc_core::{Crc32, HashWriter, ReadAt};
use pwarc_io::encryption::{Encryptor, Receipt, Recipients, is_encrypted};
use pwarc_io::place::Place;

use super::source::{Encryption, Origin, Source};
use crate::context::Context;
use crate::output::{Output, Target, already_exists};
use crate::parity::Sidecar;
use crate::{keys, ui};

/// `-o` for an archive, which may also be a URL, and its encryption.
#[derive(clap::Args)]
#[command(mut_arg("output", |arg| arg.help("The file to write, an s3://, gs:// or az:// URL, or - for standard output")))]
pub struct ArchiveOutput {
    #[command(flatten)]
    pub output: Output,
    /// Encrypt for this public key, or those in this file; may be repeated [default: the keys of an encrypted input]
    #[arg(long, value_name = "KEY_OR_FILE")]
    encrypt_to: Vec<OsString>,
    /// Write an unencrypted archive, although the input is encrypted
    #[arg(long, conflicts_with = "encrypt_to")]
    no_encryption: bool,
}

/// A write that has passed every check that can be made beforehand.
pub struct Destination<'a> {
    sink: Sink<'a>,
    recipients: Option<Recipients>,
    /// The input that is being replaced, if one is.
    replaced: Option<Source>,
    /// The parity of what is being replaced, which could bring back its content and must be replaced with it.
    parity: Option<Sidecar>,
    context: &'a Context,
}

enum Sink<'a> {
    Local(Target<'a>),
    Remote(Place, String, Existing),
}

impl ArchiveOutput {
    /// The output of a command that changes the archive at `address` itself.
    pub fn replacing(address: PathBuf, encrypt_to: Vec<OsString>, dry_run: bool) -> Self {
        Self { output: Output::replacing(address, dry_run), encrypt_to, no_encryption: false }
    }

    /// Whether it names the same file or URL as `input`.
    pub fn is(&self, input: &Source, context: &Context) -> Result<bool> {
        self.output.is(&input.address, context)
    }

    /// Checks that an archive made from `inputs` may be written here. A dry run is refused where the real one would be.
    pub fn prepare<'a>(&'a self, inputs: &[Source], context: &'a Context) -> Result<Destination<'a>> {
        let recipients = self.recipients(inputs, context)?;
        let remote = self.output.path().map(|address| super::remote(address, context)).transpose()?.flatten();
        let existing = self.output.existing();
        let must_stay_encrypted = recipients.is_none() && !self.no_encryption;
        let was_encrypted = |old: Option<&dyn ReadAt>| old.map_or(Ok(false), is_encrypted);
        let (sink, was_encrypted) = match remote {
            Some((place, name)) => {
                ensure!(place.is_writable(), "{} is on a web server, which can only be read", self.output.name());
                let exists = place.exists(&name)?;
                if exists && existing == Existing::Refuse {
                    return Err(already_exists(&self.output.name()));
                }
                let old = (exists && must_stay_encrypted).then(|| place.get(&name)).transpose()?;
                let nowhere = || Sink::Local(Target::Stream(Box::new(io::sink())));
                let sink = if self.output.dry_run { nowhere() } else { Sink::Remote(place, name, existing) };
                (sink, was_encrypted(old.as_ref().map(|old| old as _))?)
            }
            None => {
                let target = self.output.target(context)?;
                let path = self.output.path().filter(|_| must_stay_encrypted);
                let old = path.map(|path| optional(File::open(path, &context.control))).transpose()?.flatten();
                (Sink::Local(target), was_encrypted(old.as_ref().map(|old| old as _))?)
            }
        };
        let name = self.output.name();
        let advice = "give --encrypt-to, or --no-encryption to write it unencrypted";
        ensure!(!was_encrypted, "{name} is encrypted, and its replacement would not be; {advice}");
        let named_as_encrypted = name.to_ascii_lowercase().ends_with(".age");
        ensure!(!(must_stay_encrypted && named_as_encrypted), "{name} is named like an encrypted file; {advice}");

        let mut replaced = None;
        for input in inputs {
            if self.is(input, context)? {
                replaced = Some(input.clone());
            }
        }
        let parity = self.output.path().map(|address| Sidecar::of(address, context)).transpose()?.flatten();
        if let (Some(parity), Some(_)) = (&parity, &replaced) {
            parity.ensure_no_repair_is_due(context)?;
        }
        Ok(Destination { sink, recipients, replaced, parity: parity.filter(|_| !self.output.dry_run), context })
    }

    /// The keys to encrypt for. Without a choice by the user, what was encrypted stays so, for the same keys.
    fn recipients(&self, inputs: &[Source], context: &Context) -> Result<Option<Recipients>> {
        let mut recipients = keys::recipients(&self.encrypt_to, &context.control)?;
        if self.encrypt_to.is_empty() && !self.no_encryption {
            for input in inputs {
                match &input.encryption {
                    Encryption::None => {}
                    Encryption::For(keys) => recipients.extend(keys.clone()),
                    Encryption::ForOthersToo => bail!(
                        "{} is also encrypted for other keys than yours, which it does not show; name every key that \
                         is to open the new file with --encrypt-to",
                        input.name,
                    ),
                }
            }
        }
        Ok(Some(recipients).filter(|recipients| !recipients.is_empty()))
    }
}

impl Destination<'_> {
    /// The path, if the archive is simply a local file that a format can write by its own means.
    pub fn plain_file(&self) -> Option<(&Path, Existing)> {
        match self.sink {
            Sink::Local(Target::File(path, existing)) if self.recipients.is_none() && self.parity.is_none() => {
                Some((path, existing))
            }
            _ => None,
        }
    }

    /// Writes what `fill` gives, whole or not at all. It is published only after it has been read back and `check` has
    /// accepted its plain text.
    pub fn write<T>(
        self,
        fill: impl FnOnce(&mut dyn Write) -> Result<T>,
        check: impl FnOnce(&dyn ReadAt) -> Result<()>,
    ) -> Result<T> {
        let Self { sink, recipients, replaced, parity, context } = self;
        let control = &context.control;
        let origin = replaced.map(|input| input.origin);
        let (mut file, remote) = match (sink, &origin) {
            (Sink::Local(Target::Stream(mut stream)), _) => {
                let (value, _) = encode(&mut stream, recipients.as_ref(), fill)?;
                stream.flush()?;
                return Ok(value);
            }
            (Sink::Local(Target::File(..)), Some(Origin::File(old))) => (old.start_replacement()?, None),
            (Sink::Local(Target::File(path, existing)), _) => (AtomicFile::create(path, existing, control)?, None),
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
        if let Some(parity) = parity {
            parity.renew(uploaded.as_ref().map(AtomicFile::file), context)?;
            ui::note("made new parity for it");
        }
        Ok(value)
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
