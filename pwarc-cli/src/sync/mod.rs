//! `pwarc sync`.

mod reply;
mod text;

use std::io;
use std::path::PathBuf;

use agent_session::places::SessionsRoot;
use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use session_sync::{Config, Environment, ErrorKind, LockName, Options, Prune, Resolution, SetUp, Syncer};

use self::reply::Reply;
use crate::context::{Context, Exit};
use crate::environment::environment;

/// Mirror Pi's sessions to a folder, and merge what other machines put there
#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    /// Sync every project on this machine or in the mirror, not only the working directory's
    #[arg(long)]
    all: bool,
    /// Sync only if the configuration asks for it at this moment, and say nothing unless something happened
    #[arg(long, value_name = "MOMENT")]
    on: Option<Moment>,
    /// A project folder that has lost all its sessions was emptied on purpose
    #[arg(long)]
    confirm_deletions: bool,
    /// The entries missing from this session were removed on purpose
    #[arg(long, value_name = "FILE")]
    confirm_cut: Option<PathBuf>,
    #[command(flatten)]
    writing: Writing,
    /// Also read .pi/extensions/pi-session-sync/config.json in the project
    #[arg(long, global = true)]
    trust_project: bool,
    /// Where Pi keeps its sessions [default: where Pi looks]
    #[arg(long, global = true, value_name = "DIR")]
    sessions: Option<PathBuf>,
}

/// The options of the commands that can replace a session.
#[derive(Args)]
struct Writing {
    /// Report the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace this session even if it is open, because the caller will reload it
    #[arg(long, value_name = "FILE")]
    replace_open: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Moment {
    Startup,
    Shutdown,
}

#[derive(Subcommand)]
enum Action {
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
    /// Show the settings, and this project's conflicts and tombstones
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
        #[arg(long, group = "resolution")]
        external: bool,
        /// Merge the two
        #[arg(long, group = "resolution")]
        merge: bool,
        #[command(flatten)]
        writing: Writing,
    },
    /// List what this machine's backups can bring back, or bring it back
    Undelete {
        /// A file name or session id, or the start of one
        session: Option<String>,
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
    /// Commit the mirror's managed files as they are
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

impl Writing {
    fn options(&self) -> Options {
        Options::new().dry_run(self.dry_run).replace_open(self.replace_open.clone())
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self.reply(context) {
            Err(error) if context.json && context.control.check().is_ok() => Reply::failure(&error).print(context),
            reply => reply?.print(context),
        }
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let environment = environment()?;
        let Some(action) = &self.action else { return self.sync(&environment, context) };
        let Self { all, on, confirm_deletions, confirm_cut, writing, .. } = self;
        let plain = *all || on.is_some() || *confirm_deletions || confirm_cut.is_some();
        anyhow::ensure!(
            !plain && !writing.dry_run && writing.replace_open.is_none(),
            "an option before the subcommand is for a plain sync; put the subcommand's own options after it"
        );
        let syncer =
            || self.syncer(Config::load(&environment, self.trust_project, &context.control)?, &environment, context);
        Ok(match action {
            Action::Init { dir, no_git, force } => {
                let config = SetUp::new(dir).git(!no_git).replace(*force).run(&environment, &context.control)?;
                text::set_up(&Config::path(&environment), &config)
            }
            Action::Status => {
                let syncer = syncer()?;
                text::status(syncer.config(), &syncer.status())
            }
            Action::Conflicts => text::conflicts(&syncer()?.conflicts()?),
            Action::Resolve { id, local, external, writing, .. } => {
                let resolution = match (local, external) {
                    (true, _) => Resolution::Local,
                    (_, true) => Resolution::External,
                    _ => Resolution::Merge,
                };
                text::report(&syncer()?.resolve(id, resolution, &writing.options())?, writing.dry_run, "Resolved")
            }
            Action::Undelete { session: None, .. } => text::deleted(&syncer()?.deleted()?),
            Action::Undelete { session: Some(session), writing } => {
                text::report(&syncer()?.undelete(session, &writing.options())?, writing.dry_run, "Undeleted")
            }
            Action::Prune { everything, all, dry_run } => {
                let which = if *everything { Prune::Everything } else { Prune::Spare };
                text::pruned(syncer()?.prune(which, &Options::new().all(*all).dry_run(*dry_run))?, *dry_run)
            }
            Action::Checkpoint => text::checkpoint(syncer()?.checkpoint()?),
            Action::Unlock { global, git, .. } => text::unlocked(syncer()?.unlock(match (global, git) {
                (true, _) => LockName::Global,
                (_, true) => LockName::Git,
                _ => LockName::Project,
            })?),
        })
    }

    fn sync(&self, environment: &Environment, context: &Context) -> Result<Reply> {
        let config = match (Config::load(environment, self.trust_project, &context.control), self.on) {
            (Err(error), Some(_)) if error.kind() == ErrorKind::NotSetUp => return Ok(Reply::default()),
            (Ok(config), Some(Moment::Startup)) if !config.sync_on_startup => return Ok(Reply::default()),
            (Ok(config), Some(Moment::Shutdown)) if !config.sync_on_shutdown => return Ok(Reply::default()),
            (config, _) => config?,
        };
        let options = self.writing.options().all(self.all).confirm_deletions(self.confirm_deletions);
        let report = self.syncer(config, environment, context)?.sync(&options.confirm_cut(self.confirm_cut.clone()))?;
        let reply = text::report(&report, self.writing.dry_run, "Synced");
        Ok(if self.on.is_some() && report.changes.is_empty() { reply.only_if_it_matters() } else { reply })
    }

    fn syncer(&self, config: Config, environment: &Environment, context: &Context) -> Result<Syncer> {
        let sessions = match &self.sessions {
            Some(folder) => SessionsRoot::detect(environment.resolve(folder), &context.control)?,
            None => environment.pi_sessions(&context.control)?,
        };
        let archives = pwarc_store::ArchivedFiles::new(&context.control);
        Ok(Syncer::new(environment, config, sessions, &context.control)?.with_archives(move |path, recorded| {
            let name = path.file_name().unwrap_or_default();
            archives.read(&recorded.store, name, recorded.sha256).map_err(io::Error::other)
        }))
    }
}
