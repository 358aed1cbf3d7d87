//! `-o FILE`, the same for every command that writes one file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pwarc_core::fs::Existing;

use crate::context::Context;
use crate::ui;

pub const FORCE_HINT: &str = "choose another name, or give --force to replace the file";

#[derive(clap::Args)]
pub struct Output {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Say what would be written, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Where the bytes go.
pub enum Target<'a> {
    /// A file, to be written atomically.
    File(&'a Path, Existing),
    /// Standard output, or nowhere for a dry run. Flush it.
    Stream(Box<dyn Write>),
}

impl Output {
    /// The file that was named, unless it is standard output.
    pub fn path(&self) -> Option<&Path> {
        Some(self.output.as_path()).filter(|path| *path != "-")
    }

    /// Whether it names the existing file `input`.
    pub fn is(&self, input: &Path) -> bool {
        self.path()
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|real| input.canonicalize().ok() == Some(real))
    }

    /// Where to write. A dry run does all the work, and is refused where the real one would be.
    pub fn target(&self, context: &Context) -> Result<Target<'_>> {
        let Some(path) = self.path() else {
            ensure!(!context.json, "--json and `-o -` would both write to standard output");
            ensure!(
                self.dry_run || !io::stdout().is_terminal(),
                "an archive is not written to a terminal; redirect it"
            );
            return Ok(Target::Stream(if self.dry_run { Box::new(io::sink()) } else { Box::new(ui::stdout()) }));
        };
        let names_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!names_folder, "{} names a folder; -o takes the name of a file", path.display());
        if !self.force && path.is_file() {
            return Err(
                io::Error::new(io::ErrorKind::AlreadyExists, format!("{} already exists", path.display())).into()
            );
        }
        let existing = if self.force { Existing::Replace } else { Existing::Refuse };
        Ok(if self.dry_run { Target::Stream(Box::new(io::sink())) } else { Target::File(path, existing) })
    }

    /// `wrote FILE`, or `would write FILE`.
    pub fn done(&self) -> String {
        let name = self.path().map_or("standard output".into(), Path::to_string_lossy);
        format!("{} {name}", if self.dry_run { "would write" } else { "wrote" })
    }
}
