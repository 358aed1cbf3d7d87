//! The commands that write a package.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context as _, Result, ensure};
use pwarc_core::fs::File;
use pwarc_format::{Compression, NewEntry, Package, PackageFile, Summary, Writer};
use pwarc_store::pack;
use serde_json::{Value, json};

use crate::context::{Context, Exit};
use crate::output::{Output, Target};
use crate::ui;

/// What goes into a package: new files, another package's entries compressed anew, or its blocks as they are.
enum Contents<'a> {
    New(Vec<NewEntry<'a>>),
    Recoded(&'a Package),
    Copied(&'a Package),
}

impl Contents<'_> {
    fn write(self, output: &Output, compression: &Compression, context: &Context) -> Result<Summary> {
        // Reproducible builds set this variable to fix the time that tools record.
        let epoch = std::env::var("SOURCE_DATE_EPOCH").ok().filter(|seconds| !seconds.is_empty());
        let epoch = epoch
            .map(|seconds| seconds.parse::<u32>())
            .transpose()
            .context("SOURCE_DATE_EPOCH is not a number of seconds")?;
        let options = super::options(context);
        Ok(match (output.target(context)?, &self) {
            (Target::File(..), &Self::Recoded(package)) if output.is(package.source().path()) => {
                pwarc_format::rewrite(package, compression, |writer| self.fill(writer, compression, epoch))?
            }
            (Target::File(path, existing), _) => {
                pwarc_format::create(path, existing, compression, &options, |writer| {
                    self.fill(writer, compression, epoch)
                })?
            }
            (Target::Stream(stream), _) => {
                let mut writer = Writer::new(stream, compression, &options)?;
                self.fill(&mut writer, compression, epoch)?;
                writer.finish()?.1
            }
        })
    }

    fn fill<W: Write>(
        self,
        writer: &mut Writer<W>,
        compression: &Compression,
        epoch: Option<u32>,
    ) -> pwarc_format::Result<()> {
        if let Some(seconds) = epoch {
            writer.set_created_at(UNIX_EPOCH + Duration::from_secs(seconds.into()));
        }
        match self {
            Self::New(entries) => writer.add(entries),
            Self::Recoded(package) => pack::repack(package, writer, compression),
            Self::Copied(package) => {
                writer.inherit(package);
                writer.copy(package, package.entries())
            }
        }
    }
}

/// Reports a written package. `more` holds the command's own fields for `--json`.
fn report(summary: &Summary, output: &Output, mut more: Value, context: &Context) -> Result<()> {
    let ratio = summary.content_size as f64 / summary.package_size as f64;
    if context.json {
        more["output"] = json!(output.path().map(Path::to_string_lossy));
        more["dryRun"] = json!(output.dry_run);
        more["entries"] = json!(summary.entries.len());
        more["size"] = json!(summary.content_size);
        more["packageSize"] = json!(summary.package_size);
        more["ratio"] = json!(ratio);
        return Ok(ui::json(&more)?);
    }
    let entries = ui::count(summary.entries.len(), "entry", "entries");
    let done = output.done();
    let before = ui::bytes(summary.content_size);
    let after = ui::bytes(summary.package_size);
    ui::note(format_args!("{done}: {entries}, {before} packed into {after}, ratio {ratio:.2}"));
    Ok(())
}

pub fn pack(paths: &[PathBuf], output: &Output, compression: &Compression, context: &Context) -> Result<Exit> {
    let found = pack::gather(paths, output.path(), &context.control)?;
    for (path, reason) in &found.skipped {
        ui::note(format_args!("skipped {}: {reason}", path.display()));
    }
    ensure!(!found.files.is_empty(), "there is no regular file to pack");
    let entries = pack::entries(&found.files, compression);
    drop(found.files);
    let summary = Contents::New(entries).write(output, compression, context)?;
    let skipped = found.skipped.iter().map(|(path, reason)| json!({"path": path.to_string_lossy(), "reason": reason}));
    report(&summary, output, json!({"skipped": skipped.collect::<Vec<_>>()}), context)?;
    Ok(Exit::Done)
}

pub fn repack(path: &Path, output: &Output, compression: &Compression, context: &Context) -> Result<Exit> {
    let summary = Contents::Recoded(&super::open(path, context)?).write(output, compression, context)?;
    report(&summary, output, json!({}), context)?;
    Ok(Exit::Done)
}

pub fn remove(package: &Package, ids: &[String], dry_run: bool, context: &Context) -> Result<Exit> {
    let mut entries = ids.iter().map(|id| package.resolve_for_removal(id)).collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| package.entries().element_offset(entry));
    entries.dedup();
    if !dry_run {
        pwarc_format::remove(package, entries.iter().copied())?;
    }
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

pub fn salvage(path: &Path, output: &Output, context: &Context) -> Result<Exit> {
    let file = PackageFile::new(File::open(path, &context.control)?, &context.control)?;
    ensure!(
        !output.is(path),
        "salvage does not replace the damaged package, which may hold more than can be saved now"
    );
    let id_of = |head: &[u8]| {
        agent_session::identify(head, Path::new("")).map(|identity| identity.id).filter(|id| !id.is_empty())
    };
    let salvaged = Package::salvage(file, &super::options(context), id_of)?;
    let entries = salvaged.package.entries();
    let unverified: Vec<_> = entries.iter().filter(|entry| entry.is_unverified()).map(|entry| entry.id()).collect();
    if let Some(error) = &salvaged.manifest_error {
        ui::note(format_args!("{}: {error}; entries whose record is gone may be lost unnoticed", path.display()));
    }
    for error in &salvaged.lost {
        ui::note(format_args!("lost: {error}"));
    }
    if !unverified.is_empty() {
        let count = ui::count(unverified.len(), "entry was", "entries were");
        ui::note(format_args!("{count} found without a record, so name, time and hash are not the original ones"));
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
    let summary = Contents::Copied(&salvaged.package).write(output, &Compression::like(&salvaged.package), context)?;
    report(&summary, output, more, context)?;
    Ok(Exit::answer(lost.is_empty()))
}
