//! Pi. A session is one file, which Pi opens only for the moment of each write, and never locks.

pub mod lines;
mod markers;
pub mod root;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pwarc_core::Control;
use pwarc_core::names::native_name;

use self::root::{Layout, project_folder_name};
use crate::files::{self, AgentFiles, CompanionFolder, Hold, Naming, Profile, SessionFolder, Signs, Trace};
use crate::places::environment::Environment;
use crate::process::{self, Program};

const PROGRAM: Program = Program { names: &["pi", "pi-rpc"], package: "pi-coding-agent" };

pub struct Pi;

impl AgentFiles for Pi {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "pi",
            title: "Pi",
            usual_folder: root::USUAL_FOLDER,
            credential_files: &["auth.json", "oauth.json", "models.json"],
            memory_folder: None,
            allows_removal: true,
            finds_by_id: false,
        }
    }

    fn home(&self, environment: &Environment) -> PathBuf {
        environment.pi_agent_dir()
    }

    fn session_folders(&self, environment: &Environment, control: &Control) -> io::Result<Vec<SessionFolder>> {
        Ok(vec![environment.pi_sessions(control)?.as_session_folder()])
    }

    fn is_session_name(&self, name: &OsStr) -> bool {
        files::is_json_lines(name)
    }

    fn id_in_name(&self, path: &Path) -> String {
        lines::id_in_name(path)
    }

    fn page_in_name(&self, _: &Path) -> Option<String> {
        None
    }

    fn project_beside(&self, _: &Path, _: &Control) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Subagent extensions keep their files in a folder with the session's name.
    fn companion_folder(&self, path: &Path) -> Option<CompanionFolder> {
        Some(CompanionFolder::Foreign(path.with_extension("")))
    }

    fn is_companion_name(&self, _: &OsStr) -> bool {
        false
    }

    fn traces(&self, _: &str, _: &Environment, _: &Control) -> io::Result<Vec<Trace>> {
        Ok(Vec::new())
    }

    fn session_names(&self, _: &Environment, _: &Control) -> io::Result<HashMap<String, String>> {
        Ok(HashMap::new())
    }

    fn set_session_name(&self, _: &str, _: &str, _: &Environment, _: &Control) -> io::Result<()> {
        Ok(())
    }

    fn signs_of_use(&self, environment: &Environment, control: &Control) -> io::Result<Signs> {
        let by_path = markers::read(environment, control)?;
        Ok(Signs { by_path, by_project: process::working_directories(&PROGRAM)?, ..Signs::default() })
    }

    fn is_locked(&self, _: &str, _: &Environment, _: &Control) -> io::Result<bool> {
        Ok(false)
    }

    fn hold_closed(&self, _: &[&str], _: &Environment, _: &Control) -> io::Result<Option<Hold>> {
        Ok(Some(Hold::default()))
    }

    /// Pi takes any name that ends with `.jsonl`.
    fn file_name(&self, naming: Naming<'_>) -> PathBuf {
        match naming.old_name {
            Some(name) if files::is_json_lines(name.as_ref()) => name.into(),
            _ => files::name_from_id(naming.id),
        }
    }

    fn folder_for(
        &self,
        _: &Path,
        project: Option<&str>,
        environment: &Environment,
        control: &Control,
    ) -> io::Result<Option<PathBuf>> {
        let root = environment.pi_sessions(control)?;
        Ok(match root.layout() {
            Layout::Flat => Some(root.path().to_owned()),
            // A project of another system may have characters in its path that this one allows in no name.
            Layout::PerProject => {
                project.map(|project| root.path().join(native_name(project_folder_name(project).as_bytes())))
            }
        })
    }

    fn cleanup_age(&self, _: &Environment, _: &Control) -> Option<Duration> {
        None
    }

    fn resume_command(&self, _: &str, path: &Path, _: Option<&Path>) -> Vec<OsString> {
        vec!["pi".into(), "--session".into(), path.into()]
    }
}
