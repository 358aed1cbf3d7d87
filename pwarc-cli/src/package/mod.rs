//! The commands for `.pwarc` packages.

mod read;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use pwarc_any::Access;
use pwarc_any::package::open;
use pwarc_format::{Compression, ErrorKind};

pub use self::read::list;
use crate::archive::ArchiveOutput;
use crate::context::{Context, Exit, cause};
use crate::output::FORCE_HINT;

/// Ends the help of each command that takes `--dense`.
pub const PI_WEB: &str = "\
The package format comes from pi-web, a web interface for the Pi coding agent. pi-web opens only packages with the \
default compression. If you do not use pi-web, --dense is a good choice.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Pack files and folders into one .pwarc package
    #[command(after_help = PI_WEB)]
    Pack {
        /// The files and folders. Links and the agents' credential files inside folders are left out
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Leave out files and folders whose name or end of path matches, such as '*.log'; may be repeated
        #[arg(long, value_name = "GLOB")]
        exclude: Vec<String>,
        #[command(flatten)]
        output: ArchiveOutput,
        #[command(flatten)]
        method: Method,
    },
    /// Write a package again with another compression
    #[command(after_help = PI_WEB)]
    Repack {
        /// The package: a file or a URL
        file: PathBuf,
        #[command(flatten)]
        output: ArchiveOutput,
        #[command(flatten)]
        method: Method,
    },
    /// Write one entry of a package, that is one packed file, to standard output
    Cat {
        /// The package: a file or a URL
        file: PathBuf,
        /// The entry's id as `list` shows it, a unique prefix of that, or its path
        id: String,
    },
    /// Extract a package, or some of its entries, into a folder; no file is overwritten
    Unpack {
        /// The package: a file or a URL
        file: PathBuf,
        /// The entries' ids, unique prefixes of them, or their paths [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// The folder; it is made if it is missing
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
    /// Remove entries from a package, for good
    Remove {
        /// The package: a file or a URL
        file: PathBuf,
        /// The entries' ids or paths; of a UUID, the first 8 characters are enough
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Encrypt the new package for this public key, or those in this file; may be repeated [default: as before]
        #[arg(long, value_name = "KEY_OR_FILE")]
        encrypt_to: Vec<OsString>,
        /// Say what would be removed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy whatever is still whole in a damaged package to a new one
    Salvage {
        /// The damaged package; it is left as it is
        file: PathBuf,
        #[command(flatten)]
        output: ArchiveOutput,
    },
}

/// `--dense` and `--best`.
#[derive(clap::Args)]
pub struct Preset {
    /// Compress related sessions together, which is smaller and faster
    #[arg(long, conflicts_with = "best")]
    dense: bool,
    /// Like --dense, as small as it gets, and slow to write
    #[arg(long)]
    best: bool,
}

impl Preset {
    pub fn compression(&self) -> Compression {
        match self {
            Self { best: true, .. } => Compression::best(),
            Self { dense: true, .. } => Compression::dense(),
            _ => Compression::default(),
        }
    }
}

/// The options that choose how a package is compressed.
#[derive(clap::Args)]
pub struct Method {
    /// The compression method: brotli, zstd, jsonl, deflate or stored [default: brotli; jsonl with --dense or --best]
    #[arg(long, value_name = "NAME")]
    codec: Option<String>,
    /// Higher is smaller and slower: brotli 0 to 11, zstd -7 to 22, jsonl 1 to 22, deflate 0 to 9
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    level: Option<i32>,
    #[command(flatten)]
    preset: Preset,
}

impl Method {
    fn compression(&self) -> Compression {
        let mut compression = self.preset.compression();
        if let Some(codec) = &self.codec {
            compression = compression.codec(&codec.to_ascii_lowercase());
        }
        if let Some(level) = self.level {
            compression = compression.level(level);
        }
        compression
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Pack { paths, exclude, output, method } => {
                write::pack(&paths, &exclude, &output, &method.compression(), context)
            }
            Self::Repack { file, output, method } => write::repack(&file, &output, &method.compression(), context),
            Self::Cat { file, id } => read::cat(&file, &id, context),
            Self::Unpack { file, ids, output } => read::unpack(&file, &ids, &output, context),
            Self::Remove { file, ids, encrypt_to, dry_run } => {
                let package = open(&file, Access::Whole, &context.archives)?;
                write::remove(&package, &ids, &ArchiveOutput::replacing(file, encrypt_to, dry_run), context)
            }
            Self::Salvage { file, output } => write::salvage(&file, &output, context),
        }
    }
}

/// If `error` comes from a package: the exit status that it calls for, and a hint at what to do next.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    Some(match cause::<pwarc_format::Error>(error)?.kind() {
        ErrorKind::Manifest | ErrorKind::Damaged => {
            (Exit::Negative, Some("`pwarc salvage FILE -o NEW` saves the entries that are still whole"))
        }
        ErrorKind::NotAPackage => (Exit::Negative, None),
        ErrorKind::NotFound => (Exit::Negative, Some("`pwarc list FILE` shows the ids")),
        ErrorKind::Ambiguous => (Exit::Failed, Some("give more of the id, or the entry's path")),
        ErrorKind::UnknownVersion => (Exit::Failed, Some("a newer pwarc may read it")),
        ErrorKind::Exists => (Exit::Failed, Some(FORCE_HINT)),
        _ => (Exit::Failed, None),
    })
}
