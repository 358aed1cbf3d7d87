//! `pwarc gunnar`: GUNNARAF backups of a git store.

mod inspect;

use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use gunnar_archive::{Archive, ArchiveOutReceipt, Cut, ErrorKind, Finding, Input};
use pwarc_any::{Access, Source, ensure_local};
use pwarc_core::Digest;
use pwarc_core::fs::{self, Existing, Kind};
use pwarc_io::encryption::{decrypt_stream, is_encrypted};
use pwarc_io::place::is_url;
use serde_json::{Value, json};

pub use self::inspect::list;
use crate::archive::{ArchiveOutput, note_parity};
use crate::context::{Context, Exit, cause};
use crate::output::FORCE_HINT;
use crate::ui;

pub const TERMS: &str = "\
The archives are in that crate's format, GUNNARAF. A full archive holds a whole repository, an increment holds what \
is new since another archive, and a chain is a full archive with its increments. A generation, or watermark, is an \
offset in the repository's pack file.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a full or incremental archive of a repository; the server can keep running
    Cut {
        /// The repository's folder
        repo: PathBuf,
        #[command(flatten)]
        output: ArchiveOutput,
        /// Write only what is new since this archive, after checking the repository against it
        #[arg(long, value_name = "PREVIOUS", conflicts_with = "from_generation")]
        base: Option<PathBuf>,
        /// Like --base, when that archive is not at hand: N is the generation at which `pwarc list` says that it ends
        #[arg(long, value_name = "N")]
        from_generation: Option<u64>,
    },
    /// Restore a repository from a full archive and its increments, or bring one up to date
    Restore {
        /// The archives, as files or URLs, in any order; - is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// A missing or empty folder for a full archive, or the repository that increments continue
        #[arg(long, value_name = "REPO")]
        into: PathBuf,
        /// Make every check, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Check that archives are whole, and that each continues the one before it
    Verify {
        /// The archives, as files or URLs, in any order
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Join a full archive and its increments into one full archive
    Fold {
        /// The archives, as files or URLs, in any order
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        output: ArchiveOutput,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let control = &context.control;
        match self {
            Self::Cut { repo, output, base, from_generation } => {
                ensure_local(&repo)?;
                let mut cut = Cut::new(repo).control(control).from_generation(from_generation.unwrap_or(0));
                let (mut base, inputs) = open_with_sources(base.as_slice(), context)?;
                if let Some(base) = base.pop() {
                    cut = cut.base(base);
                }
                local_path(&output).map_or(Ok(()), |path| cut.check_output(path))?;
                for base in &inputs {
                    ensure!(
                        !output.is(base, context)?,
                        "{} is the base of this increment, which is useless without it",
                        base.name
                    );
                }
                let to_file = |path: &Path, existing| cut.clone().existing(existing).to_file(path);
                write(&output, &inputs, to_file, |out| cut.to_writer(out), context)
            }
            Self::Restore { files, into, dry_run } => restore(&files, &into, dry_run, context),
            Self::Verify { files } => verify(&files, context),
            Self::Fold { files, output } => {
                let (chain, inputs) = open_with_sources(&files, context)?;
                local_path(&output).map_or(Ok(()), |path| gunnar_archive::check_output(path, control))?;
                let to_file = |path: &Path, existing| gunnar_archive::fold(chain.clone(), path, existing, control);
                write(&output, &inputs, to_file, |out| gunnar_archive::fold_to(chain.clone(), out, control), context)
            }
        }
    }
}

fn open_one(address: &Path, context: &Context) -> Result<(Archive, Source)> {
    let source = Source::open(address, Access::OneOfMany, &context.archives)?;
    // An archive that knows its path lets the library refuse to write over it, and is opened only once for a pass.
    let archive = if source.is_plain_file() {
        Archive::open(address, &context.control)?
    } else {
        pwarc_any::gunnar::from_source(source.clone())?
    };
    Ok((archive, source))
}

fn open_with_sources(files: &[PathBuf], context: &Context) -> Result<(Vec<Archive>, Vec<Source>)> {
    files.iter().map(|address| open_one(address, context)).collect()
}

fn open(files: &[PathBuf], context: &Context) -> Result<Vec<Archive>> {
    Ok(open_with_sources(files, context)?.0)
}

fn local_path(output: &ArchiveOutput) -> Option<&Path> {
    output.output.path().filter(|path| !is_url(path))
}

fn write(
    output: &ArchiveOutput,
    inputs: &[Source],
    to_file: impl FnOnce(&Path, Existing) -> gunnar_archive::Result<ArchiveOutReceipt>,
    to_writer: impl FnOnce(&mut dyn Write) -> gunnar_archive::Result<ArchiveOutReceipt>,
    context: &Context,
) -> Result<Exit> {
    let destination = output.resolve(context)?.prepare(inputs, &context.archives)?;
    let receipt = match destination.plain_file() {
        Some((path, existing)) => to_file(path, existing)?,
        None => note_parity(destination.write(|out| Ok(to_writer(out)?), |_| Ok(()))?),
    };
    let output = &output.output;
    let from = receipt.from_generation;
    let to = receipt.to_generation;
    let bytes = receipt.bytes_out;
    let fields = json!({
        "output": output.path().map(|_| output.name()),
        "dryRun": output.dry_run,
        "fromGeneration": from,
        "toGeneration": to,
        "bytes": bytes,
        "trailerSha256": Digest::from(receipt.file_sha256).to_string(),
        "segments": inspect::segments(&receipt.segments),
    });
    let summary = format!("{}: {}, {}", output.done(), describe(from, to), ui::bytes(bytes));
    report(&summary, fields, &receipt.findings, context).map(|()| Exit::Done)
}

fn restore(files: &[PathBuf], repo: &Path, dry_run: bool, context: &Context) -> Result<Exit> {
    ensure_local(repo)?;
    let receipt = if dry_run {
        for path in files {
            ensure!(!is_stream(path, context)?, "--dry-run reads archives twice, so it needs files");
        }
        gunnar_archive::check_restore(open(files, context)?, repo, &context.control)?
    } else {
        ensure!(files.iter().filter(|path| *path == "-").count() < 2, "standard input holds only one archive");
        let inputs = files.iter().map(|path| input(path, context)).collect::<Result<Vec<_>>>()?;
        gunnar_archive::restore(inputs, repo, &context.control)?
    };
    let name = repo.display();
    let to = receipt.to_generation;
    let fields = json!({
        "repo": repo.to_string_lossy(),
        "dryRun": dry_run,
        "changed": receipt.changed,
        "toGeneration": to,
        "bytes": receipt.bytes_in,
        "restored": receipt.restored,
    });
    let summary = match (receipt.changed, dry_run) {
        (false, _) => format!("{name} already holds generation {to}; nothing to restore"),
        (true, true) => format!("would restore {name} to generation {to}"),
        (true, false) => format!("restored {name} to generation {to}"),
    };
    report(&summary, fields, &receipt.findings, context).map(|()| Exit::Done)
}

/// Whether `path` is standard input or a pipe, such as a shell's `<(...)`.
fn is_stream(path: &Path, context: &Context) -> io::Result<bool> {
    if is_url(path) {
        return Ok(false);
    }
    Ok(path == "-" || fs::stat(path, &context.control)?.is_some_and(|stat| stat.kind == Kind::Other))
}

fn input(path: &Path, context: &Context) -> Result<Input<'static>> {
    Ok(if path == "-" {
        ensure!(!io::stdin().is_terminal(), "an archive is not read from a terminal; redirect it");
        stream_input(io::stdin().lock(), "standard input", context)?
    } else if is_stream(path, context)? {
        let pipe = std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        stream_input(pipe, &path.display().to_string(), context)?
    } else {
        open_one(path, context)?.0.into()
    })
}

fn stream_input(mut stream: impl Read + 'static, name: &str, context: &Context) -> Result<Input<'static>> {
    let mut start = Vec::new();
    stream.by_ref().take(64).read_to_end(&mut start).with_context(|| format!("cannot read {name}"))?;
    let encrypted = is_encrypted(&start)?;
    let stream = io::Cursor::new(start).chain(stream);
    let input = if encrypted {
        let identity = context.archives.identity()?;
        Input::from_reader(decrypt_stream(BufReader::new(stream), &identity).map_err(|error| error.about(name))?)
    } else {
        Input::from_reader(stream)
    };
    Ok(input.with_context(|| name.to_owned())?.named(name))
}

fn verify(files: &[PathBuf], context: &Context) -> Result<Exit> {
    let verified = gunnar_archive::verify(open(files, context)?, &context.control)?;
    let from = verified.from_generation;
    let to = verified.to_generation;
    let ok = verified.is_sound();
    let fields = json!({ "ok": ok, "fromGeneration": from, "toGeneration": to, "bytes": verified.bytes });
    let verdict = if ok { "ok" } else { "FAILED" };
    let count = ui::count(files.len(), "archive", "archives");
    let lack = if from > 0 { "; the full archive was not given, so not every check was made" } else { "" };
    let summary = format!("{verdict}: {count} from generation {from} to {to}, {}{lack}", ui::bytes(verified.bytes));
    report(&summary, fields, &verified.findings, context).map(|()| Exit::answer(ok))
}

fn describe(from: u64, to: u64) -> String {
    match from {
        0 => format!("a full archive up to generation {to}"),
        _ => format!("an increment from generation {from} to {to}"),
    }
}

/// Prints the findings, and then `summary`, or `fields` for `--json`.
fn report(summary: &str, mut fields: Value, findings: &[Finding], context: &Context) -> Result<()> {
    findings.iter().for_each(|finding| ui::note(format_args!("warning: {finding}")));
    if context.json {
        fields["warnings"] = findings.iter().map(Finding::to_string).collect();
        return Ok(ui::json(&fields)?);
    }
    ui::note(summary);
    Ok(())
}

/// What an error of a GUNNARAF archive means for the exit status, and the next step.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    let error = cause::<gunnar_archive::Error>(error)?;
    Some(match error.kind() {
        ErrorKind::NotAnArchive | ErrorKind::Damaged | ErrorKind::DamagedStore | ErrorKind::Rewritten(_) => {
            (Exit::Negative, None)
        }
        ErrorKind::Watermark => (Exit::Negative, Some("`pwarc list FILE` shows where an archive starts and ends")),
        ErrorKind::NotEmpty => (Exit::Failed, Some("restore into a new folder, then move that into place")),
        ErrorKind::Locked => (Exit::Failed, Some("stop the server, or restore into another folder")),
        ErrorKind::Unsupported => (Exit::Failed, Some("a newer pwarc may read it")),
        _ => match error.io_kind() {
            Some(io::ErrorKind::AlreadyExists) => (Exit::Failed, Some(FORCE_HINT)),
            Some(io::ErrorKind::StorageFull) => (Exit::Failed, Some("free some space and run it again")),
            _ => (Exit::Failed, None),
        },
    })
}
