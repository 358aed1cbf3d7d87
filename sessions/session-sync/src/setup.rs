//! The first run on a machine.

use std::io::Write;
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use pwarc_core::Control;
use pwarc_core::fs::{AtomicFile, Dir, Existing};
use pwarc_core::json::{Json, Object};

use crate::config::{Config, read_object};
use crate::disk::mirror::Mirror;
use crate::error::{Error, Hint, Result};
use crate::git::Repository;
use crate::roots::check_apart;

const SCHEMA_FILE: &str = "config.schema.json";

/// Makes a mirror, or takes an existing one, and names it in the user's configuration.
///
/// Sessions hold prompts, file contents and tool output, and so may hold secrets. Tell the user before calling this.
#[derive(Debug, Clone)]
pub struct SetUp {
    mirror: PathBuf,
    git: bool,
    replace: bool,
}

impl SetUp {
    /// For the mirror at `mirror`, which may be relative or start with `~`.
    pub fn new(mirror: impl Into<PathBuf>) -> Self {
        Self { mirror: mirror.into(), git: true, replace: false }
    }

    /// Whether the mirror is a Git repository, as it is by default. A folder that is not one yet gets a `git init`.
    #[must_use]
    pub fn git(self, git: bool) -> Self {
        Self { git, ..self }
    }

    /// Whether a configuration that names another mirror may be changed. Its other keys stay.
    #[must_use]
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Makes the mirror, writes the configuration file, and returns the settings that are now in force.
    ///
    /// # Errors
    /// If another mirror is configured, the folder holds a mirror that this release cannot use, or a write fails.
    pub fn run(&self, environment: &Environment, control: &Control) -> Result<Config> {
        let path = Config::path(environment);
        let root = environment.resolve(&self.mirror);
        let mut object = read_object(&path, control)?.unwrap_or_default();
        if let Some(old) = object.get("syncRoot").and_then(Json::as_str_lossy)
            && environment.resolve(&*old) != root
            && !self.replace
        {
            let message = format!("{} already names the mirror {old}", path.display());
            return Err(Error::refused(message).with_hint(Hint::ReplaceMirror));
        }
        // With `~`, the same configuration file works on a machine with another home folder.
        let spelled = root.strip_prefix(environment.home()).map_or(root.clone(), |rest| Path::new("~").join(rest));
        let spelled = spelled.to_str().ok_or_else(|| Error::refused("the path of the mirror is not Unicode"))?;
        check_apart(&root, &environment.pi_sessions(control)?)?;

        let mirror = Mirror { root: Dir::create(&root, control)? };
        mirror.is_marked()?;
        if self.git && mirror.root.stat(".git")?.is_none() {
            Repository::init(&root)?;
        }
        if object.get("$schema").is_none() {
            object.push("$schema", format!("./{SCHEMA_FILE}"));
        }
        object.set("syncRoot", spelled.to_owned());
        object.set("requireGit", self.git);
        for (path, text) in [(&path.with_file_name(SCHEMA_FILE), Config::SCHEMA), (&path, &one_key_a_line(object))] {
            let mut file = AtomicFile::create(path, Existing::Replace, control)?;
            file.write_all(text.as_bytes())?;
            file.commit()?;
        }
        Config::load(environment, false, control)
    }
}

fn one_key_a_line(object: Object<'_>) -> String {
    let lines: Vec<_> = object.into_iter().map(|(key, value)| format!("  {}: {value}", Json::from(key))).collect();
    format!("{{\n{}\n}}\n", lines.join(",\n"))
}
