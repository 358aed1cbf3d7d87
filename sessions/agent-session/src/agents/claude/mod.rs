//! Claude Code. A session is a transcript and a folder of the same name. Claude Code opens the transcript only for the
//! moment of each write, names it in a pid file while it runs, and deletes the files of old sessions by itself.

mod lines;
mod prompt;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pwarc_core::Control;
use pwarc_core::ids::is_uuid;
use pwarc_core::json::{Json, read_settings};

use crate::files::{self, AgentFiles, CompanionFolder, Hold, Naming, Profile, SessionFolder, Signs, Trace};
use crate::places::environment::Environment;
use crate::process::{self, Holder, PidFile};

/// A longer name of a project's folder is cut to this many characters, and gets a hash.
const MAX_FOLDER_NAME: usize = 200;
/// The default of the setting `cleanupPeriodDays`.
const CLEANUP_DAYS: u64 = 30;

pub struct Claude;

impl AgentFiles for Claude {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "claude",
            title: "Claude Code",
            usual_folder: ".claude",
            credential_files: &[".credentials.json"],
            memory_folder: Some("memory"),
            allows_removal: true,
            finds_by_id: true,
        }
    }

    fn home(&self, environment: &Environment) -> PathBuf {
        environment.folder("CLAUDE_CONFIG_DIR", self.profile().usual_folder)
    }

    fn session_folders(&self, environment: &Environment, _: &Control) -> io::Result<Vec<SessionFolder>> {
        Ok(vec![SessionFolder { path: self.home(environment).join("projects"), depth: 1 }])
    }

    fn is_session_name(&self, name: &OsStr) -> bool {
        files::is_json_lines(name)
    }

    fn id_in_name(&self, path: &Path) -> String {
        files::stem(path)
    }

    fn page_in_name(&self, _: &Path) -> Option<String> {
        None
    }

    fn project_beside(&self, _: &Path, _: &Control) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// The folder holds the transcripts of subagents and long tool results. One that is not named by a UUID could be
    /// something else, such as the project's `memory`.
    fn companion_folder(&self, path: &Path) -> Option<CompanionFolder> {
        let folder = path.with_extension("");
        Some(if is_uuid(&files::stem(path)) { CompanionFolder::Own(folder) } else { CompanionFolder::Foreign(folder) })
    }

    fn is_companion_name(&self, _: &OsStr) -> bool {
        true
    }

    fn traces(&self, id: &str, environment: &Environment, _: &Control) -> io::Result<Vec<Trace>> {
        if !is_uuid(id) {
            return Ok(Vec::new());
        }
        let home = self.home(environment);
        Ok(vec![
            Trace::Shared(home.join("history.jsonl")),
            Trace::Own(home.join("file-history").join(id)),
            Trace::Own(home.join("tasks").join(id)),
        ])
    }

    /// The name in a session's `custom-title.json` is also a line of its transcript.
    fn session_names(&self, _: &Environment, _: &Control) -> io::Result<HashMap<String, String>> {
        Ok(HashMap::new())
    }

    fn set_session_name(&self, _: &str, _: &str, _: &Environment, _: &Control) -> io::Result<()> {
        Ok(())
    }

    fn signs_of_use(&self, environment: &Environment, control: &Control) -> io::Result<Signs> {
        let pid_files = PidFile::read_all(&self.home(environment).join("sessions"), control)?;
        let sign = |file: &PidFile| Some((holder_of(file, environment)?, file.text("sessionId")?));
        Ok(Signs { by_id: pid_files.iter().filter_map(sign).collect(), ..Signs::default() })
    }

    fn is_locked(&self, _: &str, _: &Environment, _: &Control) -> io::Result<bool> {
        Ok(false)
    }

    fn hold_closed(&self, _: &[&str], _: &Environment, _: &Control) -> io::Result<Option<Hold>> {
        Ok(Some(Hold::default()))
    }

    /// Claude Code takes a session's id from the name of its transcript.
    fn file_name(&self, naming: Naming<'_>) -> PathBuf {
        match naming.old_name {
            Some(name) if name.strip_suffix(".jsonl") == Some(naming.id) => name.into(),
            _ => files::name_from_id(naming.id),
        }
    }

    fn folder_for(
        &self,
        _: &Path,
        project: Option<&str>,
        environment: &Environment,
        _: &Control,
    ) -> io::Result<Option<PathBuf>> {
        Ok(project.map(|project| self.home(environment).join("projects").join(project_folder_name(project))))
    }

    /// Settings that cannot be read count as the default, as they do for Claude Code.
    fn cleanup_age(&self, environment: &Environment, control: &Control) -> Option<Duration> {
        let settings = read_settings(self.home(environment).join("settings.json"), control).unwrap_or(None);
        let days = settings.unwrap_or_default().get("cleanupPeriodDays").and_then(Json::as_u64);
        Some(Duration::from_secs(days.unwrap_or(CLEANUP_DAYS).saturating_mul(24 * 60 * 60)))
    }

    fn resume_command(&self, id: &str, _: &Path, _: Option<&Path>) -> Vec<OsString> {
        // An id is any text, and one that starts with a dash must not become an option.
        if id.starts_with('-') {
            return vec!["claude".into(), format!("--resume={id}").into()];
        }
        vec!["claude".into(), "--resume".into(), id.into()]
    }
}

/// The name of Claude Code's folder for the project at `cwd`.
fn project_folder_name(cwd: &str) -> String {
    let keep = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = cwd.encode_utf16().map(keep).collect();
    if name.len() <= MAX_FOLDER_NAME {
        return name;
    }
    let hash = cwd.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    format!("{}-{}", &name[..MAX_FOLDER_NAME], base_36(hash.unsigned_abs()))
}

fn base_36(number: u32) -> String {
    let mut digits = if number >= 36 { base_36(number / 36) } else { String::new() };
    digits.extend(char::from_digit(number % 36, 36));
    digits
}

/// The process of a pid file, unless it has ended. A process id means something only in its own `pidDomain`, which
/// differs in a container or on another machine.
fn holder_of(file: &PidFile, environment: &Environment) -> Option<Holder> {
    if file.agrees("pidDomain", pid_domain(environment)) == Some(false) {
        return file.foreign_holder(file.text("pidDomain")?);
    }
    file.local_holder(file.agrees("procStart", process::start_time(file.pid)))
}

/// What Claude Code writes as the `pidDomain` of a process that this one can see.
fn pid_domain(environment: &Environment) -> Option<String> {
    if cfg!(target_os = "linux") {
        Some(format!("linux:{}:{}", process::machine_id(), process::pid_namespace()?))
    } else if cfg!(windows) {
        Some(format!("win32:{}", environment.host().name().to_lowercase()))
    } else {
        cfg!(target_os = "macos").then(|| "darwin".to_owned())
    }
}
