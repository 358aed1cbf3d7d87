//! The arguments of `pwarc sync`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use session_sync::Options;

/// Mirror Pi's sessions to a folder, and merge what other machines put there
#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    pub(super) action: Option<Action>,
    /// Sync every project on this machine or in the mirror, not only the working directory's
    #[arg(long)]
    pub(super) all: bool,
    /// Sync only if the configuration asks for it at this moment, and say nothing unless something happened
    #[arg(long, value_name = "MOMENT")]
    pub(super) on: Option<Moment>,
    /// Delete the missing sessions on every machine; if none is missing, those that a sync brought back in the last day
    #[arg(long)]
    pub(super) confirm_deletions: bool,
    /// The entries missing from this session were removed on purpose
    #[arg(long, value_name = "FILE")]
    pub(super) confirm_cut: Option<PathBuf>,
    #[command(flatten)]
    pub(super) writing: Writing,
    /// Also read .pi/extensions/pi-session-sync/config.json in the project
    #[arg(long, global = true)]
    pub(super) trust_project: bool,
    /// Where Pi keeps its sessions [default: where Pi looks]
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
    /// Report the plan and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Replace this session even if it is open, because the caller will reload it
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
    /// Make the mirror if it is missing, and write the configuration
    Init {
        /// The mirror: a new folder, or a clone of one
        dir: PathBuf,
        /// Use a plain folder, such as one that a cloud service syncs
        #[arg(long)]
        no_git: bool,
        /// Change a configuration that names another mirror
        #[arg(long)]
        force: bool,
    },
    /// Show the settings, and this project's conflicts and recorded deletions
    Status,
    /// List this project's conflicts
    Conflicts,
    /// Settle a conflict
    #[command(group = ArgGroup::new("resolution").required(true))]
    Resolve {
        /// The conflict's id, or the start of it
        id: String,
        /// Take this machine's version
        #[arg(long, group = "resolution")]
        local: bool,
        /// Take the mirror's version
        #[arg(long, visible_alias = "external", group = "resolution")]
        mirror: bool,
        /// Merge the two
        #[arg(long, group = "resolution")]
        merge: bool,
        #[command(flatten)]
        writing: Writing,
    },
    /// List what this machine's backups can bring back, or bring it back
    Undelete {
        /// File names or session ids, or the start of each
        #[arg(value_name = "SESSION")]
        names: Vec<String>,
        /// Bring back all that is listed for this project
        #[arg(long, conflicts_with = "names")]
        all: bool,
        #[command(flatten)]
        writing: Writing,
    },
    /// Remove this machine's backups of which every line is kept elsewhere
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
    /// Commit the sessions in the mirror to Git, after a sync could not
    Checkpoint,
    /// Remove the owner file that a dead process left on this project's lock
    Unlock {
        /// Confirm that the owner has ended
        #[arg(long, required = true)]
        force: bool,
        /// The lock of `--all` instead
        #[arg(long, conflicts_with = "git")]
        global: bool,
        /// The lock around Git instead
        #[arg(long)]
        git: bool,
    },
}
