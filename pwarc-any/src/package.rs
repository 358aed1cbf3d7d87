//! `.pwarc` packages.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glob::{MatchOptions, Pattern};
use pwarc_core::Control;
use pwarc_format::{Compression, Entry, FastBrotli, NewEntry, Options, Package, Registry, SingleEntry, Writer};
use pwarc_io::place::is_url;
use pwarc_store::pack::{self, Gathered};

use crate::{Access, Context, Error, ErrorKind, Findings, Output, Problem, Result, Source, Written};

/// A `*` does not cross a slash, and it matches hidden files too. Windows ignores letter case.
const GLOB_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: !cfg!(windows),
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// The options for reading and writing packages: every codec, with the fastest encoder of each.
pub fn options(control: &Control) -> Options {
    Options::default().registry(Registry::default().register(FastBrotli)).control(control)
}

/// Opens the package at the file or URL `address`.
///
/// # Errors
/// As for [`Source::open`] and [`Package::new`].
pub fn open(address: &Path, access: Access, context: &Context) -> Result<Package<Source>> {
    from_source(Source::open(address, access, context)?, context)
}

/// Opens the entry that `name` means in the package at `address`. In a large dense package, this is quicker than [`open`].
///
/// # Errors
/// As for [`Source::open`] and [`SingleEntry::new`].
pub fn open_entry(address: &Path, name: &str, context: &Context) -> Result<SingleEntry<Source>> {
    let source = Source::open(address, Access::Parts, context)?;
    let package_name = source.name.clone();
    let entry = SingleEntry::new(source, name, &options(&context.control));
    Ok(entry.map_err(|error| Error::about(error, &package_name))?.named(package_name))
}

/// Reads the manifest of the package in `source`.
///
/// # Errors
/// As for [`Package::new`].
pub fn from_source(source: Source, context: &Context) -> Result<Package<Source>> {
    let name = source.name.clone();
    Ok(Package::new(source, &options(&context.control)).map_err(|error| Error::about(error, &name))?.named(name))
}

/// Finds the files to pack at or below `paths`, for a package that will go to `output`. A pattern in `exclude` matches
/// the end of a path, unless it is absolute.
///
/// # Errors
/// If a path is a URL or a pattern is not valid, and as for [`pack::gather`].
pub fn gather(paths: &[PathBuf], exclude: &[String], output: Option<&Path>, context: &Context) -> Result<Gathered> {
    paths.iter().try_for_each(|path| crate::ensure_local(path))?;
    let patterns = exclude.iter().map(|glob| exclusion(glob)).collect::<Result<Vec<_>>>()?;
    let is_excluded = |path: &Path| patterns.iter().any(|pattern| pattern.matches_path_with(path, GLOB_OPTIONS));
    Ok(pack::gather_except(paths, &is_excluded, output.filter(|path| !is_url(path)), &context.control)?)
}

fn exclusion(glob: &str) -> Result<Pattern> {
    let with_slashes = glob.replace(std::path::MAIN_SEPARATOR, "/");
    let trimmed = with_slashes.trim_start_matches("./").trim_end_matches('/');
    let whole = if Path::new(trimmed).is_absolute() { trimmed.to_owned() } else { format!("**/{trimmed}") };
    Pattern::new(&whole).map_err(|error| {
        Error::new(ErrorKind::Invalid, format!("cannot exclude {glob:?}, which is not a pattern: {}", error.msg))
    })
}

/// What goes into a package.
pub enum Contents<'a> {
    /// New entries. There must be at least one.
    New(Vec<NewEntry<'a>>),
    /// All entries of another package, compressed anew.
    Recoded(&'a Package<Source>),
    /// Some entries of another package, with their blocks as they are.
    Copied(&'a Package<Source>, Vec<&'a Entry>),
}

/// The figures of a written package. It holds no entries, so that they are not in memory twice during the read-back.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Summary {
    /// The number of entries.
    pub entries: usize,
    /// Their size before compression.
    pub content_size: u64,
    /// The size of the package, before any encryption.
    pub package_size: u64,
}

impl Contents<'_> {
    /// Writes the package. `created_at` takes the place of the present as its time of packing.
    ///
    /// # Errors
    /// If there is nothing to pack, and as for [`Output::prepare`] and [`Writer`].
    pub fn write(
        self,
        output: Output,
        compression: &Compression,
        created_at: Option<SystemTime>,
        context: &Context,
    ) -> Result<Written<Summary>> {
        let inputs = match &self {
            Self::New(entries) if entries.is_empty() => {
                return Err(Error::new(ErrorKind::Invalid, "there is no regular file to pack"));
            }
            Self::New(_) => &[],
            Self::Recoded(package) | Self::Copied(package, _) => std::slice::from_ref(package.source()),
        };
        let destination = output.prepare(inputs, context)?;
        let options = options(&context.control);
        let fill = |out: &mut dyn Write| {
            let mut writer = Writer::new(out, compression, &options)?;
            if let Some(time) = created_at {
                writer.set_created_at(time);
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

/// Writes `package` to `output` without `entries`, and gives those in the manifest's order, each once.
///
/// # Errors
/// As for [`Contents::write`].
pub fn remove<'a>(
    package: &'a Package<Source>,
    mut entries: Vec<&'a Entry>,
    output: Output,
    context: &Context,
) -> Result<Written<Vec<&'a Entry>>> {
    entries.sort_by_key(|entry| package.entries().element_offset(entry));
    entries.dedup();
    if output.is_dry_run() {
        output.prepare(std::slice::from_ref(package.source()), context)?;
        return Ok(Written { value: entries, has_new_parity: false });
    }
    let kept = package.entries_except(entries.iter().copied())?;
    let written = Contents::Copied(package, kept).write(output, &Compression::like(package), None, context)?;
    Ok(Written { value: entries, has_new_parity: written.has_new_parity })
}

pub(crate) fn verify(source: Source, context: &Context) -> Result<Findings> {
    let package = from_source(source, context)?;
    let problem = |(entry, error): (&Entry, pwarc_format::Error)| Problem {
        entry: Some(entry.id().to_owned()),
        error: error.reason().to_string(),
    };
    let unverified = package.entries().iter().filter(|entry| entry.is_unverified());
    Ok(Findings {
        entries: package.entries().len(),
        bytes: package.entries().iter().map(Entry::size).sum(),
        problems: package.verify()?.damage.into_iter().map(problem).collect(),
        warnings: unverified
            .map(|entry| format!("entry {:?} was salvaged without its original hash", entry.id()))
            .collect(),
    })
}

/// Fails at the first damage, which is quicker than finding all of it.
pub(crate) fn fail_if_damaged(source: Source, context: &Context) -> Result<()> {
    let package = from_source(source, context)?;
    let read = |entry: &Entry| Ok::<_, pwarc_format::Error>(io::copy(&mut package.reader(entry), &mut io::sink())?);
    Ok(package.visit(package.entries(), read, |_, _| Ok(()))?)
}
