//! Restores onto an existing store.
//!
//! The files change in the same order as in a push: the pack, the journal, then the refs. No file ever names what an
//! earlier one lacks, so the store is sound wherever the restore is killed.

use std::io;
use std::sync::Arc;

use pwarc_core::fs::{Dir, Existing};
use pwarc_core::{Control, ReadAt, Span, copy_hashing};

use super::mode::Mode;
use super::stage::{Appender, LockedFile, Stage, write_file};
use crate::chain::{Base, Chain, Joined, Spool};
use crate::error::{Error, ErrorKind, REWRITTEN_ADVICE, Result, refuse};
use crate::finding::Finding;
use crate::header::{JOURNAL, PACK, Role};
use crate::journal::Coverage;
use crate::lineage;
use crate::store::{State, open_if_file};
use crate::view::View;

/// At least this many new pack bytes are appended to the pack as they arrive. Fewer are staged first and then copied.
const IN_PLACE_FROM: u64 = 1 << 20;

/// The store that is restored onto, while we hold its lock.
struct Target<'a> {
    repo: &'a Dir,
    /// The store's folder, as for [`Role::path`].
    store: &'a str,
    dir: Dir,
    pack: Arc<LockedFile>,
    /// The length of the pack as it was found.
    len: u64,
    /// Where the last journalled push ends.
    high_water: Option<u64>,
    /// How much of the pack stays. The rest belongs to no push, and the server would drop it too.
    keep: u64,
    /// The length of the journal's complete records as they were found, if there was a journal.
    journal_len: Option<u64>,
}

/// What a verified chain changes in a store.
struct Plan {
    changes_pack: bool,
    /// The other files that change.
    replaced: Vec<Role>,
    findings: Vec<Finding>,
}

/// How far a restore has come, which decides what a failure has to take back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Untouched,
    PackGrown,
    JournalReplaced,
    Complete,
}

/// Applies `chain` to the store in the folder `store` of `repo`. Returns whether the store changed, and the findings.
pub(super) fn run(chain: Chain<'_>, repo: &Dir, store: &str, mode: Mode) -> Result<(bool, Vec<Finding>)> {
    let is_full = chain.start() == 0;
    let applied = Target::open(&chain, repo, store).and_then(|(target, state)| target.apply(chain, state, mode));
    applied.map_err(|error| match error.kind() {
        // The advice to take a full archive would make no sense to someone who has just given one.
        ErrorKind::Watermark | ErrorKind::Rewritten(_) if is_full => {
            Error::not_empty(repo.path(), error.to_string().trim_end_matches(REWRITTEN_ADVICE))
        }
        _ => error,
    })
}

impl<'a> Target<'a> {
    /// Locks the store, and checks that its pack ends within the chain. Also returns its other files, opened.
    fn open(chain: &Chain<'_>, repo: &'a Dir, store: &'a str) -> Result<(Self, State)> {
        let first = chain.first();
        let name = repo.path().display().to_string();
        lineage::same_store(&name, store, &first.name, chain.store())?;
        let dir = if store.is_empty() { repo.clone() } else { repo.open_dir(store)? };
        let pack = LockedFile::lock(dir.open_file_mut(PACK)?)?;
        let state = State::of_store(repo.path(), store, repo.control())?;
        let len = pack.size()?;
        let high_water = Coverage::of(&state.journal, repo.control())?.high_water();
        let from = chain.start();
        let to = chain.end();
        // A full archive overwrites nothing, so a store that has pushes must already hold all of that archive's pack.
        let needed = if from == 0 { first.table.header.to_generation } else { from };
        let keep = high_water.map_or(len, |end| end.max(needed).min(len));
        if keep < from || keep > to {
            let advice = if keep < from { "an earlier archive is missing" } else { "the store is newer" };
            let archive = &first.name;
            refuse!(
                Watermark,
                "{archive} starts at watermark {from} and the archives end at {to}, but the pack of {name} has {keep} \
                 bytes: {advice}"
            );
        }
        if keep < needed && (high_water.is_some() || state.refs.rows > 0) {
            return Err(Error::not_empty(repo.path(), "it holds a repository"));
        }
        let journal_len = state.trimmed(Role::Journal).map(View::len);
        Ok((Self { repo, store, dir, pack, len, high_water, keep, journal_len }, state))
    }

    fn control(&self) -> &Control {
        self.repo.control()
    }

    fn apply(&self, chain: Chain<'_>, state: State, mode: Mode) -> Result<(bool, Vec<Finding>)> {
        let mut plan = match mode {
            Mode::DryRun => self.plan(chain, &state, None)?.0,
            Mode::Restore => self.write_or_roll_back(chain, state)?,
        };
        if plan.changes_pack && self.len > self.keep {
            plan.findings.push(Finding::UnjournalledTail { dropped: self.len - self.keep });
        }
        Ok((plan.changes_pack || !plan.replaced.is_empty(), plan.findings))
    }

    /// Reads the chain on top of the store and makes every check. Also returns the repository as it is to become.
    fn plan(&self, chain: Chain<'_>, state: &State, spool: Option<&mut dyn Spool>) -> Result<(Plan, Joined)> {
        let pack = View::new(self.pack.clone(), Span::first(self.keep));
        let joined = chain.read(Base { name: &state.name, pack, state: Some(state) }, spool, self.control())?;
        let mut replaced = Vec::new();
        for role in Role::REPLACED {
            if let Some(new) = joined.state.trimmed(role)
                && !state.files.get(role).map_or(Ok(false), |old| old.equals(new, self.control()))?
            {
                replaced.push(role);
            }
        }
        // The original program also archives bytes that belong to no push. If an earlier restore of this chain brought
        // the pack's tail, nothing changes.
        let tail = View::new(self.pack.clone(), Span::new(self.keep, self.len - self.keep)?);
        let changes_pack = !joined.pack.slice(self.keep, u64::MAX).equals(&tail, self.control())?;
        Ok((Plan { changes_pack, replaced, findings: joined.findings.clone() }, joined))
    }

    fn write_or_roll_back(&self, chain: Chain<'_>, state: State) -> Result<Plan> {
        let mut step = Step::Untouched;
        self.write(chain, state, &mut step).inspect_err(|error| {
            // The disk may be full of what a killed run appended to the pack. Those bytes belong to no push, so free
            // them.
            if step == Step::Untouched && error.io_kind() == Some(io::ErrorKind::StorageFull) {
                step = Step::PackGrown;
            }
            // If the rollback fails too, the store is as after a kill, and a rerun finishes the job.
            let _ = self.roll_back(step);
        })
    }

    /// Does the restore, and records in `step` how far it has come.
    fn write(&self, chain: Chain<'_>, state: State, step: &mut Step) -> Result<Plan> {
        let temporary = self.dir.temp_dir()?;
        // A sweep spares a new, empty folder. This file lets a rerun remove the folder straight after a kill.
        temporary.dir().create_file("restoring")?;
        // Unverified bytes may be appended only if the journal marks where the pack ends, so that the server would drop
        // them.
        let in_place = self.high_water == Some(self.len) && chain.end() - self.keep >= IN_PLACE_FROM;
        let appender = in_place.then(|| Appender::new(self.pack.clone(), self.keep)).transpose()?;
        if in_place {
            *step = Step::PackGrown;
        }
        let (plan, joined) = self.plan(chain, &state, Some(&mut Stage::new(temporary.dir(), appender)))?;
        for &role in &plan.replaced {
            if let Some(bytes) = joined.state.trimmed(role) {
                self.stage_file(temporary.dir(), role, bytes)?;
            }
        }

        *step = Step::PackGrown;
        if plan.changes_pack && !in_place {
            self.append_to_pack(&joined.pack.slice(self.keep, u64::MAX))?;
        }
        // Sync even if nothing has changed, because a killed run may have left its work unsynced.
        self.pack.get().file().sync()?;
        self.control().check()?;

        // The old logs must be closed first: Windows refuses to replace an open file on FAT, exFAT and network shares.
        drop(state);
        drop(joined);
        self.replace_files(temporary.dir(), &plan.replaced, step)?;
        Ok(plan)
    }

    /// Writes the next version of the file `role` into `staging`, with the owner and permissions of the current one.
    fn stage_file(&self, staging: &Dir, role: Role, bytes: &View) -> Result<()> {
        let model = match open_if_file(&self.repo.path().join(role.path(self.store)), self.control())? {
            Some(current) => current,
            None => self.dir.open_file(PACK)?,
        };
        write_file(staging, role.file_name(), bytes, Some(&model))
    }

    fn append_to_pack(&self, bytes: &View) -> Result<()> {
        if self.len > self.keep {
            self.pack.get().file().set_len(self.keep)?;
        }
        let mut appender = Appender::new(self.pack.clone(), self.keep)?;
        let control = self.control().without_progress();
        copy_hashing(&mut bytes.reader(), bytes.len(), &mut [], &mut |bytes| appender.write(bytes), &control).map(drop)
    }

    /// Moves the `replaced` files from `staging` into the store. Each is durable before the next one moves.
    fn replace_files(&self, staging: &Dir, replaced: &[Role], step: &mut Step) -> Result<()> {
        for role in Role::REPLACED {
            let folder = if role == Role::ObjectFormat { self.repo } else { &self.dir };
            if replaced.contains(&role) {
                staging.rename(role.file_name(), folder, role.file_name(), Existing::Replace)?;
                *step = match role {
                    Role::Journal => Step::JournalReplaced,
                    Role::Refs => Step::Complete,
                    Role::ObjectFormat | Role::Pack => *step,
                };
            }
            folder.sync()?;
        }
        Ok(())
    }

    /// Takes back what was done up to `step`. The old pack and journal are the start of the new ones, so truncating
    /// restores them, even on a full disk.
    fn roll_back(&self, step: Step) -> Result<()> {
        if step == Step::JournalReplaced {
            if let Some(len) = self.journal_len {
                let journal = self.dir.open_file_mut(JOURNAL)?;
                journal.set_len(len)?;
                journal.sync()?;
            } else {
                self.dir.remove_file(JOURNAL)?;
                self.dir.sync()?;
            }
        }
        if matches!(step, Step::PackGrown | Step::JournalReplaced) {
            let pack = self.pack.get();
            pack.file().set_len(self.keep)?;
            pack.file().sync()?;
        }
        Ok(())
    }
}
