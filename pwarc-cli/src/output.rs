//! `-o FILE`, which is the same for every command that writes one file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pwarc_core::fs::{self, Existing, Kind};
use pwarc_io::place::{display_name, is_url};

use crate::context::Context;
use crate::{archive, ui};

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
    /// Standard output, or nowhere for a dry run. The caller flushes it.
    Stream(Box<dyn Write>),
}

impl Output {
    pub fn replacing(output: PathBuf, dry_run: bool) -> Self {
        // This is an existing file, even if its name is that of standard output.
        let output = if output == *"-" { "./-".into() } else { output };
        Self { output, force: true, dry_run }
    }

    /// The file that was named, unless it is standard output.
    pub fn path(&self) -> Option<&Path> {
        Some(self.output.as_path()).filter(|path| *path != "-")
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.path().map_or("standard output".into(), display_name)
    }

    pub fn existing(&self) -> Existing {
        if self.force { Existing::Replace } else { Existing::Refuse }
    }

    /// Whether it names the existing file or URL `input`.
    pub fn is(&self, input: &Path, context: &Context) -> Result<bool> {
        let Some(path) = self.path() else { return Ok(false) };
        if is_url(path) || is_url(input) {
            return Ok(path == input);
        }
        let real = fs::canonical(path, &context.control)?;
        Ok(real.is_some() && real == fs::canonical(input, &context.control)?)
    }

    /// Where to write on this machine. A dry run does all the work, and is refused where the real one would be.
    pub fn target(&self, context: &Context) -> Result<Target<'_>> {
        let Some(path) = self.path() else {
            ensure!(!context.json, "--json and `-o -` would both write to standard output");
            ensure!(
                self.dry_run || !io::stdout().is_terminal(),
                "an archive is not written to a terminal; redirect it"
            );
            return Ok(Target::Stream(if self.dry_run { Box::new(io::sink()) } else { Box::new(ui::stdout()) }));
        };
        archive::ensure_local(path)?;
        let ends_like_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let kind =
            if ends_like_folder { Some(Kind::Dir) } else { fs::stat(path, &context.control)?.map(|stat| stat.kind) };
        ensure!(kind != Some(Kind::Dir), "{} names a folder; -o takes the name of a file", path.display());
        if !self.force && kind == Some(Kind::File) {
            return Err(already_exists(&self.name()));
        }
        Ok(if self.dry_run { Target::Stream(Box::new(io::sink())) } else { Target::File(path, self.existing()) })
    }

    /// `wrote FILE`, or `would write FILE`.
    pub fn done(&self) -> String {
        format!("{} {}", if self.dry_run { "would write" } else { "wrote" }, self.name())
    }
}

pub fn already_exists(name: &str) -> anyhow::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, format!("{name} already exists")).into()
}
