//! `-o FILE`, which is the same for every command that writes one file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pwarc_core::fs::Existing;
use pwarc_io::place::display_name;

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
    pub force: bool,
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

    /// Where to write on this machine. A dry run does all the work, and is refused where the real one would be.
    pub fn target(&self, context: &Context) -> Result<Target<'_>> {
        let Some(path) = self.path() else { return Ok(Target::Stream(self.standard_output(context)?)) };
        let existing = if self.force { Existing::Replace } else { Existing::Refuse };
        pwarc_any::ensure_writable(path, existing, &context.control)?;
        Ok(if self.dry_run { Target::Stream(Box::new(io::sink())) } else { Target::File(path, existing) })
    }

    /// The stream for `-o -`, which leads nowhere in a dry run.
    pub fn standard_output(&self, context: &Context) -> Result<Box<dyn Write>> {
        ensure!(!context.json, "--json and `-o -` would both write to standard output");
        ensure!(self.dry_run || !io::stdout().is_terminal(), "an archive is not written to a terminal; redirect it");
        Ok(if self.dry_run { Box::new(io::sink()) } else { Box::new(ui::stdout()) })
    }

    /// `wrote FILE`, or `would write FILE`.
    pub fn done(&self) -> String {
        format!("{} {}", if self.dry_run { "would write" } else { "wrote" }, self.name())
    }
}
