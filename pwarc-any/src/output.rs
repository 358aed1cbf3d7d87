//! Where an archive is to be written, and the checks that can be made before the work starts.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{self, Existing, File, Kind, optional};
use pwarc_io::encryption::{Recipients, is_encrypted};
use pwarc_io::place::{Place, display_name};

use crate::destination::Sink;
use crate::source::Encryption;
use crate::{Context, Destination, Error, ErrorKind, Result, Sidecar, Source, keys};

/// Where an archive goes, and for whom it is encrypted. By default nothing is replaced, and the output is encrypted as
/// its inputs are.
pub struct Output {
    target: Target,
    existing: Existing,
    encrypt_to: Vec<OsString>,
    no_encryption: bool,
    dry_run: bool,
}

enum Target {
    Address(PathBuf),
    Stream(Box<dyn Write>),
}

impl Output {
    /// The file or URL `address`.
    pub fn to(address: impl Into<PathBuf>) -> Self {
        Self::new(Target::Address(address.into()))
    }

    /// A stream, which cannot be read back.
    pub fn stream(stream: Box<dyn Write>) -> Self {
        Self::new(Target::Stream(stream))
    }

    fn new(target: Target) -> Self {
        Self { target, existing: Existing::Refuse, encrypt_to: Vec::new(), no_encryption: false, dry_run: false }
    }

    /// Whether a file that exists is replaced.
    #[must_use]
    pub fn replace(self, replace: bool) -> Self {
        Self { existing: if replace { Existing::Replace } else { Existing::Refuse }, ..self }
    }

    /// Encrypts for these public keys. Each is a key, or the path of a file of keys.
    #[must_use]
    pub fn encrypt_to(self, encrypt_to: Vec<OsString>) -> Self {
        Self { encrypt_to, ..self }
    }

    /// Whether to write an unencrypted archive although an input, or the file that it replaces, is encrypted.
    #[must_use]
    pub fn no_encryption(self, no_encryption: bool) -> Self {
        Self { no_encryption, ..self }
    }

    /// Whether to do all the work and write nothing. A dry run is refused where the real one would be.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// Checks that an archive made from `inputs` may be written here.
    ///
    /// # Errors
    /// [`Exists`](ErrorKind::Exists), [`Unencrypted`](ErrorKind::Unencrypted),
    /// [`UnknownRecipients`](ErrorKind::UnknownRecipients) or [`RepairDue`](ErrorKind::RepairDue), or if a key or the
    /// place cannot be used.
    pub fn prepare<'a>(self, inputs: &[Source], context: &'a Context) -> Result<Destination<'a>> {
        let recipients = self.recipients(inputs, context)?;
        let nowhere = || Sink::Stream(Box::new(io::sink()));
        let address = match self.target {
            Target::Address(address) => address,
            Target::Stream(stream) => {
                let sink = if self.dry_run { nowhere() } else { Sink::Stream(stream) };
                return Ok(Destination { sink, recipients, replaced: None, parity: None, context });
            }
        };

        let remote = context.remote(&address)?;
        match &remote {
            Some((place, name)) => ensure_uploadable(place, name, &address, self.existing)?,
            None => ensure_writable(&address, self.existing, &context.control)?,
        }
        if recipients.is_none() && !self.no_encryption {
            ensure_plain_is_expected(&address, remote.as_ref(), &context.control)?;
        }
        let mut replaced = None;
        for input in inputs {
            if input.is_at(&address, context)? {
                replaced = Some(input.clone());
            }
        }
        let parity = Sidecar::of(&address, context)?;
        if let (Some(parity), Some(_)) = (&parity, &replaced) {
            parity.ensure_no_repair_is_due(context)?;
        }

        let sink = match remote {
            _ if self.dry_run => nowhere(),
            Some((place, name)) => Sink::Remote(place, name, self.existing),
            None => Sink::File(address, self.existing),
        };
        Ok(Destination { sink, recipients, replaced, parity: parity.filter(|_| !self.dry_run), context })
    }

    /// The keys to encrypt for. Without a choice by the user, what was encrypted stays so, for the same keys.
    fn recipients(&self, inputs: &[Source], context: &Context) -> Result<Option<Recipients>> {
        let mut recipients = keys::recipients(&self.encrypt_to, &context.control)?;
        if self.encrypt_to.is_empty() && !self.no_encryption {
            for input in inputs {
                match &input.encryption {
                    Encryption::None => {}
                    Encryption::For(keys) => recipients.extend(keys.clone()),
                    Encryption::ForOthersToo => {
                        let name = &input.name;
                        let message =
                            format!("{name} is also encrypted for other keys than yours, which it does not show");
                        return Err(Error::new(ErrorKind::UnknownRecipients, message));
                    }
                }
            }
        }
        Ok(Some(recipients).filter(|recipients| !recipients.is_empty()))
    }
}

/// Checks that the local file `path` may be written.
///
/// # Errors
/// If `path` is a URL or a folder, or is a file that `existing` refuses.
pub fn ensure_writable(path: &Path, existing: Existing, control: &Control) -> Result<()> {
    crate::ensure_local(path)?;
    let ends_like_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    let kind = if ends_like_folder { Some(Kind::Dir) } else { fs::stat(path, control)?.map(|stat| stat.kind) };
    match kind {
        Some(Kind::Dir) => {
            let message = format!("{} names a folder, but the output is a file", path.display());
            Err(Error::new(ErrorKind::Invalid, message))
        }
        Some(Kind::File) if existing == Existing::Refuse => Err(Error::exists(&display_name(path))),
        _ => Ok(()),
    }
}

fn ensure_uploadable(place: &Place, name: &str, address: &Path, existing: Existing) -> Result<()> {
    if !place.is_writable() {
        let message = format!("{} is on a web server, which can only be read", display_name(address));
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    if existing == Existing::Refuse && place.exists(name)? {
        return Err(Error::exists(&display_name(address)));
    }
    Ok(())
}

/// Refuses to write plain text where the user has reason to expect an encrypted file.
fn ensure_plain_is_expected(address: &Path, remote: Option<&(Place, String)>, control: &Control) -> Result<()> {
    let was_encrypted = match remote {
        Some((place, name)) => place.exists(name)? && is_encrypted(&place.get(name)?)?,
        None => optional(File::open(address, control))?.map_or(Ok(false), |old| is_encrypted(&old))?,
    };
    let name = display_name(address);
    let message = if was_encrypted {
        format!("{name} is encrypted, and its replacement would not be")
    } else if name.to_ascii_lowercase().ends_with(".age") {
        format!("{name} is named like an encrypted file")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Unencrypted, message))
}
