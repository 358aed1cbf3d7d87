//! GitHub Copilot CLI. A session is a folder named by its id. The conversation is `events.jsonl` in it, and the other
//! files are its companions.
//!
//! Its files are read and copied, and never removed.

mod lines;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pwarc_core::fs::{Dir, optional};
use pwarc_core::names::file_name_for;
use pwarc_core::{Cancelled, Control};
use yaml_rust2::parser::{Event, Parser};

use crate::files::{self, AgentFiles, CompanionFolder, Hold, Naming, Profile, SessionFolder, Signs, Trace};
use crate::places::environment::Environment;
use crate::process::{self, Holder};
use crate::title::one_line;

const SESSIONS: &str = "session-state";
const LOG: &str = "events.jsonl";

pub struct Copilot;

impl Copilot {
    fn sessions_root(&self, environment: &Environment) -> PathBuf {
        self.home(environment).join(SESSIONS)
    }
}

impl AgentFiles for Copilot {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "copilot",
            title: "Copilot CLI",
            usual_folder: ".copilot",
            credential_files: &["config.json", "mcp-config.json"],
            memory_folder: None,
            allows_removal: false,
            finds_by_id: true,
        }
    }

    fn home(&self, environment: &Environment) -> PathBuf {
        environment.folder("COPILOT_HOME", self.profile().usual_folder)
    }

    fn session_folders(&self, environment: &Environment, _: &Control) -> io::Result<Vec<SessionFolder>> {
        Ok(vec![SessionFolder { path: self.sessions_root(environment), depth: 1 }])
    }

    fn is_session_name(&self, name: &OsStr) -> bool {
        name == LOG
    }

    /// Every log has the same name, and its folder has the id.
    fn id_in_name(&self, path: &Path) -> String {
        match session_folder(path) {
            Some(folder) => id_of(folder),
            None => files::stem(path),
        }
    }

    fn page_in_name(&self, _: &Path) -> Option<String> {
        None
    }

    fn project_beside(&self, path: &Path, control: &Control) -> io::Result<Option<String>> {
        let Some(folder) = session_folder(path) else { return Ok(None) };
        Ok(read_workspace(folder, control)?.remove("cwd"))
    }

    fn companion_folder(&self, path: &Path) -> Option<CompanionFolder> {
        session_folder(path).map(|folder| CompanionFolder::Own(folder.to_owned()))
    }

    /// A restored lock would make the session seem open. The session's own `files` may hold others, such as
    /// `Cargo.lock`, and those are kept.
    fn is_companion_name(&self, name: &OsStr) -> bool {
        name != LOG && name != ".workspace-fork.lock" && pid_of_lock(name).is_none()
    }

    fn traces(&self, _: &str, environment: &Environment, _: &Control) -> io::Result<Vec<Trace>> {
        let home = self.home(environment);
        Ok(["session-store.db", "session-store.db-wal"].map(|name| Trace::Shared(home.join(name))).into())
    }

    fn session_names(&self, environment: &Environment, control: &Control) -> io::Result<HashMap<String, String>> {
        let mut names = HashMap::new();
        for folder in files::subfolders(&self.sessions_root(environment), control)? {
            let workspace = match read_workspace(&folder, control) {
                Ok(workspace) => workspace,
                Err(error) if Cancelled::caused(&error) => return Err(error),
                // That session keeps its first prompt as its title, and the others keep their names.
                Err(_) => continue,
            };
            // Earlier versions call the name `summary`.
            let name = ["name", "summary"].iter().find_map(|key| one_line([workspace.get(*key)?.as_str()]));
            names.extend(name.map(|name| (id_of(&folder), name)));
        }
        Ok(names)
    }

    fn set_session_name(&self, _: &str, _: &str, _: &Environment, _: &Control) -> io::Result<()> {
        Ok(())
    }

    /// A process leaves `inuse.<pid>.lock` in the folder of its session. The file stays after a crash.
    fn signs_of_use(&self, environment: &Environment, control: &Control) -> io::Result<Signs> {
        let mut signs = Signs::default();
        for folder in files::subfolders(&self.sessions_root(environment), control)? {
            let Some(dir) = optional(Dir::open(&folder, control))? else { continue };
            let pids = dir.entries()?.into_iter().filter_map(|(name, _)| pid_of_lock(&name));
            signs
                .by_id
                .extend(pids.filter(|&pid| process::is_alive(pid)).map(|pid| (Holder::local(pid), id_of(&folder))));
        }
        Ok(signs)
    }

    fn is_locked(&self, _: &str, _: &Environment, _: &Control) -> io::Result<bool> {
        Ok(false)
    }

    fn hold_closed(&self, _: &[&str], _: &Environment, _: &Control) -> io::Result<Option<Hold>> {
        Ok(Some(Hold::default()))
    }

    fn file_name(&self, naming: Naming<'_>) -> PathBuf {
        Path::new(&file_name_for(naming.id.as_bytes())).join(LOG)
    }

    fn folder_for(
        &self,
        _: &Path,
        _: Option<&str>,
        environment: &Environment,
        _: &Control,
    ) -> io::Result<Option<PathBuf>> {
        Ok(Some(self.sessions_root(environment)))
    }

    fn cleanup_age(&self, _: &Environment, _: &Control) -> Option<Duration> {
        None
    }

    fn resume_command(&self, id: &str, _: &Path, _: Option<&Path>) -> Vec<OsString> {
        vec!["copilot".into(), format!("--resume={id}").into()]
    }
}

/// The folder of the session whose log is `path`. A log under another name, or one that lies among the folders of the
/// sessions, has none.
fn session_folder(path: &Path) -> Option<&Path> {
    path.parent().filter(|folder| path.ends_with(LOG) && folder.file_name().is_some_and(|name| name != SESSIONS))
}

fn id_of(session_folder: &Path) -> String {
    session_folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn pid_of_lock(name: &OsStr) -> Option<u32> {
    name.to_str()?.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok()
}

/// The text values at the top level of a session's `workspace.yaml`, up to the first fault in it.
fn read_workspace(session_folder: &Path, control: &Control) -> io::Result<HashMap<String, String>> {
    let text = files::read_note(&session_folder.join("workspace.yaml"), control)?.unwrap_or_default();
    let mut parser = Parser::new_from_str(&text);
    let mut values = HashMap::new();
    let mut depth = 0;
    let mut pending_key = None;
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                pending_key = None;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Alias(_) => pending_key = None,
            Event::Scalar(text, ..) if depth == 1 => match pending_key.take() {
                None => pending_key = Some(text),
                Some(_) if matches!(&*text, "" | "~" | "null") => {}
                Some(key) => drop(values.insert(key, text)),
            },
            _ => {}
        }
    }
    Ok(values)
}
