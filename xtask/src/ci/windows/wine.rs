//! A new Windows installation of Wine's, in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::C_COMPILER;
use crate::project::{Run, cmd, remove, root};

/// The network share that Windows programs see.
pub const SHARE: &str = r"\\nas\archive";
const LIMIT_FOR_ONE_PROGRAM: &str = "3m";

/// Dropping it ends all its processes.
pub struct Wine {
    prefix: PathBuf,
}

impl Wine {
    pub fn start(prefix: &Path) -> Result<Self> {
        remove(prefix)?;
        fs::create_dir_all(prefix)?;
        let wine = Self { prefix: prefix.to_owned() };
        // The server and the services that these start stay for a minute after the last program. They must not hold
        // our output open.
        for command in [cmd!("wineserver", "-p60"), cmd!("wine", "wineboot", "--init")] {
            wine.with_time_limit(LIMIT_FOR_ONE_PROGRAM, &command).stdout(Stdio::null()).stderr(Stdio::null()).run()?;
        }
        let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
        if !library.exists() {
            let source = root().join("xtask/src/ci/windows/bcryptprimitives.c");
            cmd!(C_COMPILER, "-Wall", "-Werror", "-shared", "-o", library, source, "-ladvapi32").run()?;
        }
        fs::create_dir_all(wine.share())?;
        Ok(wine)
    }

    /// `command` with the variables that lead Wine here. It is ended after `limit`, and then exits with 124.
    pub fn with_time_limit(&self, limit: &str, command: &Command) -> Command {
        let mut limited = cmd!("timeout", "--kill-after=10", limit);
        // Linux puts each process's heap at a random address. About once in 7,000 starts that is where Wine has to map
        // the system's shared data. Debian's Wine does not reserve that place first, so the program then fails to
        // start. `setarch` turns the randomness off, for the command and all its children.
        limited.args(["setarch", "--addr-no-randomize"]).arg(command.get_program());
        limited.args(command.get_args()).current_dir(command.get_current_dir().unwrap_or(root())).stdin(Stdio::null());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => limited.env(name, value),
                None => limited.env_remove(name),
            };
        }
        // Without the overrides Wine offers to download .NET and a browser, and adds entries to the desktop's menu.
        limited.env("WINEPREFIX", &self.prefix).env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
        limited.env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        limited
    }

    /// The command that runs the Windows program `program`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        self.with_time_limit(LIMIT_FOR_ONE_PROGRAM, &cmd!("wine", program.as_ref()))
    }

    /// The folder that Windows programs see as [`SHARE`].
    pub fn share(&self) -> PathBuf {
        self.prefix.join("dosdevices/unc/nas/archive")
    }

    /// The user's home folder, as Windows programs call it and as we do.
    pub fn home(&self) -> Result<(String, PathBuf)> {
        let printed = String::from_utf8(self.command("cmd").args(["/c", "echo", "%USERPROFILE%"]).read()?)?;
        let home = printed.trim();
        let below_drive = home.strip_prefix(r"C:\").with_context(|| format!("Wine's home folder is {home:?}"))?;
        Ok((home.to_owned(), self.prefix.join("drive_c").join(below_drive.replace('\\', "/"))))
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        // If this fails, the server ends by itself once it has been idle for a minute.
        let _ = self.with_time_limit(LIMIT_FOR_ONE_PROGRAM, &cmd!("wineserver", "--kill")).status();
    }
}
