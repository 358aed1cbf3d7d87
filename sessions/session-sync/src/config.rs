//! The two configuration files.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use pwarc_core::Control;
use pwarc_core::json::{Json, Object, read_settings};

use crate::error::{Error, ErrorKind, Hint, Result};
use crate::names::Names;
use crate::report::{Level, Note};
use crate::roots::real_path;

const FILE: &str = "extensions/pi-session-sync/config.json";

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
        #[non_exhaustive]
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
        MirrorWins = "external-wins",
        /// Record a conflict.
        Abort = "abort",
    }
}

/// The settings of a sync. Each field is the key of the same name in `config.json`,
/// except that `mirror` is `syncRoot`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The mirror's folder, as an absolute path.
    pub mirror: PathBuf,
    /// Which projects a sync visits.
    pub scope: Scope,
    /// Whether the mirror must be a Git repository, and gets a commit after each change.
    pub require_git: bool,
    /// The size in MiB above which a session is kept out of a mirror that uses Git.
    pub git_file_limit_mib: u64,
    /// The folders whose projects are never synced, those in their subfolders included.
    pub exclude: Vec<PathBuf>,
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
    pub warnings: Vec<Note>,
}

impl Config {
    /// The JSON schema of a configuration file.
    pub(crate) const SCHEMA: &str = include_str!("../schemas/config.schema.json");

    /// The defaults, for the mirror at `mirror`.
    pub fn new(mirror: impl Into<PathBuf>) -> Self {
        Self {
            mirror: mirror.into(),
            scope: Scope::default(),
            require_git: true,
            git_file_limit_mib: 100,
            exclude: Vec::new(),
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
        let users_file = Self::path(environment);
        let projects_file = environment.cwd().join(".pi").join(FILE);
        let mut config = Self::new("");
        let mut found = false;
        if let Some(object) = read_object(&users_file, control)? {
            config.overlay(&object, &users_file, environment)?;
            found = true;
        }
        if projects_file != users_file {
            found |= config.overlay_project(&projects_file, trust_project, environment, control)?;
        }
        if !config.mirror.as_os_str().is_empty() {
            return Ok(config);
        }
        let warnings: String = config.warnings.iter().map(|warning| format!("; {}", warning.text)).collect();
        if found {
            let message = format!("syncRoot is not set in {}{warnings}", users_file.display());
            return Err(Error::new(ErrorKind::Config, message));
        }
        Err(Error::new(ErrorKind::NotSetUp, format_args!("sync is not set up{warnings}")).with_hint(Hint::SetUp))
    }

    /// Why a file of `size` bytes must not be committed, if it must not.
    pub(crate) fn too_large_for_git(&self, size: u64) -> Option<String> {
        let limit = self.git_file_limit_mib;
        (self.require_git && size > limit.saturating_mul(1 << 20)).then(|| {
            format!(
                "it is larger than {limit} MiB. Common Git hosts reject every push once a file over 100 MiB is in the \
                 history; if yours accepts larger ones, raise gitFileLimitMiB"
            )
        })
    }

    /// This machine's portable names.
    pub(crate) fn names(&self, environment: &Environment) -> Result<Names> {
        let home = real_path(environment.home());
        let real = |path: &String| real_path(&expand(path, environment).unwrap_or(path.into()));
        let extra: Vec<_> = self.extra_prefixes.iter().map(|(path, label)| (real(path), label)).collect();
        Names::new(
            (&home, &self.home_label),
            &self.root_label,
            extra.iter().map(|(path, label)| (path.as_str(), label.as_str())),
        )
    }

    /// Applies the project's file at `path` if it is `trusted`, and says whether it was applied.
    fn overlay_project(
        &mut self,
        path: &Path,
        trusted: bool,
        environment: &Environment,
        control: &Control,
    ) -> Result<bool> {
        let object = match read_object(path, control) {
            Ok(None) => return Ok(false),
            Ok(Some(object)) => object,
            Err(error) if trusted => return Err(error),
            Err(_) => Object::new(),
        };
        // A sync of all projects does not read this file, so an exclusion in it would only seem to protect the project.
        if object.get("exclude").is_some() {
            let users_file = Self::path(environment);
            let message = format!("{}: exclude counts only in {}; move it there", path.display(), users_file.display());
            return Err(Error::new(ErrorKind::Config, message));
        }
        if trusted {
            self.overlay(&object, path, environment)?;
        } else {
            let text = format!("{} was ignored, because the project is not trusted", path.display());
            self.warnings.push(Level::Warning.note(text).with_hint(Hint::TrustProject));
        }
        Ok(trusted)
    }

    /// Applies the `object` of the file at `path`.
    pub(crate) fn overlay(&mut self, object: &Object<'_>, path: &Path, environment: &Environment) -> Result<()> {
        let mut unknown = Vec::new();
        for (key, value) in object.iter() {
            self.set(&key.to_str_lossy(), value, environment, &mut unknown).map_err(|expected| {
                Error::new(ErrorKind::Config, format_args!("{}: {key} is {value}; expected {expected}", path.display()))
            })?;
        }
        for key in unknown {
            self.warnings.push(Level::Warning.note(format_args!("{}: unknown key {key:?}", path.display())));
        }
        Ok(())
    }

    /// Sets one key, or says what was expected.
    fn set(&mut self, key: &str, value: &Json<'_>, env: &Environment, unknown: &mut Vec<String>) -> Result<(), String> {
        let flag = || value.as_bool().ok_or("true or false");
        match key {
            "$schema" => {}
            "syncRoot" => {
                let path = value.as_str_lossy().and_then(|path| expand(&path, env));
                self.mirror = path.ok_or("an absolute path, or one that starts with ~/")?;
            }
            "scope" => self.scope = choose(value)?,
            "requireGit" => self.require_git = flag()?,
            "gitFileLimitMiB" => {
                self.git_file_limit_mib = value.as_u64().filter(|&mib| mib > 0).ok_or("a whole number above 0")?
            }
            "exclude" => {
                self.exclude =
                    folders(value, env).ok_or("a list of folders, each absolute or starting with ~/, and without *")?
            }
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
    read_settings(path, control).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Error::new(ErrorKind::Config, &error).with_source(error),
        _ => error.into(),
    })
}

/// The folders in a list. A pattern is refused, because it would match nothing and so leave nothing out.
fn folders(list: &Json<'_>, environment: &Environment) -> Option<Vec<PathBuf>> {
    let folder = |value: &Json<'_>| expand(&value.as_str_lossy().filter(|path| !path.contains('*'))?, environment);
    list.as_array()?.iter().map(folder).collect()
}

fn choose<T: Choice>(value: &Json<'_>) -> Result<T, String> {
    let words = || T::ALL.iter().map(|(word, _)| format!("{word:?}")).collect::<Vec<_>>().join(" or ");
    T::ALL.iter().find(|(word, _)| value == word).map(|&(_, choice)| choice).ok_or_else(words)
}

/// `path` with `~` expanded. `None` for a relative path, which would name a different folder in each project.
fn expand(path: &str, environment: &Environment) -> Option<PathBuf> {
    let path = Path::new(path);
    (path.is_absolute() || path.starts_with("~")).then(|| environment.resolve(path))
}
