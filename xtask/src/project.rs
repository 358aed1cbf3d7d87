//! The checkout, and running programs in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A [`Command`] from a program and arguments of any mix of string and path types.
macro_rules! cmd {
    ($program:expr $(, $arg:expr)* $(,)?) => {{
        #[allow(unused_mut)]
        let mut command = std::process::Command::new(&$program);
        $(command.arg(&$arg);)*
        command
    }};
}
pub(crate) use cmd;

/// The top folder of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the checkout")
}

/// `program` with the space-separated `args`, in the top folder.
pub fn tool(program: impl AsRef<Path>, args: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(args.split_whitespace()).current_dir(root());
    command
}

/// Cargo with the space-separated `args`, in the top folder.
pub fn cargo(args: &str) -> Command {
    other_cargo(env::var_os("CARGO").unwrap_or("cargo".into()), args)
}

/// Like [`cargo`], with the cargo `program` of any toolchain.
pub fn other_cargo(program: impl AsRef<Path>, args: &str) -> Command {
    let mut command = tool(program, args);
    // Remove the variables in which cargo describes xtask itself. If the inner cargo inherited them, build scripts
    // that watch them would run again on every call.
    let own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(own)) {
        command.env_remove(name);
    }
    command
}

/// The Node reader and writer of `.pwarc`, with `args`.
pub fn node_peer(args: &[&dyn AsRef<std::ffi::OsStr>]) -> Command {
    let mut command = cmd!("node", root().join("peers/pwarc-node.mjs"));
    command.args(args);
    command
}

/// Whether `program` is on the search path.
pub fn installed(program: &str) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(&file).is_file())
}

/// Ways to run a command that must succeed.
pub trait Run {
    /// The program and its arguments, for messages.
    fn shown(&self) -> String;

    /// Prints the command and starts it. The caller waits for it, and checks how it ended.
    fn start(&mut self) -> Result<Child>;

    /// Prints the command, then runs it with its output on the terminal.
    fn run(&mut self) -> Result<()>;

    /// Runs the command and gives its standard output. Its standard error is shown only if it fails.
    fn read(&mut self) -> Result<Vec<u8>>;
}

impl Run for Command {
    fn shown(&self) -> String {
        let program = Path::new(self.get_program()).file_name().unwrap_or_default();
        let words: Vec<_> = [program].into_iter().chain(self.get_args()).map(|word| word.to_string_lossy()).collect();
        words.join(" ")
    }

    fn start(&mut self) -> Result<Child> {
        eprintln!("$ {}", self.shown());
        self.spawn().with_context(|| format!("cannot start `{}`", self.shown()))
    }

    fn run(&mut self) -> Result<()> {
        let status = self.start()?.wait()?;
        ensure!(status.success(), "`{}` ended with {status}", self.shown());
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let output = self.stdin(Stdio::null()).output().with_context(|| format!("cannot start `{}`", self.shown()))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` ended with {}\n{}", self.shown(), output.status, stderr.trim_end());
        Ok(output.stdout)
    }
}

/// What `cargo metadata` says of the workspace's own crates.
pub fn metadata() -> Result<Value> {
    Ok(serde_json::from_slice(&cargo("metadata --format-version 1 --no-deps").read()?)?)
}

/// Cargo's folder for what it builds.
pub fn target_dir() -> Result<PathBuf> {
    Ok(metadata()?["target_directory"].as_str().context("cargo names no target folder")?.into())
}

/// Builds the `pwarc` command in the profile `dev` or `release`, and gives its path.
pub fn build_pwarc(profile: &str) -> Result<PathBuf> {
    // The tests have built a development command already. Building it alone would choose other features for its
    // dependencies, and so compile them all again.
    let build =
        if profile == "dev" { "test --workspace --no-run --quiet" } else { "build --package pwarc-cli --release" };
    cargo(build).run()?;
    let folder = if profile == "dev" { "debug" } else { profile };
    Ok(target_dir()?.join(folder).join("pwarc").with_extension(env::consts::EXE_EXTENSION))
}

/// The files below `folder`, sorted, without those in folders that `skip` names.
pub fn files_below(folder: &Path, skip: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            files.push(entry.path());
        } else if entry.file_type()?.is_dir() && !skip.iter().any(|name| entry.file_name() == *name) {
            files.extend(files_below(&entry.path(), skip)?);
        }
    }
    files.sort();
    Ok(files)
}

/// The length of a file, or of all files below a folder.
pub fn size_of(path: &Path) -> Result<u64> {
    let files = if path.is_dir() { files_below(path, &[])? } else { vec![path.into()] };
    files.iter().map(|file| Ok(file.metadata().with_context(|| format!("no file {}", file.display()))?.len())).sum()
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}
