//! Commits the mirror through the `git` program. It never fetches or pushes.
//!
//! A file is called managed here if it is of a kind that a sync writes. No other file is ever committed.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::disk::locks::LockName;
use crate::disk::mirror::{Mirror, STATE, project_of};
use crate::error::{Error, ErrorKind, Result};

/// Variables that would point Git at another repository, or change what a pathspec means.
const CLEARED_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];
/// The exit status with which Git refuses an option that it does not know.
const USAGE_ERROR: i32 = 129;
/// The files that Git keeps in its folder while a merge or the like waits for the user.
const UNFINISHED: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

/// The repository whose top folder is the mirror.
#[derive(Debug)]
pub(crate) struct Repository {
    mirror: Mirror,
}

/// What `git status` said.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    head: String,
    files: Vec<ChangedFile>,
}

#[derive(Debug)]
struct ChangedFile {
    path: String,
    /// The path as Git has it, which need not be UTF-8.
    bytes: Vec<u8>,
    /// Whether the index differs from HEAD, as it does for both ends of a rename or copy.
    staged: bool,
}

/// The managed files that one operation may commit.
#[derive(Debug, Default)]
pub(crate) struct OwnChanges {
    /// The projects that it looked at.
    pub projects: BTreeSet<String>,
    /// What it wrote or removed.
    pub written: BTreeSet<String>,
    /// What an interrupted sync wrote or removed, and nobody has touched since.
    pub inherited: BTreeSet<String>,
}

impl ChangedFile {
    fn new(path: &[u8], staged: bool) -> Self {
        Self { path: String::from_utf8_lossy(path).into_owned(), bytes: path.to_vec(), staged }
    }

    /// Whether it is a managed file of the root or of one of `projects`.
    fn is_managed(&self, projects: &BTreeSet<String>) -> bool {
        str::from_utf8(&self.bytes)
            .ok()
            .and_then(project_of)
            .is_some_and(|name| name.is_empty() || projects.contains(name))
    }
}

impl Changes {
    /// Reads the output of `git status --porcelain=v2 -z`. `None` if it has an unmerged file.
    pub fn parse(output: &[u8]) -> Option<Self> {
        let mut changes = Self::default();
        for line in output.split(|&byte| byte == 0) {
            match line {
                [b'#', b' ', header @ ..] => {
                    changes.head.extend(String::from_utf8_lossy(header).strip_prefix("branch.oid "));
                }
                [b'?', b' ', path @ ..] => changes.files.push(ChangedFile::new(path, false)),
                [b'1', b' ', fields @ ..] => {
                    let path = fields.splitn(8, |&byte| byte == b' ').last().unwrap_or_default();
                    changes.files.push(ChangedFile::new(path, !fields.starts_with(b".")));
                }
                [b'u', b' ', ..] => return None,
                _ => {}
            }
        }
        Some(changes)
    }

    /// The changed files that belong to the root or to one of `projects`.
    fn managed(&self, projects: &BTreeSet<String>) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.is_managed(projects))
    }

    pub fn managed_paths(&self, projects: &BTreeSet<String>) -> impl Iterator<Item = &str> {
        self.managed(projects).map(|file| &*file.path)
    }
}

impl Repository {
    /// # Errors
    /// If the mirror is not the top of a repository, or a merge or rebase is unfinished.
    pub fn open(mirror: &Mirror) -> Result<Self> {
        let root = mirror.root.path();
        // The mirror must be the top of its repository. One further up, such as a user's dot files, may well be public.
        if mirror.root.stat(".git")?.is_none() {
            let remedy = "run `git init` in it, or set requireGit to false";
            let message = format!("the mirror {} is not a Git repository; {remedy}", root.display());
            return Err(Error::new(ErrorKind::Git, message));
        }
        let found = git(root, &["rev-parse", "--show-cdup", "--absolute-git-dir"], &[])?;
        let found = String::from_utf8_lossy(&found);
        let Some(git_dir) = found.strip_prefix('\n').map(|path| Path::new(path.trim_end_matches('\n'))) else {
            return Err(Error::new(
                ErrorKind::Git,
                format_args!("{} has a .git that Git does not accept", root.display()),
            ));
        };
        for name in UNFINISHED {
            if pwarc_core::fs::exists(git_dir.join(name), mirror.root.control())? {
                return Err(unfinished(root));
            }
        }
        Ok(Self { mirror: mirror.clone() })
    }

    /// Runs `git init` in `root`.
    pub fn init(root: &Path) -> Result<()> {
        git(root, &["init", "--quiet"], &[]).map(drop)
    }

    /// What differs from HEAD. With `refresh`, Git may save what it learns in its index, to be quicker next time.
    pub fn changes(&self, refresh: bool) -> Result<Changes> {
        let status = ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"];
        let arguments = [if refresh { &[] } else { &["--no-optional-locks"][..] }, &status].concat();
        Changes::parse(&git(self.root(), &arguments, &[])?).ok_or_else(|| unfinished(self.root()))
    }

    /// Commits a run's `own` changes, provided that its projects had no others `before` it or during it.
    ///
    /// # Errors
    /// [`Refused`](ErrorKind::Refused), with the reason, if there is any doubt.
    pub fn commit_own(&self, before: &Changes, own: &OwnChanges, message: &str) -> Result<Option<String>> {
        let known = |file: &ChangedFile| own.inherited.contains(&file.path) || self.mirror.is_fixed_file(&file.path);
        if let Some(file) = before.managed(&own.projects).find(|file| !known(file)) {
            return Err(Error::refused(format_args!("{} had uncommitted changes before the sync", file.path)));
        }
        let now = self.changes(true)?;
        if now.head != before.head {
            return Err(Error::refused("HEAD moved during the sync"));
        }
        let ours = |file: &ChangedFile| (own.written.contains(&file.path) && !file.staged) || known(file);
        if let Some(file) = now.managed(&own.projects).find(|file| !ours(file)) {
            return Err(Error::refused(format_args!("something else changed {} during the sync", file.path)));
        }
        let seen: BTreeSet<_> = now.files.iter().map(|file| &file.path).collect();
        if let Some(path) = own.written.iter().find(|path| !seen.contains(path) && !own.inherited.contains(*path)) {
            return Err(Error::refused(format_args!("Git does not see the change to {path}; check its ignore rules")));
        }
        self.commit(&now, &own.projects, message)
    }

    /// Commits the managed files of `projects` that are among `changes`. What else the user has staged stays staged.
    pub fn commit(&self, changes: &Changes, projects: &BTreeSet<String>, message: &str) -> Result<Option<String>> {
        let paths: BTreeSet<_> = changes.managed_paths(projects).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        // Git matches each pathspec against each file, which is slow for thousands of both. So name only the top
        // folders, and exclude the few files in them that must not be committed.
        let top = |path: &str| path.split('/').next().unwrap_or_default().to_owned();
        let folders: BTreeSet<_> = paths.iter().map(|path| top(path)).collect();
        let others =
            changes.files.iter().filter(|file| folders.contains(&top(&file.path)) && !file.is_managed(projects));
        let locks = projects.iter().map(|project| LockName::Project.folder(project)).chain([format!("{STATE}/locks")]);
        let mut pathspecs: Vec<_> =
            folders.iter().flat_map(|folder| format!(":(literal){folder}\0").into_bytes()).collect();
        for path in others.map(|file| file.bytes.clone()).chain(locks.map(String::into_bytes)) {
            pathspecs.extend(b":(exclude,literal)".iter().chain(&path).chain(b"\0"));
        }

        let list: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
        git(self.root(), &["update-index", "--add", "--remove", "-z", "--stdin"], list.as_bytes())?;
        let commit = ["commit", "--quiet", "--only", "--pathspec-from-file=-", "--pathspec-file-nul", "-m", message];
        git(self.root(), &commit, &pathspecs)?;
        Ok(Some(String::from_utf8_lossy(&git(self.root(), &["rev-parse", "HEAD"], &[])?).trim().to_owned()))
    }

    fn root(&self) -> &Path {
        self.mirror.root.path()
    }
}

fn unfinished(root: &Path) -> Error {
    let remedy = "finish or abort it, and sync again. Where one clone deleted a session that another changed, keep \
                  the file with `git add`, and the sync will decide";
    Error::new(ErrorKind::Git, format_args!("a Git merge or rebase is unfinished in {}; {remedy}", root.display()))
}

/// Runs Git in `root` with `input`, and gives its output.
fn git(root: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let verb = arguments.iter().find(|argument| !argument.starts_with('-')).unwrap_or(&"");
    let failed = |problem: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Git, format_args!("`git {verb}` failed in {}: {problem}", root.display()))
    };
    let mut command = Command::new("git");
    for name in CLEARED_VARIABLES {
        command.env_remove(name);
    }
    command.current_dir(root).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().map_err(|error| failed(&format_args!("{error}; is Git installed?")).with_source(error))?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If Git stops reading, its exit status says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    });
    let output = output.map_err(|error| failed(&error).with_source(error))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    if output.status.code() == Some(USAGE_ERROR) {
        let complaint = said.split(" usage:").next().unwrap_or_default();
        return Err(failed(&format_args!("{complaint}; Git 2.25 or later is needed")));
    }
    Err(failed(&format_args!("{said} ({})", output.status)))
}
