//! Gemini CLI. A session, which it calls a chat, is one file in `tmp/<project's short name>/chats`.
//!
//! Its files are read and copied, and never removed.

mod lines;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pwarc_core::json::{Json, read_settings};
use pwarc_core::names::file_name_for;
use pwarc_core::time::format_iso;
use pwarc_core::{Control, Digest};

use crate::content::{spelling, string};
use crate::files::{self, AgentFiles, CompanionFolder, Hold, Naming, Profile, SessionFolder, Signs, Trace};
use crate::places::environment::Environment;

const NAME_PREFIX: &str = "session-";
const HOUR: u64 = 60 * 60;
const DAY: u64 = 24 * HOUR;
/// The default of the setting `general.sessionRetention.maxAge`.
const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * DAY);

pub struct Gemini;

impl AgentFiles for Gemini {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "gemini",
            title: "Gemini CLI",
            usual_folder: ".gemini",
            credential_files: &["oauth_creds.json", "mcp-oauth-tokens.json", ".env"],
            memory_folder: None,
            allows_removal: false,
            finds_by_id: false,
        }
    }

    /// `GEMINI_CLI_HOME` stands in for the user's home folder.
    fn home(&self, environment: &Environment) -> PathBuf {
        environment.folder("GEMINI_CLI_HOME", "").join(self.profile().usual_folder)
    }

    fn session_folders(&self, environment: &Environment, _: &Control) -> io::Result<Vec<SessionFolder>> {
        Ok(vec![SessionFolder { path: self.home(environment).join("tmp"), depth: 2 }])
    }

    fn is_session_name(&self, name: &OsStr) -> bool {
        name.as_encoded_bytes().starts_with(NAME_PREFIX.as_bytes()) && files::is_json_lines(name)
    }

    /// The name has only the start of the id.
    fn id_in_name(&self, path: &Path) -> String {
        files::stem(path)
    }

    fn page_in_name(&self, _: &Path) -> Option<String> {
        None
    }

    fn project_beside(&self, path: &Path, control: &Control) -> io::Result<Option<String>> {
        let Some(project_folder) = path.parent().and_then(Path::parent) else { return Ok(None) };
        let note = files::read_note(&project_folder.join(".project_root"), control)?;
        Ok(note.map(|project| project.trim().to_owned()).filter(|project| !project.is_empty()))
    }

    fn companion_folder(&self, _: &Path) -> Option<CompanionFolder> {
        None
    }

    fn is_companion_name(&self, _: &OsStr) -> bool {
        false
    }

    /// Each project's `logs.json` lists the prompts of all its chats.
    fn traces(&self, _: &str, environment: &Environment, control: &Control) -> io::Result<Vec<Trace>> {
        let projects = files::subfolders(&self.home(environment).join("tmp"), control)?;
        Ok(projects.into_iter().map(|project| Trace::Shared(project.join("logs.json"))).collect())
    }

    fn session_names(&self, _: &Environment, _: &Control) -> io::Result<HashMap<String, String>> {
        Ok(HashMap::new())
    }

    fn set_session_name(&self, _: &str, _: &str, _: &Environment, _: &Control) -> io::Result<()> {
        Ok(())
    }

    fn signs_of_use(&self, _: &Environment, _: &Control) -> io::Result<Signs> {
        Ok(Signs::default())
    }

    fn is_locked(&self, _: &str, _: &Environment, _: &Control) -> io::Result<bool> {
        Ok(false)
    }

    fn hold_closed(&self, _: &[&str], _: &Environment, _: &Control) -> io::Result<Option<Hold>> {
        Ok(Some(Hold::default()))
    }

    /// A new name is `session-<minute>-<first 8 characters of the id>.jsonl`.
    fn file_name(&self, naming: Naming<'_>) -> PathBuf {
        if let Some(name) = naming.old_name.filter(|name| self.is_session_name(name.as_ref())) {
            return name.into();
        }
        let minute = format_iso(naming.started.max(0))[.."2026-01-01T00:00".len()].replace(':', "-");
        let short_id = &naming.id[..naming.id.floor_char_boundary(8)];
        format!("{NAME_PREFIX}{minute}-{}.jsonl", file_name_for(short_id.as_bytes())).into()
    }

    /// `projects.json` gives a known project's short name. For another project the folder is named by a hash, as in
    /// earlier versions, and Gemini CLI takes that folder over when it first runs there.
    fn folder_for(
        &self,
        _: &Path,
        project: Option<&str>,
        environment: &Environment,
        control: &Control,
    ) -> io::Result<Option<PathBuf>> {
        let Some(project) = project else { return Ok(None) };
        let home = self.home(environment);
        let registry = Json::Object(read_settings(home.join("projects.json"), control)?.unwrap_or_default());
        // On Windows the registry has its paths in lower case.
        let key = if cfg!(windows) { project.to_lowercase() } else { project.to_owned() };
        let folder = match string(&registry["projects"][&*key]) {
            Some(short_name) => file_name_for(short_name.as_bytes()),
            None => Digest::of(project.as_bytes()).to_string(),
        };
        Ok(Some(home.join("tmp").join(folder).join("chats")))
    }

    /// Settings that cannot be read count as the default.
    fn cleanup_age(&self, environment: &Environment, control: &Control) -> Option<Duration> {
        let settings = read_settings(self.home(environment).join("settings.json"), control).unwrap_or(None);
        let settings = Json::Object(settings.unwrap_or_default());
        let retention = &settings["general"]["sessionRetention"];
        let is_enabled = retention["enabled"].as_bool().unwrap_or(true);
        is_enabled.then(|| parse_age(spelling(&retention["maxAge"])).unwrap_or(DEFAULT_RETENTION))
    }

    fn resume_command(&self, id: &str, _: &Path, _: Option<&Path>) -> Vec<OsString> {
        vec!["gemini".into(), format!("--resume={id}").into()]
    }
}

/// Reads an age such as `24h`, `30d`, `4w` or `2m`.
fn parse_age(text: &str) -> Option<Duration> {
    let units = [('h', HOUR), ('d', DAY), ('w', 7 * DAY), ('m', 30 * DAY)];
    let (number, seconds) = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))?;
    Some(Duration::from_secs(number.parse::<u64>().ok()?.saturating_mul(seconds)))
}
