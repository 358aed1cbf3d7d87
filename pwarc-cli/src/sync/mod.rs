//! `pwarc sync`.

mod args;
mod hints;
mod reply;
mod text;

use std::io;
use std::sync::Arc;

use anyhow::Result;
use pwarc_store::ArchivedFiles;
use session_sync::{Config, Environment, ErrorKind, LockName, Options, Prune, Resolution, SessionsRoot, SetUp, Syncer};

pub use self::args::Command;
use self::args::{Action, Moment};
use self::reply::Reply;
use crate::context::{Context, Exit};
use crate::environment::environment;

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let reply = match self.reply(context) {
            Ok(reply) => reply,
            Err(error) if context.control.check().is_err() => return Err(error),
            Err(error) => Reply::failure(&error),
        };
        reply.print(context)
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let environment = environment()?;
        let Some(action) = &self.action else { return self.sync(&environment, context) };
        anyhow::ensure!(
            !self.has_plain_sync_options(),
            "an option before the subcommand is for a plain sync; put the subcommand's own options after it"
        );
        let open = || {
            let config = Config::load(&environment, self.trust_project, &context.control)?;
            self.syncer(config, &environment, context)
        };
        Ok(match action {
            Action::Init { dir, no_git, force } => {
                let config = SetUp::new(dir).git(!no_git).replace(*force).run(&environment, &context.control)?;
                text::set_up(&Config::path(&environment), &config)
            }
            Action::Status => {
                let syncer = open()?;
                text::status(syncer.config(), &syncer.status())
            }
            Action::Conflicts => text::conflicts(&open()?.conflicts()?),
            Action::Resolve { id, local, mirror, writing, .. } => {
                let resolution = match (local, mirror) {
                    (true, _) => Resolution::Local,
                    (_, true) => Resolution::Mirror,
                    _ => Resolution::Merge,
                };
                text::report(&open()?.resolve(id, resolution, &writing.options())?, writing.dry_run, "Resolved")
            }
            Action::Undelete { names, all: false, .. } if names.is_empty() => text::deleted(&open()?.deleted()?),
            Action::Undelete { names, all, writing } => {
                let syncer = open()?;
                let names = if *all { &syncer.deleted()? } else { names };
                text::report(&syncer.undelete_many(names, &writing.options())?, writing.dry_run, "Undeleted")
            }
            Action::Prune { everything, all, dry_run } => {
                let which = if *everything { Prune::Everything } else { Prune::Spare };
                text::pruned(open()?.prune(which, &Options::new().all(*all).dry_run(*dry_run))?, *dry_run)
            }
            Action::Checkpoint => text::checkpoint(open()?.checkpoint()?),
            Action::Unlock { global, git, .. } => {
                let lock = match (global, git) {
                    (true, _) => LockName::Global,
                    (_, true) => LockName::Git,
                    _ => LockName::Project,
                };
                text::unlocked(open()?.unlock(lock)?)
            }
        })
    }

    /// A sync without a subcommand. One that Pi's start or end triggers is silent if it is not wanted.
    fn sync(&self, environment: &Environment, context: &Context) -> Result<Reply> {
        let triggered = self.on.is_some();
        let config = match Config::load(environment, self.trust_project, &context.control) {
            Err(error) if triggered && error.kind() == ErrorKind::NotSetUp => return Ok(Reply::default()),
            config => config?,
        };
        let wanted = match self.on {
            Some(Moment::Startup) => config.sync_on_startup,
            Some(Moment::Shutdown) => config.sync_on_shutdown,
            None => true,
        };
        if !wanted {
            return Ok(Reply::default());
        }
        let options = self.writing.options().all(self.all);
        let options = options.confirm_deletions(self.confirm_deletions).confirm_cut(self.confirm_cut.clone());
        let report = match self.syncer(config, environment, context)?.sync(&options) {
            Err(error) if triggered && error.kind() == ErrorKind::Excluded => return Ok(Reply::default()),
            report => report?,
        };
        let reply = text::report(&report, self.writing.dry_run, "Synced");
        Ok(if triggered && report.changes.is_empty() { reply.silent_unless_it_warns() } else { reply })
    }

    fn syncer(&self, config: Config, environment: &Environment, context: &Context) -> Result<Syncer> {
        let sessions = match &self.sessions {
            Some(folder) => SessionsRoot::detect(environment.resolve(folder), &context.control)?,
            None => environment.pi_sessions(&context.control)?,
        };
        let files = Arc::new(ArchivedFiles::new(&context.control));
        let reader = files.clone();
        let default_store = environment.pi_agent_dir().join("pwarc");
        Ok(Syncer::new(environment, config, sessions, &context.control)?
            .with_store(default_store, move |root, name| files.holds(root, name).map_err(io::Error::other))
            .with_archives(move |path, recorded| {
                let name = path.file_name().unwrap_or_default();
                reader.read(&recorded.store, name, recorded.sha256).map_err(io::Error::other)
            }))
    }
}
