//! Checking an archive of any format, and comparing it with its parity.

use std::path::Path;

use pwarc_io::parity::{Report, Soundness, Verdict};
use pwarc_io::place::display_name;

use crate::{Access, Context, Error, ErrorKind, Findings, Format, Problem, Result, Sidecar, package};

/// The answer of [`verify`].
#[derive(Debug)]
#[must_use = "`verify` succeeds on a damaged archive too; ask `is_sound`"]
#[non_exhaustive]
pub struct Verification {
    /// What messages call the file. It holds no credential.
    pub name: String,
    /// Its format. A file of none can still be sound, if it matches its parity.
    pub format: Option<Format>,
    /// What stopped the format's own check, if anything did.
    pub error: Option<Error>,
    /// What that check and the parity found.
    pub findings: Findings,
    /// How the file compares with its parity, if it has any.
    pub parity: Option<Report>,
}

impl Verification {
    /// Whether everything was checked, and nothing is damaged.
    pub fn is_sound(&self) -> bool {
        self.error.is_none() && self.findings.problems.is_empty()
    }
}

/// Checks every entry of the archive at the file or URL `address`, and compares it with its parity.
///
/// # Errors
/// Only if the work is cancelled. Any other failure is in [`Verification::error`].
pub fn verify(address: &Path, context: &Context) -> Result<Verification> {
    let mut format = None;
    let checked = Format::open(address, Access::Whole, context).and_then(|(source, found)| {
        format = Some(found);
        found.verify(source, context)
    });
    context.control.check()?;
    let soundness = soundness_of(&checked);
    let (mut findings, mut error) = match checked {
        Ok(findings) => (findings, None),
        Err(error) => (Findings::default(), Some(error)),
    };

    let is_out_of_reach = error.as_ref().is_some_and(is_out_of_reach);
    let compared = if is_out_of_reach { Ok(None) } else { compare_with_parity(address, soundness, context) };
    context.control.check()?;
    let parity = compared.unwrap_or_else(|error| {
        findings.warnings.push(format!("its parity was not used: {error}"));
        None
    });
    if let Some(report) = &parity {
        if report.verdict == Verdict::Intact && error.as_ref().is_some_and(is_other_kind_of_file) {
            format = None;
            error = None;
        }
        match report.verdict {
            Verdict::Intact if !report.parity_damaged => {}
            Verdict::Intact | Verdict::Stale => findings.warnings.push(report.to_string()),
            _ => findings.problems.push(Problem { entry: None, error: report.to_string() }),
        }
    }
    Ok(Verification { name: display_name(address), format, error, findings, parity })
}

/// What the file at `address` says about itself, for telling damage from a rewrite.
///
/// # Errors
/// Only if the work is cancelled.
pub fn soundness(address: &Path, context: &Context) -> Result<Soundness> {
    let checked = Format::open(address, Access::Whole, context).and_then(|(source, format)| match format {
        Format::Package => package::fail_if_damaged(source, context).map(|()| Findings::default()),
        _ => format.verify(source, context),
    });
    context.control.check()?;
    Ok(soundness_of(&checked))
}

fn soundness_of(checked: &Result<Findings>) -> Soundness {
    match checked {
        Ok(findings) if findings.problems.is_empty() => Soundness::Sound,
        Ok(_) => Soundness::Damaged,
        Err(error) if shows_damage(error) => Soundness::Damaged,
        // The checks could not run: there is no key, a sector is unreadable, or the file is of an unknown kind.
        Err(_) => Soundness::Unknown,
    }
}

fn shows_damage(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Damaged => true,
        ErrorKind::NotAnArchive => !is_other_kind_of_file(error),
        // The limits of a backup are those of Chatbox, which never writes beyond them. Those of a package are only ours.
        ErrorKind::Limit => error.downcast_ref::<chatbox_backup::Error>().is_some(),
        _ => false,
    }
}

/// Whether the file is of none of the formats. Any JSON or ZIP file looks like a Chatbox backup at first, but one that
/// looks like a package or a GUNNARAF archive is meant to be one.
fn is_other_kind_of_file(error: &Error) -> bool {
    error.kind() == ErrorKind::NotAnArchive
        && error.downcast_ref::<pwarc_format::Error>().is_none()
        && error.downcast_ref::<gunnar_archive::Error>().is_none()
}

/// Whether the place of the file cannot be reached, so that asking for its parity would only fail again.
fn is_out_of_reach(error: &Error) -> bool {
    use pwarc_io::ErrorKind::{Credentials, Invalid, Io};
    matches!(error.storage_kind(), Some(Io | Credentials | Invalid))
}

fn compare_with_parity(address: &Path, soundness: Soundness, context: &Context) -> Result<Option<Report>> {
    let Some(sidecar) = Sidecar::of(address, context)? else { return Ok(None) };
    if let Some(defect) = sidecar.defect() {
        return Err(Error::new(defect.kind().into(), defect.to_string()));
    }
    sidecar.check(|| Ok(soundness), context)
}
