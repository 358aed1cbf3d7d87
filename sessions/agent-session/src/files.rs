//! How an agent keeps its files. Get an agent's answers from [`Agent::files`](crate::Agent::files).

use std::any::Any;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pwarc_core::fs::{Dir, File, Kind, optional};
use pwarc_core::{Control, Limit};

use crate::places::environment::Environment;
pub use crate::places::folder::SessionFolder;
use crate::process::Holder;

/// The facts about an agent that never depend on a machine.
#[derive(Debug)]
#[non_exhaustive]
pub struct Profile {
    /// Its name in options and file names.
    pub name: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    /// Its own folder, relative to the home folder, unless a variable moves it.
    pub usual_folder: &'static str,
    /// The files in its own folder that hold keys or login tokens.
    pub credential_files: &'static [&'static str],
    /// The name of the folder in which it keeps notes on a project, inside that project's folder of sessions.
    pub memory_folder: Option<&'static str>,
    /// Whether its session files may be removed. That is so only if the tests run the real program; the files of other
    /// agents are read and copied.
    pub allows_removal: bool,
    /// Whether it finds a session by its id in any of its folders. Two files with one name are then copies of one
    /// session. Otherwise an id means something only within its project.
    pub finds_by_id: bool,
}

/// The folder in which an agent or its extensions keep further files of one session. It need not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompanionFolder {
    /// Its files are part of the session, and go wherever the session goes.
    Own(PathBuf),
    /// Its files are the work of other programs, and are left alone.
    Foreign(PathBuf),
}

impl CompanionFolder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        match self {
            Self::Own(path) | Self::Foreign(path) => path,
        }
    }
}

/// A place outside a session's files where the agent may keep some of its text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trace {
    /// A file or folder that belongs to this session alone, if it exists.
    Own(PathBuf),
    /// A file that all sessions share. It concerns this session if it contains its id.
    Shared(PathBuf),
}

/// What an agent's processes reveal about the sessions that they have open.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Signs {
    /// The processes that have named their session file. The path is `None` for one that saves no session.
    pub by_path: Vec<(Holder, Option<PathBuf>)>,
    /// The processes that have named their session's id.
    pub by_id: Vec<(Holder, String)>,
    /// The processes that may have loaded any session of the folder in which they run, each with that folder. It is
    /// `None` for a process that hides its folder, and so may run anywhere.
    pub by_project: Vec<(u32, Option<PathBuf>)>,
    /// Whether they keep the file of a loaded session open for writing.
    pub keeps_files_open: bool,
}

/// Keeps an agent from opening some sessions until it is dropped.
#[derive(Debug, Default)]
#[must_use]
pub struct Hold {
    pub(crate) _locks: Option<Box<dyn Any>>,
}

/// What is known of a session file that needs a name on this machine.
#[derive(Debug, Clone, Copy)]
pub struct Naming<'a> {
    /// The session's id. It may be any text.
    pub id: &'a str,
    /// The name that the file had, if this system can hold that name.
    pub old_name: Option<&'a str>,
    /// When the session began, in milliseconds since 1970.
    pub started: i64,
}

/// Everything that the store and the backup need to know about an agent's files.
///
/// No method has a default, so that a new agent cannot leave a question unanswered.
pub trait AgentFiles: Sync {
    /// The facts that never depend on a machine.
    fn profile(&self) -> &'static Profile;

    /// The agent's own folder on this machine.
    fn home(&self, environment: &Environment) -> PathBuf;

    /// The folders in which it keeps sessions on this machine.
    ///
    /// # Errors
    /// If the agent's settings decide that, and cannot be read.
    fn session_folders(&self, environment: &Environment, control: &Control) -> io::Result<Vec<SessionFolder>>;

    /// Whether a file with this name, in one of those folders, is a session file.
    fn is_session_name(&self, name: &OsStr) -> bool;

    /// The session id in a file's name, or else the name without its ending.
    fn id_in_name(&self, path: &Path) -> String;

    /// If the agent spreads a conversation over several files, the id of this one among them. A file that continues
    /// another names it by this id in its [`Base`](crate::Base). The file with the greatest name is the latest.
    fn page_in_name(&self, path: &Path) -> Option<String>;

    /// The working directory of the session whose file is `path`, if the agent notes it beside the file. Ask when the
    /// file itself names none.
    ///
    /// # Errors
    /// If the note exists and cannot be read.
    fn project_beside(&self, path: &Path, control: &Control) -> io::Result<Option<String>>;

    /// The folder with the further files of the session whose file is `path`.
    fn companion_folder(&self, path: &Path) -> Option<CompanionFolder>;

    /// Whether a file with this name in an own companion folder is worth keeping, unlike a lock.
    fn is_companion_name(&self, name: &OsStr) -> bool;

    /// Where else the agent may keep text of the session `id`.
    ///
    /// # Errors
    /// If the agent's folder cannot be listed.
    fn traces(&self, id: &str, environment: &Environment, control: &Control) -> io::Result<Vec<Trace>>;

    /// The names of sessions that the agent keeps outside their files, by id.
    ///
    /// # Errors
    /// If the file with the names exists and cannot be read.
    fn session_names(&self, environment: &Environment, control: &Control) -> io::Result<HashMap<String, String>>;

    /// Gives the session `id` a name, if the agent keeps names in a file that all sessions share. Otherwise the name is
    /// in the session's own files, and this does nothing.
    ///
    /// # Errors
    /// If the file with the names cannot be written.
    fn set_session_name(&self, id: &str, name: &str, environment: &Environment, control: &Control) -> io::Result<()>;

    /// What its running processes reveal about their sessions. Nothing is changed.
    ///
    /// # Errors
    /// If a file that would tell exists and cannot be read. No session is then known to be closed.
    fn signs_of_use(&self, environment: &Environment, control: &Control) -> io::Result<Signs>;

    /// Whether the agent holds its own lock on the session `id`. No file is created.
    ///
    /// # Errors
    /// If the lock exists and cannot be tried.
    fn is_locked(&self, id: &str, environment: &Environment, control: &Control) -> io::Result<bool>;

    /// Takes the agent's own locks on the sessions `ids`, if it has such locks. `None` if it holds one of them itself.
    /// Keep the result only briefly, because the agent may wait for it before it opens any session.
    ///
    /// # Errors
    /// If a lock cannot be made or tried.
    fn hold_closed(&self, ids: &[&str], environment: &Environment, control: &Control) -> io::Result<Option<Hold>>;

    /// The path of a session file relative to its [folder](Self::folder_for). It is the old name if the agent will find
    /// the session under that, and is otherwise made from the id.
    fn file_name(&self, naming: Naming<'_>) -> PathBuf;

    /// The folder on this machine in which the agent looks for the file `name` of a session of `project`. `None` if
    /// that depends on the project, and the project is not known.
    ///
    /// # Errors
    /// As for [`session_folders`](Self::session_folders).
    fn folder_for(
        &self,
        name: &Path,
        project: Option<&str>,
        environment: &Environment,
        control: &Control,
    ) -> io::Result<Option<PathBuf>>;

    /// How long after a file's last modification the agent deletes it. `None` if it deletes nothing by itself.
    fn cleanup_age(&self, environment: &Environment, control: &Control) -> Option<Duration>;

    /// The program and arguments that resume the session `id`, whose file is `path`, when they are run in `project`.
    fn resume_command(&self, id: &str, path: &Path, project: Option<&Path>) -> Vec<OsString>;
}

/// Whether the session file at `path` is compressed with zstd, as Codex does to old ones. The readers of this crate
/// take the decoded bytes.
pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zst")
}

/// The name of a session file without its ending, and without the `.zst` after that.
pub(crate) fn stem(path: &Path) -> String {
    let plain = if is_compressed(path) { path.with_extension("") } else { path.to_owned() };
    plain.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether `name` ends with `.jsonl`.
pub(crate) fn is_json_lines(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(b".jsonl")
}

/// A safe file name for a session that has no usable one.
pub(crate) fn name_from_id(id: &str) -> PathBuf {
    format!("{}.jsonl", pwarc_core::names::file_name_for(id.as_bytes())).into()
}

/// The text of a small file that an agent keeps beside its sessions, or `None` if there is no such file.
pub(crate) fn read_note(path: &Path, control: &Control) -> io::Result<Option<String>> {
    const LIMIT: Limit = Limit::new("the size of an agent's note on a session", 1 << 20);
    let Some(file) = optional(File::open(path, control))? else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(pwarc_core::json::strip_bom(&file.read_all(LIMIT)?)).into_owned()))
}

/// The folders in `folder`, and the links that may lead to one. A missing folder has none.
pub(crate) fn subfolders(folder: &Path, control: &Control) -> io::Result<Vec<PathBuf>> {
    let Some(dir) = optional(Dir::open(folder, control))? else { return Ok(Vec::new()) };
    let entries = dir.entries()?.into_iter().filter(|(_, kind)| matches!(kind, Kind::Dir | Kind::Symlink));
    Ok(entries.map(|(name, _)| folder.join(name)).collect())
}
