//! Codex. A session, which Codex calls a thread, is one or more files called rollouts.
//!
//! Editing an earlier prompt or forking starts a rollout that holds only the new turns and points into an earlier one.
//! Each subagent has a rollout of its own. Codex keeps its rollout open, and locks the thread while it is loaded.

mod items;
mod lines;
mod locks;
mod rollout_name;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pwarc_core::fs::{Dir, File, optional};
use pwarc_core::json::{Json, Object};
use pwarc_core::time::{format_iso, to_millis};
use pwarc_core::{Control, ReadAt, Span};

use self::rollout_name::RolloutName;
use crate::content::string;
use crate::files::{self, AgentFiles, CompanionFolder, Hold, Naming, Profile, SessionFolder, Signs, Trace};
use crate::lines::Lines;
use crate::places::environment::Environment;

/// The file in which Codex appends the names that threads are given.
const NAMES: &str = "session_index.jsonl";

pub struct Codex;

impl AgentFiles for Codex {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "codex",
            title: "Codex",
            usual_folder: ".codex",
            credential_files: &["auth.json", ".credentials.json"],
            memory_folder: None,
            allows_removal: true,
            finds_by_id: true,
        }
    }

    fn home(&self, environment: &Environment) -> PathBuf {
        environment.folder("CODEX_HOME", self.profile().usual_folder)
    }

    fn session_folders(&self, environment: &Environment, _: &Control) -> io::Result<Vec<SessionFolder>> {
        let home = self.home(environment);
        Ok(vec![
            SessionFolder { path: home.join("archived_sessions"), depth: 0 },
            // Rollouts are filed under year, month and day.
            SessionFolder { path: home.join("sessions"), depth: 3 },
        ])
    }

    fn is_session_name(&self, name: &OsStr) -> bool {
        files::is_json_lines(name) || name.as_encoded_bytes().ends_with(b".jsonl.zst")
    }

    fn id_in_name(&self, path: &Path) -> String {
        let stem = files::stem(path);
        RolloutName::parse(&stem).map_or(&*stem, |name| name.thread).to_owned()
    }

    fn page_in_name(&self, path: &Path) -> Option<String> {
        RolloutName::parse(&files::stem(path)).map(|name| name.page.unwrap_or(name.thread).to_owned())
    }

    fn project_beside(&self, _: &Path, _: &Control) -> io::Result<Option<String>> {
        Ok(None)
    }

    fn companion_folder(&self, _: &Path) -> Option<CompanionFolder> {
        None
    }

    fn is_companion_name(&self, _: &OsStr) -> bool {
        false
    }

    /// Codex copies prompts, titles and whole turns into its databases, whose names carry version numbers.
    fn traces(&self, _: &str, environment: &Environment, control: &Control) -> io::Result<Vec<Trace>> {
        let Some(home) = optional(Dir::open(self.home(environment), control))? else { return Ok(Vec::new()) };
        let may_hold_text = |name: &str| {
            name == "history.jsonl" || name == NAMES || name.ends_with(".sqlite") || name.ends_with(".sqlite-wal")
        };
        let names = home.entries()?.into_iter().map(|(name, _)| name);
        let names = names.filter(|name| name.to_str().is_some_and(may_hold_text));
        Ok(names.map(|name| Trace::Shared(home.path().join(name))).collect())
    }

    fn session_names(&self, environment: &Environment, control: &Control) -> io::Result<HashMap<String, String>> {
        let mut names = HashMap::new();
        let Some(file) = optional(File::open(self.home(environment).join(NAMES), control))? else { return Ok(names) };
        let mut lines = Lines::new(BufReader::new(file));
        while let Some(line) = lines.next_line()? {
            // A later line for the same thread replaces an earlier one.
            let row = line.json(1).unwrap_or_default();
            names.extend(string(&row["id"]).zip(string(&row["thread_name"])));
        }
        Ok(names)
    }

    fn set_session_name(&self, id: &str, name: &str, environment: &Environment, control: &Control) -> io::Result<()> {
        let home = Dir::create(self.home(environment), control)?;
        let _lock = home.lock(format!("{NAMES}.lock"))?;
        let mut file = optional(home.open_file_mut(NAMES))?.map_or_else(|| home.create_file(NAMES), Ok)?;
        let len = file.seek(SeekFrom::End(0))?;
        let is_torn = len > 0 && file.read_span(Span::new(len - 1, 1)?)? != b"\n";
        let now = format_iso(to_millis(SystemTime::now()));
        let row = Json::Object(Object::new().with("id", id).with("thread_name", name).with("updated_at", now));
        file.write_all(format!("{}{row}\n", if is_torn { "\n" } else { "" }).as_bytes())?;
        file.sync()
    }

    fn signs_of_use(&self, _: &Environment, _: &Control) -> io::Result<Signs> {
        Ok(Signs { keeps_files_open: true, ..Signs::default() })
    }

    fn is_locked(&self, id: &str, environment: &Environment, control: &Control) -> io::Result<bool> {
        locks::is_locked(&self.home(environment), id, control)
    }

    fn hold_closed(&self, ids: &[&str], environment: &Environment, control: &Control) -> io::Result<Option<Hold>> {
        let locks = locks::ThreadLocks::take(&self.home(environment), ids, control)?;
        Ok(locks.map(|locks| Hold { _locks: Some(Box::new(locks)) }))
    }

    /// Codex finds a thread by the id in a rollout's name, so a name with another id is corrected.
    fn file_name(&self, naming: Naming<'_>) -> PathBuf {
        let old_name = naming.old_name.unwrap_or_default();
        let stem = files::stem(old_name.as_ref());
        let parsed = RolloutName::parse(&stem);
        if self.is_session_name(old_name.as_ref()) && parsed.is_some_and(|name| name.thread == naming.id) {
            return old_name.into();
        }
        let ending = if files::is_compressed(old_name.as_ref()) { "jsonl.zst" } else { "jsonl" };
        format!("{}.{ending}", RolloutName::corrected(parsed, naming.id, naming.started)).into()
    }

    /// The day is the one in the file's name. That is in local time, so the times inside may name another.
    fn folder_for(
        &self,
        name: &Path,
        _: Option<&str>,
        environment: &Environment,
        _: &Control,
    ) -> io::Result<Option<PathBuf>> {
        let sessions = self.home(environment).join("sessions");
        Ok(RolloutName::parse(&files::stem(name)).map(|name| sessions.join(name.day_folder())))
    }

    fn cleanup_age(&self, _: &Environment, _: &Control) -> Option<Duration> {
        None
    }

    /// Without `-C`, Codex works in the folder that the rollout records, which may be that of another machine.
    fn resume_command(&self, id: &str, _: &Path, project: Option<&Path>) -> Vec<OsString> {
        let mut command = vec!["codex".into(), "resume".into()];
        if let Some(project) = project {
            command.extend(["-C".into(), project.into()]);
        }
        // An id is any text, and one that starts with a dash must not become an option.
        if id.starts_with('-') {
            command.push("--".into());
        }
        command.push(id.into());
        command
    }
}
