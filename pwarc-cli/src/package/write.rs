//! The commands that write a package.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context as _, Result, ensure};
use glob::{MatchOptions, Pattern};
use pwarc_format::{Compression, Entry, NewEntry, Package, Writer};
use pwarc_io::place::is_url;
use pwarc_store::pack;
use serde_json::{Value, json};

use crate::archive::{self, Access, ArchiveOutput, Source};
use crate::context::{Context, Exit};
use crate::ui;

/// What goes into a package.
enum Contents<'a> {
    /// New files.
    New(Vec<NewEntry<'a>>),
    /// All entries of another package, compressed anew.
    Recoded(&'a Package<Source>),
    /// Some entries of another package, with their blocks as they are.
    Copied(&'a Package<Source>, Vec<&'a Entry>),
}

impl Contents<'_> {
    fn write(self, output: &ArchiveOutput, compression: &Compression, context: &Context) -> Result<Summary> {
        // Reproducible builds set this variable to fix the time that tools record.
        let epoch = std::env::var("SOURCE_DATE_EPOCH").ok().filter(|seconds| !seconds.is_empty());
        let epoch = epoch
            .map(|seconds| seconds.parse::<u32>())
            .transpose()
            .context("SOURCE_DATE_EPOCH is not a number of seconds")?;
        let options = super::options(context);
        let inputs = match &self {
            Self::New(_) => &[],
            Self::Recoded(package) | Self::Copied(package, _) => std::slice::from_ref(package.source()),
        };
        let destination = output.prepare(inputs, context)?;
        let fill = |out: &mut dyn Write| {
            let mut writer = Writer::new(out, compression, &options)?;
            if let Some(seconds) = epoch {
                writer.set_created_at(UNIX_EPOCH + Duration::from_secs(seconds.into()));
            }
            match self {
                Self::New(entries) => writer.add(entries)?,
                Self::Recoded(package) => pack::repack(package, &mut writer, compression)?,
                Self::Copied(package, entries) => {
                    writer.inherit(package);
                    writer.copy(package, entries)?;
                }
            }
            let (_, written) = writer.finish()?;
            Ok(Summary {
                entries: written.entries.len(),
                content_size: written.content_size,
                package_size: written.package_size,
            })
        };
        destination.write(fill, |written| Ok(Package::new(written, &options).map(drop)?))
    }
}

/// The figures of a written package. It holds no entries, so that they are not in memory twice during the read-back.
struct Summary {
    entries: usize,
    content_size: u64,
    package_size: u64,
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
    paths.iter().try_for_each(|path| archive::ensure_local(path))?;
    let patterns = exclude.iter().map(|glob| exclusion(glob)).collect::<Result<Vec<_>>>()?;
    let is_excluded = |path: &Path| patterns.iter().any(|pattern| pattern.matches_path_with(path, GLOB_OPTIONS));
    let local_output = output.output.path().filter(|path| !is_url(path));
    let found = pack::gather_except(paths, &is_excluded, local_output, &context.control)?;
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

/// A `*` does not cross a slash, and it matches hidden files too.
const GLOB_OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// The pattern for a value of `--exclude`. It matches the end of a path, unless it is absolute.
fn exclusion(glob: &str) -> Result<Pattern> {
    let trimmed = glob.trim_start_matches("./").trim_end_matches('/');
    let whole = if Path::new(trimmed).is_absolute() { trimmed.to_owned() } else { format!("**/{trimmed}") };
    Pattern::new(&whole).map_err(|error| anyhow::anyhow!("--exclude {glob:?} is not a pattern: {}", error.msg))
}

pub fn repack(path: &Path, output: &ArchiveOutput, compression: &Compression, context: &Context) -> Result<Exit> {
    let summary = Contents::Recoded(&super::open(path, Access::Whole, context)?).write(output, compression, context)?;
    report(&summary, output, json!({}), context)?;
    Ok(Exit::Done)
}

pub fn remove(package: &Package<Source>, ids: &[String], output: &ArchiveOutput, context: &Context) -> Result<Exit> {
    let dry_run = output.output.dry_run;
    let mut entries = ids.iter().map(|id| package.resolve_for_removal(id)).collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| package.entries().element_offset(entry));
    entries.dedup();
    if dry_run {
        output.prepare(std::slice::from_ref(package.source()), context)?;
    } else {
        let kept = package.entries_except(entries.iter().copied())?.into_iter().collect();
        Contents::Copied(package, kept).write(output, &Compression::like(package), context)?;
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

pub fn salvage(path: &Path, output: &ArchiveOutput, context: &Context) -> Result<Exit> {
    let source = Source::open(path, Access::Salvage, context)?;
    let name = source.name.clone();
    ensure!(
        !output.is(&source, context)?,
        "salvage does not replace the damaged package, which may hold more than can be saved now"
    );
    let id_of = |head: &[u8]| {
        agent_session::identify(head, Path::new("")).map(|identity| identity.id).filter(|id| !id.is_empty())
    };
    let salvaged = Package::salvage(source, &super::options(context), id_of)?;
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
    let summary = contents.write(output, &Compression::like(&salvaged.package), context)?;
    report(&summary, output, more, context)?;
    Ok(Exit::answer(lost.is_empty()))
}
