//! The two configuration files.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use pwarc_core::fs::File;
use pwarc_core::json::{Json, Object, strip_bom};
use pwarc_core::{Control, Limit};

use crate::error::{Error, ErrorKind, Result};
use crate::names::Names;

const FILE: &str = "extensions/pi-session-sync/config.json";
const LIMIT: Limit = Limit::new("the size of a configuration file", 1 << 20);

/// A setting that is one of a few words.
trait Choice: Copy + 'static {
    const ALL: &[(&str, Self)];
}

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        ///
        /// It prints as it is written in the configuration.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub enum $name { $($(#[$meta])* $variant,)+ }

        impl Choice for $name {
            const ALL: &[(&str, Self)] = &[$(($word, Self::$variant),)+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}

choice! {
    /// Which projects a sync visits.
    Scope {
        /// The one in the working directory.
        #[default]
        Current = "current",
        /// All that are on this machine or in the mirror.
        All = "all",
    }
}

choice! {
    /// What happens when both sides changed a session and one entry id has two contents.
    SameIdConflict {
        /// Record a conflict.
        #[default]
        Conflict = "conflict",
        /// The version that equals the baseline loses, else the earlier one. A tie is a conflict.
        NewerWins = "newer-wins",
    }
}

choice! {
    /// What happens to a file or entry that was deleted on one side and changed on the other.
    DeletionConflict {
        /// The changed one stays.
        #[default]
        KeepModified = "keep-modified",
        /// It is backed up and deleted.
        KeepDeleted = "keep-deleted",
        /// Record a conflict.
        Conflict = "conflict",
    }
}

choice! {
    /// What happens to two files that differ and that this machine has never synced.
    Initialize {
        /// Join their trees.
        #[default]
        Merge = "merge",
        /// The local file replaces the mirror's.
        LocalWins = "local-wins",
        /// The mirror's file replaces the local one.
        ExternalWins = "external-wins",
        /// Record a conflict.
        Abort = "abort",
    }
}

/// The settings of a sync. Each field is the key of the same name in `config.json`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The mirror's folder, as an absolute path.
    pub sync_root: PathBuf,
    /// Which projects a sync visits.
    pub scope: Scope,
    /// Whether the sync root must be a Git repository, and gets checkpoint commits.
    pub require_git: bool,
    /// Whether Pi's start should trigger a sync.
    pub sync_on_startup: bool,
    /// Whether Pi's end should trigger a sync.
    pub sync_on_shutdown: bool,
    /// The policy for one entry id with two contents.
    pub same_id_conflict: SameIdConflict,
    /// The policy for a deletion against a change.
    pub deletion_conflict: DeletionConflict,
    /// The policy for files without a baseline.
    pub initialize: Initialize,
    /// The label of the home folder in portable names.
    pub home_label: String,
    /// The label of paths that match no prefix.
    pub root_label: String,
    /// Further folders, each with its label.
    pub extra_prefixes: BTreeMap<String, String>,
    /// What [`load`](Self::load) passed over: unknown keys, and a project file that is not trusted.
    pub warnings: Vec<String>,
}

impl Config {
    /// The JSON schema of a configuration file.
    pub(crate) const SCHEMA: &str = include_str!("../schemas/config.schema.json");

    /// The defaults, for the mirror at `sync_root`.
    pub fn new(sync_root: impl Into<PathBuf>) -> Self {
        Self {
            sync_root: sync_root.into(),
            scope: Scope::default(),
            require_git: true,
            sync_on_startup: false,
            sync_on_shutdown: true,
            same_id_conflict: SameIdConflict::default(),
            deletion_conflict: DeletionConflict::default(),
            initialize: Initialize::default(),
            home_label: "HOME".into(),
            root_label: "ROOT".into(),
            extra_prefixes: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    /// The path of the user's configuration file, in Pi's agent folder.
    pub fn path(environment: &Environment) -> PathBuf {
        environment.pi_agent_dir().join(FILE)
    }

    /// Reads the user's file and then, with `trust_project`, the one in the working directory's `.pi`. A cloned
    /// repository could use the latter to send sessions anywhere.
    ///
    /// # Errors
    /// [`NotSetUp`](ErrorKind::NotSetUp) if there is no file to read, and [`Config`](ErrorKind::Config) if one is wrong.
    pub fn load(environment: &Environment, trust_project: bool, control: &Control) -> Result<Self> {
        let (global, project) = (Self::path(environment), environment.cwd().join(".pi").join(FILE));
        let mut config = Self::new("");
        let mut found = config.overlay_file(&global, environment, control)?;
        if trust_project {
            found |= config.overlay_file(&project, environment, control)?;
        } else if project != global && project.exists() {
            config.warnings.push(format!("{} was ignored; pass --trust-project to use it", project.display()));
        }
        if config.sync_root.as_os_str().is_empty() {
            let (kind, problem) = match found {
                true => (ErrorKind::Config, format!("syncRoot is not set in {}", global.display())),
                false => (ErrorKind::NotSetUp, "sync is not set up: run `pwarc sync init DIR`".into()),
            };
            return Err(Error::new(kind, [vec![problem], config.warnings].concat().join("; ")));
        }
        Ok(config)
    }

    /// This machine's portable names.
    pub(crate) fn names(&self, environment: &Environment) -> Result<Names> {
        let home = real_path(environment.home());
        let real = |path: &String| real_path(&expand(path, environment).unwrap_or(path.into()));
        let extra: Vec<_> = self.extra_prefixes.iter().map(|(path, label)| (real(path), label)).collect();
        Names::new((&home, &self.home_label), &self.root_label, extra.iter().map(|(path, label)| (&**path, &***label)))
    }

    /// Applies the file at `path`, and says whether there is one.
    fn overlay_file(&mut self, path: &Path, environment: &Environment, control: &Control) -> Result<bool> {
        let Some(object) = read_object(path, control)? else { return Ok(false) };
        self.overlay(&object, path, environment).map(|()| true)
    }

    /// Applies the `object` of the file at `path`.
    pub(crate) fn overlay(&mut self, object: &Object<'_>, path: &Path, environment: &Environment) -> Result<()> {
        let mut unknown = Vec::new();
        for (key, value) in object.iter() {
            self.set(&key.to_str_lossy(), value, environment, &mut unknown).map_err(|expected| {
                Error::new(ErrorKind::Config, format_args!("{}: {key} is {value}; expected {expected}", path.display()))
            })?;
        }
        self.warnings.extend(unknown.iter().map(|key| format!("{}: unknown key {key:?}", path.display())));
        Ok(())
    }

    /// Sets one key, or says what was expected.
    fn set(&mut self, key: &str, value: &Json<'_>, env: &Environment, unknown: &mut Vec<String>) -> Result<(), String> {
        let flag = || value.as_bool().ok_or("true or false");
        match key {
            "$schema" => {}
            "syncRoot" => {
                let path = value.as_str_lossy().and_then(|path| expand(&path, env));
                self.sync_root = path.ok_or("an absolute path, or one that starts with ~/")?;
            }
            "scope" => self.scope = choose(value)?,
            "requireGit" => self.require_git = flag()?,
            "syncOnStartup" => self.sync_on_startup = flag()?,
            "syncOnShutdown" => self.sync_on_shutdown = flag()?,
            "sameIdConflict" => self.same_id_conflict = choose(value)?,
            "deletionConflict" => self.deletion_conflict = choose(value)?,
            "initialize" => self.initialize = choose(value)?,
            "portableName" => self.set_naming(value, unknown).ok_or(
                "an object with the strings homeLabel and rootLabel, and extraPrefixes, an object from paths to labels",
            )?,
            _ => unknown.push(key.to_owned()),
        }
        Ok(())
    }

    fn set_naming(&mut self, naming: &Json<'_>, unknown: &mut Vec<String>) -> Option<()> {
        for (key, value) in naming.as_object()?.iter() {
            match &*key.to_str_lossy() {
                "homeLabel" => self.home_label = value.as_text()?.to_string(),
                "rootLabel" => self.root_label = value.as_text()?.to_string(),
                "extraPrefixes" => {
                    for (path, label) in value.as_object()?.iter() {
                        self.extra_prefixes.insert(path.to_string(), label.as_text()?.to_string());
                    }
                }
                other => unknown.push(format!("portableName.{other}")),
            }
        }
        Some(())
    }
}

/// The object in a configuration file, or `None` if there is no such file.
pub(crate) fn read_object(path: &Path, control: &Control) -> Result<Option<Object<'static>>> {
    let bytes = match File::open(path, control) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        file => file?.read_all(LIMIT)?,
    };
    parse_object(&bytes, path).map(Some)
}

/// The object in the `bytes` of the configuration file `path`.
pub(crate) fn parse_object(bytes: &[u8], path: &Path) -> Result<Object<'static>> {
    if strip_bom(bytes).trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    let object = Json::parse(bytes).map_err(|error| error.to_string()).and_then(|json| {
        json.into_object().map(Object::into_owned).ok_or_else(|| "it holds another kind of value".into())
    });
    object.map_err(|problem| {
        let expected = "one JSON object in UTF-8, without comments or trailing commas";
        Error::new(ErrorKind::Config, format_args!("{}: {problem}; expected {expected}", path.display()))
    })
}

fn choose<T: Choice>(value: &Json<'_>) -> Result<T, String> {
    let words = || T::ALL.iter().map(|(word, _)| format!("{word:?}")).collect::<Vec<_>>().join(" or ");
    T::ALL.iter().find(|(word, _)| value == word).map(|&(_, choice)| choice).ok_or_else(words)
}

/// `path` with `~` expanded, unless it is relative: that would name another folder from each project.
fn expand(path: &str, environment: &Environment) -> Option<PathBuf> {
    let path = Path::new(path);
    (path.is_absolute() || path.starts_with("~")).then(|| environment.resolve(path))
}

/// `path` as Pi would put it in a header: on Unix, with the links resolved in as much of it as exists.
pub(crate) fn real_path(path: &Path) -> String {
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.iter().chain(rest).collect::<PathBuf>())
    };
    let real = if cfg!(unix) { path.ancestors().find_map(resolve) } else { None };
    real.as_deref().unwrap_or(path).to_string_lossy().into_owned()
}
