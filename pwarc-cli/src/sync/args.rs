//! The arguments of `pwarc sync`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use session_sync::Options;

const TERMS: &str = "\
The mirror is the folder through which your machines share sessions, normally a Git repository. Run `pwarc sync init` \
once on each machine. After that, `pwarc sync` alone syncs the project in the working directory. It commits, but never \
pulls or pushes. It keeps a safety copy of each file that it replaces or removes.";

/// Share the Pi agent's sessions between machines, and merge their changes
#[derive(Args)]
#[command(after_help = TERMS)]
pub struct Command {
    #[command(subcommand)]
    pub(super) action: Option<Action>,
    /// Sync every project on this machine or in the mirror, not only the working directory's
    #[arg(long)]
    pub(super) all: bool,
    /// For the Pi extension: sync only if the settings ask for it at this moment, and be silent if nothing changed
    #[arg(long, value_name = "MOMENT")]
    pub(super) on: Option<Moment>,
    /// Confirm that you deleted sessions on purpose, so that every machine deletes them. This also covers those that a
    /// sync brought back in the last day
    #[arg(long)]
    pub(super) confirm_deletions: bool,
    /// Confirm that you removed lines from this session on purpose, so that every machine removes them
    #[arg(long, value_name = "FILE")]
    pub(super) confirm_cut: Option<PathBuf>,
    #[command(flatten)]
    pub(super) writing: Writing,
    /// Also read the project's own settings, in .pi/extensions/pi-session-sync/config.json
    #[arg(long, global = true)]
    pub(super) trust_project: bool,
    /// The folder of Pi's sessions, if Pi is started with --session-dir [default: where Pi looks]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) sessions: Option<PathBuf>,
}

impl Command {
    /// Whether any option was given that only a sync without a subcommand takes.
    pub(super) fn has_plain_sync_options(&self) -> bool {
        self.all
            || self.on.is_some()
            || self.confirm_deletions
            || self.confirm_cut.is_some()
            || self.writing.dry_run
            || self.writing.replace_open.is_some()
    }
}

/// The options of the commands that can replace a session.
#[derive(Args)]
pub(super) struct Writing {
    /// Say what would change, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// For the Pi extension: replace this session even if it is open, because Pi will reload it
    #[arg(long, value_name = "FILE")]
    replace_open: Option<PathBuf>,
}

impl Writing {
    pub fn options(&self) -> Options {
        Options::new().dry_run(self.dry_run).replace_open(self.replace_open.clone())
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Moment {
    Startup,
    Shutdown,
}

#[derive(Subcommand)]
pub(super) enum Action {
    /// Choose the mirror for this machine, and make it if it is missing
    Init {
        /// The mirror: a new folder, or a clone of one
        dir: PathBuf,
        /// Use a plain folder, such as one that a cloud service syncs
        #[arg(long)]
        no_git: bool,
        /// Switch to this mirror, although another one is set up
        #[arg(long)]
        force: bool,
    },
    /// Show the settings, and this project's conflicts and recorded deletions
    Status,
    /// List this project's conflicts: sessions that could not be merged
    Conflicts,
    /// Settle a conflict by choosing a version
    #[command(group = ArgGroup::new("resolution").required(true))]
    Resolve {
        /// The conflict's id as `conflicts` shows it, or a unique prefix of that
        id: String,
        /// Take this machine's version
        #[arg(long, group = "resolution")]
        local: bool,
        /// Take the mirror's version
        #[arg(long, alias = "external", group = "resolution")]
        mirror: bool,
        /// Merge the two, as far as the setting sameIdConflict allows
        #[arg(long, group = "resolution")]
        merge: bool,
        #[command(flatten)]
        writing: Writing,
    },
    /// Bring back deleted sessions, or list those that this machine can bring back
    Undelete {
        /// File names or session ids, or unique prefixes of them [default: only list them]
        #[arg(value_name = "SESSION")]
        names: Vec<String>,
        /// Bring back all that is listed for this project
        #[arg(long, conflicts_with = "names")]
        all: bool,
        #[command(flatten)]
        writing: Writing,
    },
    /// Free space by removing this machine's safety copies whose lines all exist elsewhere
    Prune {
        /// Also remove those that may be the only copy of something, such as a deleted session
        #[arg(long)]
        everything: bool,
        /// Those of every project, not only the working directory's
        #[arg(long)]
        all: bool,
        /// Say what would be removed, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Make the Git commit that a sync had to skip
    Checkpoint,
    /// Clear this project's lock, after the process that held it has died
    Unlock {
        /// Confirm that the process has ended
        #[arg(long, required = true)]
        force: bool,
        /// Clear the lock of `sync --all` instead
        #[arg(long, conflicts_with = "git")]
        global: bool,
        /// Clear the lock on Git commits instead
        #[arg(long)]
        git: bool,
    },
}
