//! Making a backup: storing what is new, and then the index that says so.
//!
//! `plan` finds the files to store, `upload` puts their new bytes into packs, and `publish` writes the index.

mod plan;
mod publish;
mod upload;

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant, SystemTime};

use pwarc_core::time::to_millis;
use pwarc_core::{Control, Digest};
use pwarc_store::transfer::{LocalFile, LocalSession};

use self::plan::Task;
use self::upload::Uploaded;
use crate::error::{Error, Result};
use crate::index::{About, FileRecord, SessionKey};
use crate::layout::Forgotten;
use crate::memory::{self, LocalNote};
use crate::state::{State, StateFolder};
use crate::vault::Vault;

/// A long backup saves its state this often, so that a rerun after a kill need not store everything again.
const SAVE_INTERVAL: Duration = Duration::from_secs(30);

/// The answer to [`Vault::back_up`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct BackupReport {
    /// How many sessions this machine has, without those that are left out or forgotten.
    pub sessions: usize,
    /// How many of them were new or had changed.
    pub changed: usize,
    /// How many bytes of files were stored, before compression.
    pub read_bytes: u64,
    /// How many bytes were written to the place, with the index and the parity.
    pub written_bytes: u64,
    /// How many sessions of this machine were not stored because they are forgotten.
    pub forgotten: usize,
    /// The sessions that were forgotten while this backup ran. Forgetting has to be run again to remove what it stored.
    pub forgotten_meanwhile: Vec<String>,
    /// What could not be read, and so is not in the backup as it is now.
    pub problems: Vec<Error>,
}

/// A session or a memory folder of this machine.
pub(crate) struct Item {
    pub about: About,
    /// When it began. Sessions of one project and time are stored side by side, since they have much in common.
    pub started: Option<i64>,
    pub files: Vec<ItemFile>,
}

pub(crate) struct ItemFile {
    /// Its record, still without slot and pieces.
    pub record: FileRecord,
    pub size: u64,
    pub fingerprint: Digest,
    pub source: Source,
}

pub(crate) enum Source {
    Store(Box<LocalFile>),
    Note(LocalNote),
}

impl From<LocalSession> for Item {
    fn from(local: LocalSession) -> Self {
        let session = local.session;
        let about = About {
            needs: session.needs().into_iter().map(str::to_owned).collect(),
            home: local.files.iter().find_map(|file| file.label.home.clone()),
            id: session.id,
            agent: session.agent.map_or("", |agent| agent.name()).to_owned(),
            memory: false,
            title: session.title,
            project: session.cwd,
            activity: session.last_activity,
            archived: session.archived.is_some(),
            hidden: session.hidden,
        };
        let file = |mut file: LocalFile| ItemFile {
            record: FileRecord::new(std::mem::take(&mut file.label), file.modified(), file.archived_digest().is_some()),
            size: file.size(),
            fingerprint: file.fingerprint(),
            source: Source::Store(Box::new(file)),
        };
        Self { about, started: local.started, files: local.files.into_iter().map(file).collect() }
    }
}

impl Vault<'_> {
    /// Stores what is new on this machine. It needs no secret key and takes no lock at the place. After an error or a
    /// kill, run it again.
    ///
    /// # Errors
    /// [`NotSetUp`](crate::ErrorKind::NotSetUp) if the place holds no backup, as when its disk is not mounted, and
    /// those of writing. A file that cannot be read is only a problem in the report.
    pub fn back_up(&self, control: &Control) -> Result<BackupReport> {
        let folder = StateFolder::lock(self.store.environment(), control)?;
        let mut state = folder.read(&self.settings)?;
        let overview = self.overview()?;
        let standing = self.standing(&mut state, &overview)?;
        let known = state.sessions.len();
        state.sessions.retain(|(id, _), _| !overview.forgotten.contains(id));
        if state.sessions.len() < known {
            folder.write(&state)?;
        }

        let mut report = BackupReport::default();
        let now = to_millis(SystemTime::now());
        let stored = self.store_items(&mut state, &folder, &overview.forgotten, now, &mut report, control);
        if stored.is_err() {
            // What has been stored so far is worth keeping, but the first error is the one to tell.
            let _ = folder.write(&state);
        }
        stored?;

        let number = state.next_number();
        report.changed =
            state.sessions.values().filter(|session| session.revision >= number && !session.about.memory).count();
        if let Some(written) = self.publish(&mut state, standing, &folder, control)? {
            report.written_bytes += written;
            // A forget that began before this look may have missed what was just written. A later one cannot.
            let forgotten = self.overview()?.forgotten;
            report.forgotten_meanwhile =
                state.sessions.into_keys().map(|(id, _)| id).filter(|id| forgotten.contains(id)).collect();
        }
        if report.problems.is_empty() {
            folder.set_last_backup(Some(now))?;
        }
        Ok(report)
    }

    /// The sessions and memory folders that are to be in the backup.
    fn items(
        &self,
        state: &State,
        forgotten: &Forgotten,
        report: &mut BackupReport,
        control: &Control,
    ) -> Result<BTreeMap<SessionKey, Item>> {
        let inventory = self.store.inventory(|_| true, &self.settings.excluded, control)?;
        report.problems.extend(inventory.problems.into_iter().map(|problem| problem.error.into()));
        let mut items: Vec<_> = inventory.sessions.into_iter().map(Item::from).collect();
        let memory = memory::local_folders(self, &items, state, &mut report.problems, control)?;
        report.forgotten = items.extract_if(.., |item| forgotten.contains(&item.about.id)).count();
        report.sessions = items.len();
        items.extend(memory.into_iter().filter(|item| !forgotten.contains(&item.about.id)));
        Ok(items.into_iter().map(|item| (item.about.key(), item)).collect())
    }

    /// Brings every local file into a pack and into `state`.
    fn store_items(
        &self,
        state: &mut State,
        folder: &StateFolder,
        forgotten: &Forgotten,
        now: i64,
        report: &mut BackupReport,
        control: &Control,
    ) -> Result<()> {
        let mut items = self.items(state, forgotten, report, control)?;
        if self.store_files(&items, state, folder, now, report, control)? {
            // A file has gone since it was listed. It may have been archived or restored, so look once more.
            report.problems.clear();
            drop(items);
            items = self.items(state, forgotten, report, control)?;
            self.store_files(&items, state, folder, now, report, control)?;
        }
        let number = state.next_number();
        for (key, item) in &items {
            if let Some(session) = state.sessions.get_mut(key) {
                session.describe(item, number, now);
            }
        }
        Ok(())
    }

    /// Stores the files of `items`, and says whether one of them had gone.
    fn store_files(
        &self,
        items: &BTreeMap<SessionKey, Item>,
        state: &mut State,
        folder: &StateFolder,
        now: i64,
        report: &mut BackupReport,
        control: &Control,
    ) -> Result<bool> {
        let number = state.next_number();
        let mut tried = HashSet::new();
        let mut has_missed_a_file = false;
        let mut last_saved = Instant::now();
        // Copies of one file take turns, so that each can use the pieces of the one before it.
        loop {
            let tasks: Vec<Task<'_>> = plan::tasks(items, state, &mut tried);
            if tasks.is_empty() {
                return Ok(has_missed_a_file);
            }
            self.upload(tasks, control, |uploaded: Uploaded<'_>| {
                report.read_bytes += uploaded.read_bytes;
                report.written_bytes += uploaded.written_bytes;
                for (task, outcome) in uploaded.files {
                    match outcome {
                        Ok(stored) => state.add_file(&task, stored, number, now),
                        Err(error) if error.is_missing() => has_missed_a_file = true,
                        Err(error) => report.problems.push(error),
                    }
                }
                if last_saved.elapsed() > SAVE_INTERVAL {
                    folder.write(state)?;
                    last_saved = Instant::now();
                }
                Ok(())
            })?;
        }
    }
}
