//! Checking an archive of any format.

use pwarc_any::Format;
use serde::Serialize;
use ts_rs::TS;

use crate::failure::{ErrorCode, Failure, Result};
use crate::job::{Job, Reply};
use crate::request::ArchiveRequest;

/// What `verify` found.
#[derive(Serialize, TS)]
pub struct Verification<'a> {
    /// Whether the archive is sound. It is false only in the `report` of an error.
    ok: bool,
    /// `null` for another kind of file, which was checked against its parity alone.
    #[ts(type = r#""pwarc" | "gunnaraf" | "chatbox-backup" | null"#)]
    format: Option<&'static str>,
    /// How many entries were checked.
    entries: usize,
    /// Their size before compression.
    bytes: u64,
    problems: Vec<Damage<'a>>,
    /// What is worth knowing, although it is no damage.
    warnings: &'a [String],
}

/// One piece of damage.
#[derive(Serialize, TS)]
struct Damage<'a> {
    /// `null` if it is about the whole file.
    entry: Option<&'a str>,
    error: &'a str,
}

pub fn verify(job: &Job<'_>, request: ArchiveRequest) -> Result<Reply<Verification<'static>>> {
    let found = pwarc_any::verify(&request.archive, &job.context)?;
    let findings = &found.findings;
    let problems = findings.problems.iter();
    let reply = Reply::of(&Verification {
        ok: found.is_sound(),
        format: found.format.map(Format::name),
        entries: findings.entries,
        bytes: findings.bytes,
        problems: problems.map(|problem| Damage { entry: problem.entry.as_deref(), error: &problem.error }).collect(),
        warnings: &findings.warnings,
    })?;
    let damage = findings.problems.first().map(|first| {
        let entry = first.entry.as_ref().map(|entry| format!("entry {entry:?}: ")).unwrap_or_default();
        Failure::new(ErrorCode::PwarcDamaged, format_args!("{}: {entry}{}", found.name, first.error))
    });
    // Damage that the parity finds says more than an error that kept the format's own check from running.
    match (damage, found.error) {
        (None, Some(error)) => Err(error.into()),
        (damage, _) => reply.unless_failed(damage),
    }
}
