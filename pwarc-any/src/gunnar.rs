//! GUNNARAF archives.

use gunnar_archive::Archive;

use crate::{Context, Error, Findings, Problem, Result, Source};

/// Reads the header of the archive in `source`.
///
/// # Errors
/// As for [`Archive::from_source`].
pub fn from_source(source: Source) -> Result<Archive> {
    let name = source.name.clone();
    Ok(Archive::from_source(source).map_err(|error| Error::about(error, &name))?.named(name))
}

pub(crate) fn verify(source: Source, context: &Context) -> Result<Findings> {
    let archive = from_source(source)?;
    let verification = archive.verify(&context.control)?;
    let mut findings = Findings {
        entries: archive.header().segments.len(),
        bytes: verification.bytes,
        problems: verification.damage.iter().map(|error| Problem { entry: None, error: error.to_string() }).collect(),
        warnings: verification.findings.iter().map(ToString::to_string).collect(),
    };
    if verification.is_sound() && archive.header().from_generation > 0 {
        findings.warnings.push("an increment, checked alone and not against the archives that it follows".into());
    }
    Ok(findings)
}
