//! Finds session files without reading them.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Kind, Stat, optional};

/// Codex files its sessions under year, month and day.
const CODEX_DEPTH: usize = 3;

/// A regular `.jsonl` file in a place where an agent keeps sessions.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its metadata when it was listed.
    pub stat: Stat,
}

/// The session files directly in `folder`, by name; none if it does not exist. Links to files are left out.
///
/// # Errors
/// If the folder exists and cannot be listed.
pub fn list_folder(folder: &Path, control: &Control) -> io::Result<Vec<SessionFile>> {
    control.check()?;
    let Some(dir) = optional(Dir::open(folder, control))? else { return Ok(Vec::new()) };
    let mut files = Vec::new();
    for (name, _) in dir.entries()?.iter().filter(|(name, _)| is_session_name(name)) {
        let stat = dir.stat(name)?.filter(|stat| stat.kind == Kind::File);
        files.extend(stat.map(|stat| SessionFile { path: folder.join(name), stat }));
    }
    Ok(files)
}

/// The transcripts in Claude Code's folder ([`claude_code_dir`](super::Environment::claude_code_dir)), without those of
/// subagents.
///
/// # Errors
/// If a folder exists and cannot be listed.
pub fn list_claude_code(claude_code_dir: &Path, control: &Control) -> io::Result<Vec<SessionFile>> {
    list_tree(&claude_code_dir.join("projects"), 1, control)
}

/// The rollouts in Codex's folder ([`codex_dir`](super::Environment::codex_dir)), without those that Codex has
/// compressed itself.
///
/// # Errors
/// If a folder exists and cannot be listed.
pub fn list_codex(codex_dir: &Path, control: &Control) -> io::Result<Vec<SessionFile>> {
    let mut files = list_folder(&codex_dir.join("archived_sessions"), control)?;
    files.extend(list_tree(&codex_dir.join("sessions"), CODEX_DEPTH, control)?);
    Ok(files)
}

fn list_tree(folder: &Path, depth: usize, control: &Control) -> io::Result<Vec<SessionFile>> {
    let mut files = list_folder(folder, control)?;
    if depth > 0 {
        for (folder, _) in subfolders(folder, control)?.iter().filter(|(_, kind)| *kind == Kind::Dir) {
            files.extend(list_tree(folder, depth - 1, control)?);
        }
    }
    Ok(files)
}

/// The folders in `folder`, and the links that lead to one.
pub(super) fn subfolders(folder: &Path, control: &Control) -> io::Result<Vec<(PathBuf, Kind)>> {
    let Some(dir) = optional(Dir::open(folder, control))? else { return Ok(Vec::new()) };
    let paths = dir.entries()?.into_iter().map(|(name, kind)| (folder.join(name), kind));
    Ok(paths.filter(|(path, kind)| *kind == Kind::Dir || (*kind == Kind::Symlink && path.is_dir())).collect())
}

pub(super) fn is_session_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(b".jsonl")
}
