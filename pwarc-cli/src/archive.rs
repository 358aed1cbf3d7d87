//! `-o` for an archive of any format, and what the errors of encryption, parity and object storage mean for the user.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use pwarc_any::{ErrorKind, Source, Written};

use crate::context::{Context, Exit, cause};
use crate::output::{FORCE_HINT, Output};
use crate::ui;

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

impl ArchiveOutput {
    /// The output of a command that changes the archive at `address` itself.
    pub fn replacing(address: PathBuf, encrypt_to: Vec<OsString>, dry_run: bool) -> Self {
        Self { output: Output::replacing(address, dry_run), encrypt_to, no_encryption: false }
    }

    /// Whether it names the same file or URL as `input`.
    pub fn is(&self, input: &Source, context: &Context) -> Result<bool> {
        Ok(self.output.path().map_or(Ok(false), |address| input.is_at(address, &context.archives))?)
    }

    /// These options as the library takes them.
    pub fn resolve(&self, context: &Context) -> Result<pwarc_any::Output> {
        let output = match self.output.path() {
            Some(address) => pwarc_any::Output::to(address),
            None => pwarc_any::Output::stream(self.output.standard_output(context)?),
        };
        Ok(output
            .replace(self.output.force)
            .encrypt_to(self.encrypt_to.clone())
            .no_encryption(self.no_encryption)
            .dry_run(self.output.dry_run))
    }
}

/// Says whether a written archive got new parity, and gives what the format says of it.
pub fn note_parity<T>(written: Written<T>) -> T {
    if written.has_new_parity {
        ui::note("made new parity for it");
    }
    written.value
}

/// If `error` comes from encryption, parity or object storage: its exit status, and a hint at what to do next.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    let hint = match error.downcast_ref().map(pwarc_any::Error::kind) {
        Some(ErrorKind::Unencrypted) => "give --encrypt-to, or --no-encryption to write it unencrypted",
        Some(ErrorKind::UnknownRecipients) => "name every key that is to open the new file with --encrypt-to",
        Some(ErrorKind::RepairDue) => "run `pwarc repair` before you change it",
        _ => return explain_storage(error),
    };
    Some((Exit::Failed, Some(hint)))
}

fn explain_storage(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    // A package that calls this damage has a hint of its own, which is to salvage it.
    if cause(error).map(pwarc_format::Error::kind) == Some(pwarc_format::ErrorKind::Damaged) {
        return None;
    }
    let below: &pwarc_io::Error = pwarc_core::causes(error.as_ref()).find_map(|cause| cause.downcast_ref())?;
    Some(match below.kind().into() {
        ErrorKind::Damaged => (Exit::Negative, None),
        ErrorKind::MissingKey => {
            (Exit::Failed, Some("name the secret key's file with --identity, or in PWARC_IDENTITY"))
        }
        ErrorKind::Exists => (Exit::Failed, Some(FORCE_HINT)),
        _ => (Exit::Failed, None),
    })
}
