//! Restores onto an existing store, in the order of a push: pack, journal, refs. Each step leaves a sound store.

use std::io;
use std::sync::Arc;

use pwarc_core::fs::{Dir, Existing};
use pwarc_core::{Control, ReadAt, Span, copy_hashing};

use super::Mode;
use super::create::not_empty;
use super::stage::{Appender, Shared, Stage, write_file};
use crate::chain::{Base, Chain, Joined, Spool};
use crate::error::refuse;
use crate::header::Role;
use crate::journal::Coverage;
use crate::store::{State, open_if_file};
use crate::view::View;
use crate::{ErrorKind, Finding, JOURNAL, PACK, Result, lineage};

/// From this size on, new pack bytes are worth writing once, in their place, instead of being staged and copied.
const IN_PLACE_FROM: u64 = 1 << 20;

/// A locked store.
struct Target<'a> {
    repo: &'a Dir,
    store: &'a str,
    dir: Dir,
    pack: Arc<Shared>,
    state: State,
    /// The length of the pack as it was found.
    len: u64,
    high_water: Option<u64>,
    /// How much of the pack stays. The rest belongs to no push, and the server would drop it too.
    keep: u64,
}

/// What a verified chain changes in a store.
struct Plan {
    joined: Joined,
    /// Whether the pack is not yet as the chain has it.
    changes_pack: bool,
    /// The other files that are not.
    replaced: Vec<Role>,
}

/// How far a restore has come, and so what a failure has to take back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Untouched,
    PackGrown,
    JournalReplaced,
    Landed,
}

/// Returns whether the store changed, and the findings.
pub(super) fn run(chain: Chain<'_>, repo: &Dir, store: &str, mode: Mode) -> Result<(bool, Vec<Finding>)> {
    let is_full = chain.from() == 0;
    Target::open(&chain, repo, store).and_then(|target| target.apply(chain, mode)).map_err(|error| match error.kind() {
        ErrorKind::Watermark | ErrorKind::Rewritten(_) if is_full => {
            not_empty(repo.path(), error.to_string().trim_end_matches(lineage::ADVICE))
        }
        _ => error,
    })
}

impl<'a> Target<'a> {
    fn open(chain: &Chain<'_>, repo: &'a Dir, store: &'a str) -> Result<Self> {
        let (first, name) = (chain.first(), repo.path().display().to_string());
        lineage::same_store((&name, store), (&first.name, chain.store()))?;
        let dir = if store.is_empty() { repo.clone() } else { repo.open_dir(store)? };
        let pack = Shared::lock(dir.open_file_mut(PACK)?)?;
        let (state, len) = (State::of_store(repo.path(), store, repo.control())?, pack.size()?);
        let high_water = Coverage::of(&state.journal, repo.control())?.high_water();
        let (from, to) = (chain.from(), chain.to);
        // A store with pushes must already hold this much, journalled or not: a full archive overwrites nothing.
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
            return Err(not_empty(repo.path(), "it holds a repository"));
        }
        Ok(Self { repo, store, dir, pack, state, len, high_water, keep })
    }

    fn control(&self) -> &Control {
        self.repo.control()
    }

    fn apply(&self, chain: Chain<'_>, mode: Mode) -> Result<(bool, Vec<Finding>)> {
        let Plan { joined, changes_pack, replaced } = if mode == Mode::Check {
            self.read(chain, None)?
        } else {
            let mut step = Step::Untouched;
            self.write(chain, &mut step).inspect_err(|error| {
                // What a killed run appended may be what fills the disk. It belongs to no push.
                if step == Step::Untouched && error.kind() == ErrorKind::Io(io::ErrorKind::StorageFull) {
                    step = Step::PackGrown;
                }
                // If this fails too, the store is as after a kill, which a rerun mends.
                let _ = self.roll_back(step);
            })?
        };
        let tail =
            (changes_pack && self.len > self.keep).then(|| Finding::UnjournalledTail { dropped: self.len - self.keep });
        Ok((changes_pack || !replaced.is_empty(), joined.findings.into_iter().chain(tail).collect()))
    }

    /// Makes every check.
    fn read(&self, chain: Chain<'_>, spool: Option<&mut dyn Spool>) -> Result<Plan> {
        let pack = View::new(self.pack.clone(), Span::first(self.keep));
        let base = Base { name: &self.state.name, pack, state: Some(&self.state) };
        let (joined, mut replaced) = (chain.read(base, spool, self.control())?, Vec::new());
        for role in Role::REPLACED {
            if let Some(new) = joined.state.trimmed(role)
                && !self.state.files.get(role).map_or(Ok(false), |old| old.equals(new, self.control()))?
            {
                replaced.push(role);
            }
        }
        // The original archives unjournalled bytes too, so the tail may be what an earlier restore brought.
        let tail = View::new(self.pack.clone(), Span::new(self.keep, self.len - self.keep)?);
        let changes_pack = !joined.pack.slice(self.keep, u64::MAX).equals(&tail, self.control())?;
        Ok(Plan { joined, changes_pack, replaced })
    }

    fn write(&self, chain: Chain<'_>, step: &mut Step) -> Result<Plan> {
        let temporary = self.dir.temp_dir()?;
        // A rerun sweeps a temporary folder at once only if it is not empty.
        temporary.dir().create_file("restoring")?;
        // Unverified bytes may follow the pack only where the journal says that they are no part of it.
        let in_place = self.high_water == Some(self.len) && chain.to - self.keep >= IN_PLACE_FROM;
        let appender = in_place.then(|| Appender::new(self.pack.clone(), self.keep)).transpose()?;
        if in_place {
            *step = Step::PackGrown;
        }
        let plan = self.read(chain, Some(&mut Stage::new(temporary.dir(), appender)))?;
        let Plan { joined, changes_pack, replaced } = &plan;

        for (role, bytes) in replaced.iter().filter_map(|role| Some((role, joined.state.trimmed(*role)?))) {
            let (old, pack) = (self.repo.path().join(role.path(self.store)), self.dir.open_file(PACK)?);
            let model = open_if_file(&old, self.control())?.unwrap_or(pack);
            write_file(temporary.dir(), role.file_name(), bytes, Some(&model))?;
        }
        *step = Step::PackGrown;
        if *changes_pack && !in_place {
            self.append(&joined.pack.slice(self.keep, u64::MAX))?;
        }
        // Also where nothing has changed: a killed run may have left its work unsynced.
        self.pack.get().file().sync()?;
        self.control().check()?;
        for role in Role::REPLACED {
            let (name, home) = (role.file_name(), if role == Role::ObjectFormat { self.repo } else { &self.dir });
            if replaced.contains(&role) {
                temporary.dir().rename(name, home, name, Existing::Replace)?;
                *step = match role {
                    Role::Journal => Step::JournalReplaced,
                    Role::Refs => Step::Landed,
                    Role::ObjectFormat | Role::Pack => *step,
                };
            }
            home.sync()?;
        }
        Ok(plan)
    }

    fn append(&self, new: &View) -> Result<()> {
        if self.len > self.keep {
            self.pack.get().file().set_len(self.keep)?;
        }
        let (mut appender, control) = (Appender::new(self.pack.clone(), self.keep)?, self.control().without_progress());
        copy_hashing(&mut new.reader(), new.len(), &mut [], &mut |bytes| appender.write(bytes), &control).map(drop)
    }

    /// The old journal is the start of the new one, so truncating takes back both steps, even on a full disk.
    fn roll_back(&self, step: Step) -> Result<()> {
        if step == Step::JournalReplaced {
            if self.state.files.get(Role::Journal).is_some() {
                let journal = self.dir.open_file_mut(JOURNAL)?;
                journal.set_len(self.state.journal.whole.len())?;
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
