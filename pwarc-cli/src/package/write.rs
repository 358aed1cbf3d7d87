//! The commands that write a package.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context as _, Result, ensure};
use pwarc_any::package::{self, Contents, Summary};
use pwarc_any::{Access, Source};
use pwarc_format::{Compression, Package};
use pwarc_store::pack;
use serde_json::{Value, json};

use crate::archive::{ArchiveOutput, note_parity};
use crate::context::{Context, Exit};
use crate::ui;

fn write(
    contents: Contents<'_>,
    output: &ArchiveOutput,
    compression: &Compression,
    context: &Context,
) -> Result<Summary> {
    // Reproducible builds set this variable to fix the time that tools record.
    let epoch = std::env::var("SOURCE_DATE_EPOCH").ok().filter(|seconds| !seconds.is_empty());
    let epoch = epoch
        .map(|seconds| seconds.parse::<u32>())
        .transpose()
        .context("SOURCE_DATE_EPOCH is not a number of seconds")?;
    let created_at = epoch.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));
    Ok(note_parity(contents.write(output.resolve(context)?, compression, created_at, &context.archives)?))
}

/// Reports a written package. `more` holds the command's own fields for `--json`.
fn report(summary: &Summary, output: &ArchiveOutput, mut more: Value, context: &Context) -> Result<()> {
    let output = &output.output;
    let ratio = summary.content_size as f64 / summary.package_size as f64;
    if context.json {
        more["output"] = json!(output.path().map(|_| output.name()));
        more["dryRun"] = json!(output.dry_run);
        more["entries"] = json!(summary.entries);
        more["size"] = json!(summary.content_size);
        more["packageSize"] = json!(summary.package_size);
        more["ratio"] = json!(ratio);
        return Ok(ui::json(&more)?);
    }
    let entries = ui::count(summary.entries, "entry", "entries");
    let done = output.done();
    let before = ui::bytes(summary.content_size);
    let after = ui::bytes(summary.package_size);
    ui::note(format_args!("{done}: {entries}, {before} packed into {after}, ratio {ratio:.2}"));
    Ok(())
}

pub fn pack(
    paths: &[PathBuf],
    exclude: &[String],
    output: &ArchiveOutput,
    compression: &Compression,
    context: &Context,
) -> Result<Exit> {
    let found = package::gather(paths, exclude, output.output.path(), &context.archives)?;
    for (path, reason) in &found.skipped {
        ui::note(format_args!("skipped {}: {reason}", path.display()));
    }
    let entries = pack::entries(&found.files, compression);
    drop(found.files);
    let summary = write(Contents::New(entries), output, compression, context)?;
    let skipped = found.skipped.iter().map(|(path, reason)| json!({"path": path.to_string_lossy(), "reason": reason}));
    report(&summary, output, json!({"skipped": skipped.collect::<Vec<_>>()}), context)?;
    Ok(Exit::Done)
}

pub fn repack(path: &Path, output: &ArchiveOutput, compression: &Compression, context: &Context) -> Result<Exit> {
    let package = package::open(path, Access::Whole, &context.archives)?;
    let summary = write(Contents::Recoded(&package), output, compression, context)?;
    report(&summary, output, json!({}), context)?;
    Ok(Exit::Done)
}

pub fn remove(package: &Package<Source>, ids: &[String], output: &ArchiveOutput, context: &Context) -> Result<Exit> {
    let dry_run = output.output.dry_run;
    let entries = ids.iter().map(|id| package.resolve_for_removal(id)).collect::<Result<Vec<_>, _>>()?;
    let entries = note_parity(package::remove(package, entries, output.resolve(context)?, &context.archives)?);
    let left = package.entries().len() - entries.len();
    if context.json {
        let removed: Vec<_> = entries.iter().map(|entry| entry.id()).collect();
        ui::json(&json!({"removed": removed, "entries": left, "dryRun": dry_run}))?;
    } else {
        let verb = if dry_run { "would remove" } else { "removed" };
        for entry in entries {
            ui::note(format_args!("{verb} {} ({})", entry.id(), entry.path()));
        }
        ui::note(format_args!("{} left", ui::count(left, "entry", "entries")));
    }
    Ok(Exit::Done)
}

pub fn salvage(path: &Path, output: &ArchiveOutput, context: &Context) -> Result<Exit> {
    let source = Source::open(path, Access::Salvage, &context.archives)?;
    let name = source.name.clone();
    ensure!(
        !output.is(&source, context)?,
        "salvage does not replace the damaged package, which may hold more than can be saved now"
    );
    let id_of = |head: &[u8]| {
        agent_session::identify(head, Path::new("")).map(|identity| identity.id).filter(|id| !id.is_empty())
    };
    let salvaged = Package::salvage(source, &package::options(&context.control), id_of)?;
    let entries = salvaged.package.entries();
    let unverified: Vec<_> = entries.iter().filter(|entry| entry.is_unverified()).map(|entry| entry.id()).collect();
    if let Some(error) = &salvaged.manifest_error {
        ui::note(format_args!("{name}: {error}; entries whose record is gone may be lost unnoticed"));
    }
    for error in &salvaged.lost {
        ui::note(format_args!("lost: {error}"));
    }
    if !unverified.is_empty() {
        let count = ui::count(unverified.len(), "entry was", "entries were");
        ui::note(format_args!(
            "{count} found without a record in the manifest: the original name, time and hash are lost"
        ));
    }
    let lost: Vec<_> = salvaged
        .lost
        .iter()
        .map(|error| json!({"sessionId": error.entry(), "error": error.reason().to_string()}))
        .collect();
    let manifest_error = salvaged.manifest_error.map(|error| error.to_string());
    let more = json!({"lost": lost, "unverified": unverified, "manifestError": manifest_error});
    if entries.is_empty() {
        ui::note("no whole entry was found, so nothing was written");
        if context.json {
            ui::json(&more)?;
        }
        return Ok(Exit::Negative);
    }
    let contents = Contents::Copied(&salvaged.package, entries.iter().collect());
    let summary = write(contents, output, &Compression::like(&salvaged.package), context)?;
    report(&summary, output, more, context)?;
    Ok(Exit::answer(lost.is_empty()))
}
