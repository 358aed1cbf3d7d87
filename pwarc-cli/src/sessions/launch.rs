//! Starts the agent that resumes a session.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use pwarc_core::fs::{self, Kind};
use pwarc_store::ResumeCommand;

use crate::context::{Context, Exit};

/// The endings of the files that Windows runs. npm installs an agent as a `.cmd` script.
const PROGRAM_ENDINGS: [&str; 3] = ["exe", "cmd", "bat"];

/// Hands the terminal over to the agent. On Unix the agent takes the place of this process.
pub fn start(resume: &ResumeCommand, context: &Context) -> Result<Exit> {
    crate::progress::clear();
    let (program, arguments) = resume.arguments.split_first().context("the agent has no command")?;
    let failure = || format!("cannot start {}; the command is: {resume}", program.display());
    let file = if cfg!(windows) { find_on_windows(program, arguments, context) } else { Ok(program.into()) };
    let mut command = Command::new(file.with_context(failure)?);
    command.args(arguments);
    if let Some(project) = &resume.directory {
        command.current_dir(project).env("PWD", project);
    }
    crate::context::leave_ctrl_c_to_child();
    #[cfg(unix)]
    let outcome = Err::<std::process::ExitStatus, _>(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let outcome = command.status();
    Ok(Exit::answer(outcome.with_context(failure)?.success()))
}

/// The file on the `PATH` that runs `program`. Rust itself looks only for an `.exe`.
fn find_on_windows(program: &OsStr, arguments: &[OsString], context: &Context) -> Result<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let mut candidates = folders.flat_map(|folder| PROGRAM_ENDINGS.map(|end| folder.join(program).with_extension(end)));
    let is_file =
        |path: &PathBuf| matches!(fs::stat(path, &context.control), Ok(Some(stat)) if stat.kind == Kind::File);
    let file = candidates.find(is_file).context("it is not on the PATH")?;
    if is_script(&file) {
        // Rust puts a script's arguments in quotes. These are the characters that cmd.exe obeys even there.
        let is_obeyed = |c: char| matches!(c, '"' | '%' | '!') || c.is_control();
        let are_plain = arguments.iter().all(|argument| !argument.to_string_lossy().contains(is_obeyed));
        ensure!(are_plain, "{} is a script, and would take \", % or ! in its arguments for commands", file.display());
    }
    Ok(file)
}

fn is_script(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending != "exe")
}
