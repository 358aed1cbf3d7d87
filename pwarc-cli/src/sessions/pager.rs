//! Shows long text one screen at a time.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::{progress, ui};

/// Makes `less` end at once if the text fits on one screen, and leave the text there.
const LESS_OPTIONS: &str = "FX";

/// Calls `write` with the input of the user's pager, or with standard output if that is no terminal or there is no
/// pager. `write` has to escape control characters itself.
pub fn page(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let Some(mut pager) = pager_command().and_then(|mut command| command.spawn().ok()) else {
        return write(&mut ui::stdout());
    };
    progress::clear();
    let written = pager.stdin.take().map_or(Ok(()), |input| write(&mut BufWriter::new(input)));
    pager.wait()?;
    match written {
        // The user has left the pager before the end.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        other => other,
    }
}

fn pager_command() -> Option<Command> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let words = shlex::split(&std::env::var("PAGER").unwrap_or_else(|_| "less".into()))?;
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped());
    command.env("LESS", std::env::var_os("LESS").unwrap_or_else(|| LESS_OPTIONS.into()));
    Some(command)
}
