//! Shell completions and manual pages, from the same definition as `--help`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::CommandFactory;

use crate::context::{Context, Exit};
use crate::{Cli, ui};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder, such as ~/.local/share/man/man1
    Manual {
        /// The folder; it is made if it is missing
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
}

impl Command {
    pub fn run(self, _: &Context) -> Result<Exit> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "pwarc", &mut script);
                let mut out = ui::stdout();
                out.write_all(&script).and_then(|()| out.flush())?;
            }
            Self::Manual { output } => {
                let written =
                    std::fs::create_dir_all(&output).and_then(|()| clap_mangen::generate_to(Cli::command(), &output));
                written.with_context(|| format!("cannot write to {}", output.display()))?;
                ui::note(format_args!("wrote the manual pages to {}", output.display()));
            }
        }
        Ok(Exit::Done)
    }
}
