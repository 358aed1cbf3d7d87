//! Archiving: live sessions into new packages.

mod folders;
mod plan;
mod retire;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pwarc_core::fs::{Dir, Existing, File, optional};
use pwarc_core::{Control, Digest, Pipeline};
use pwarc_format::Options;

use self::folders::Folders;
use self::plan::Rules;
pub use self::plan::{ArchiveOptions, ArchivePlan, Reason, Skipped};
use crate::catalog::{Catalog, stamp};
use crate::kinship::by_kinship;
use crate::layout::package_name;
use crate::pack::PackFile;
use crate::package::by_package;
use crate::read::{copy, whole_file};
use crate::{Error, Failure, Problem, Result, Session, Store, companions};

/// pi-web's limits for one package. A larger session gets a package of its own.
const MAX_SESSIONS: usize = 200;
const MAX_BYTES: u64 = 50 << 20;
/// Packages that are written at once, so that no thread waits while one of them ends or is synced.
const PACKAGES_AT_ONCE: usize = 3;
/// Originals are removed in rounds of about this size: each round costs a few syncs, and frees its space.
const ROUND_BYTES: u64 = 256 << 20;

/// The answer to [`Store::archive`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ArchiveReport {
    /// How many sessions were due or named, skipped ones included.
    pub candidates: usize,
    /// The archived copies that this pass made.
    pub archived: Vec<Session>,
    /// The archived copies that were there already.
    pub unchanged: Vec<Session>,
    /// How many originals were removed.
    pub removed: usize,
    /// The name and size of each new package, those of companion files last.
    pub packages: Vec<(String, u64)>,
    /// What had to stay as it is.
    pub skipped: Vec<Skipped>,
    /// How many companion files of the sessions are in a package now, such as the transcripts of their subagents.
    pub companions: usize,
    /// What lies in or is a folder with a session's name, and is not archived with it.
    pub left_behind: Vec<PathBuf>,
    /// Sessions whose originals could not be removed, or whose companion files could not be read.
    pub failed: Vec<Failure>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

/// A live session whose bytes are durably in a package.
struct Stored<'a> {
    live: &'a Session,
    copy: Session,
    /// Whether this pass made the copy.
    is_new: bool,
}

/// One pass, under the store's lock.
struct Pass<'a> {
    store: &'a Store,
    catalog: &'a Catalog,
    options: &'a ArchiveOptions,
    rules: Rules,
    folders: &'a Folders,
    control: &'a Control,
}

/// What became of one group of sessions.
#[derive(Default)]
struct Packed<'a> {
    package: Option<(String, u64)>,
    stored: Vec<Stored<'a>>,
    changed: Vec<&'a Session>,
}

impl Store {
    /// Archives the sessions that are due or named, one project to a package. Claude Code's folder of subagents and
    /// tool results goes with its session.
    ///
    /// An original is removed only when its package is synced and has been read back, the removal is recorded for the
    /// sync, and the file is still closed and unchanged. What is archived already is not stored again, and a copy that
    /// is only the start of the new one is dropped. After an error or a kill, run it again.
    ///
    /// # Errors
    /// For an id or a setting that is wrong, before anything is changed; or if a package cannot be written.
    pub fn archive(&self, options: &ArchiveOptions, control: &Control) -> Result<ArchiveReport> {
        let _lock = self.lock(control)?;
        self.settle(control)?;
        let catalog = self.catalog(control)?;
        let mut choice = self.choose(&catalog, options, control)?;
        let (candidates, mut failed) = (choice.taken.len() + choice.skipped.len() + choice.done.len(), Vec::new());
        let folders = Folders::read(&mut choice, &catalog, &mut failed, control)?;
        let mut report = ArchiveReport {
            candidates,
            failed,
            left_behind: folders.staying(),
            unchanged: choice.done.into_iter().cloned().collect(),
            skipped: choice.skipped,
            ..ArchiveReport::default()
        };
        let mut taken = choice.taken;
        let pass = Pass { store: self, catalog: &catalog, options, rules: choice.rules, folders: &folders, control };
        let of_companions = pass.store_companions(&mut taken, &mut report)?;
        pass.run(taken, &mut report, |round, report| pass.retire(round, report))?;
        report.packages.extend(of_companions);
        report.problems = catalog.into_problems();
        if report.removed > 0 {
            // The cache has the text of each removed file twice until then.
            self.catalog(&control.without_progress())?;
        }
        Ok(report)
    }
}

impl<'a> Pass<'a> {
    /// Brings `sessions` into packages, and hands those that are durably there to `finish`, in rounds.
    fn run(
        &self,
        sessions: Vec<&'a Session>,
        report: &mut ArchiveReport,
        mut finish: impl FnMut(Vec<Stored<'a>>, &mut ArchiveReport) -> Result<()>,
    ) -> Result<()> {
        let (mut round, new) = self.sort_out(sessions)?;
        if !new.is_empty() {
            Dir::create(self.store.layout.packages(), self.control)?;
            self.control.begin("archiving", new.iter().map(|session| session.size).sum());
        }
        let few = self.control.clone().with_threads(self.control.threads().min(PACKAGES_AT_ONCE));
        let mut bytes = 0;
        let packed = Pipeline::new(&few).map(
            groups(new),
            |group| self.pack(group),
            |packed| {
                report.packages.extend(packed.package);
                report.skipped.extend(packed.changed.into_iter().map(changed));
                bytes += packed.stored.iter().map(|stored| stored.live.size).sum::<u64>();
                round.extend(packed.stored);
                if bytes < ROUND_BYTES {
                    return Ok(());
                }
                bytes = 0;
                finish(std::mem::take(&mut round), report)
            },
        );
        self.control.check()?;
        // Also after an error: if the disk is full, this makes room for the next try.
        packed.and(finish(round, report))
    }

    /// The sessions that a sound package holds already, and the others.
    fn sort_out(&self, sessions: Vec<&'a Session>) -> Result<(Vec<Stored<'a>>, Vec<&'a Session>)> {
        let (mut stored, mut new, mut unchecked) = (Vec::new(), Vec::new(), BTreeMap::new());
        let same_size = |live: &'a Session| {
            // Only the latest version of a companion file is restored, so no other can stand for it.
            let copies = self.catalog.archived_at(live).take(if live.owner.is_some() { 1 } else { usize::MAX });
            copies.filter(move |copy| copy.size == live.size && !copy.is_damaged())
        };
        let find = |live: &'a Session| {
            if same_size(live).next().is_none() {
                return Ok((live, None));
            }
            // Every such file is hashed, since an edit can keep both its length and its time.
            let digest = digest_of_start(live, live.size, self.control)?;
            Ok::<_, Error>((live, same_size(live).find(|copy| digest.is_some() && copy.sha256() == digest)))
        };
        Pipeline::new(self.control).map(sessions, find, |(live, copy)| {
            match copy {
                Some(copy) if self.options.keep && self.catalog.archived_at(live).count() == 1 => {
                    stored.push(Stored { live, copy: copy.clone(), is_new: false });
                }
                // Something is about to be removed on the strength of this copy.
                Some(copy) => drop(unchecked.insert(std::ptr::from_ref(copy), (live, copy))),
                None => new.push(live),
            }
            Ok(())
        })?;
        for (name, copies) in by_package(unchecked.values().map(|(_, copy)| *copy)) {
            let package = self.store.open_package(name, &self.control.without_progress())?;
            let indexes = package.indexes_of(copies.iter().copied())?;
            let read = package.read_each(&indexes, || (), |(), _, entry| copy(entry, &mut io::sink(), self.control))?;
            let sound: BTreeMap<_, _> = read.into_iter().map(|(index, outcome)| (index, outcome.is_ok())).collect();
            for (index, copy) in indexes.into_iter().zip(copies) {
                let (live, _) = unchecked[&std::ptr::from_ref(copy)];
                if sound[&index] {
                    stored.push(Stored { live, copy: copy.clone(), is_new: false })
                } else {
                    new.push(live)
                }
            }
        }
        new.sort_by_key(|session| session.last_activity);
        Ok((stored, new))
    }

    /// Writes one package. A session that changes meanwhile is left out.
    fn pack(&self, mut group: Vec<&'a Session>) -> Result<Packed<'a>> {
        let control = self.control.without_progress();
        let mut packed = Packed::default();
        let size = group.iter().map(|session| session.size).sum();
        if self.options.compression.version() > 1 {
            let identities = group.iter().map(|live| identify_live(live, &control)).collect::<Result<Vec<_>>>()?;
            group = by_kinship(group.into_iter().zip(identities.iter().map(Option::as_ref)).collect());
        }
        while let Some(first) = group.iter().min_by_key(|session| session.last_activity) {
            let name: Arc<str> = package_name(first)?.into();
            let (path, options) = (self.store.layout.packages().join(&*name), Options::default().control(&control));
            let mut changed = Vec::new();
            let written = pwarc_format::create(path, Existing::Refuse, &self.options.compression, &options, |writer| {
                let added = writer.add(group.iter().copied().map(companions::entry));
                for (at, live) in group.iter().enumerate() {
                    changed.extend(open_unchanged(live, &control)?.is_none().then_some(at));
                }
                added.and(if changed.is_empty() { Ok(()) } else { Err(io::Error::other("a session changed").into()) })
            });
            if !changed.is_empty() {
                packed.changed.extend(changed.into_iter().rev().map(|at| group.remove(at)));
                continue;
            }
            packed.package = Some((name.to_string(), written?.package_size));
            let package = self.store.open_package(&name, &control)?;
            for (entry, &live) in package.sessions().into_iter().zip(&group) {
                let Session { path, size, mtime_ms, archived, .. } = entry;
                let copy =
                    Session { path, size, mtime_ms, archived, has_archived_copy: false, stamp: 0, ..live.clone() };
                packed.stored.push(Stored { live, copy, is_new: true });
            }
            self.store.adopt(&package, packed.stored.iter().map(|stored| &stored.copy), &control);
            break;
        }
        self.control.advance(size)?;
        Ok(packed)
    }
}

/// Deals `sessions`, which are oldest first, into packages. The largest come first, so that all threads end together.
fn groups(sessions: Vec<&Session>) -> Vec<Vec<&Session>> {
    let mut projects = BTreeMap::<_, Vec<(u64, Vec<_>)>>::new();
    for session in sessions {
        let groups = projects.entry((session.agent, &session.cwd)).or_default();
        match groups.last_mut() {
            _ if session.size > MAX_BYTES => groups.insert(0, (session.size, vec![session])),
            Some((bytes, group)) if group.len() < MAX_SESSIONS && *bytes + session.size <= MAX_BYTES => {
                *bytes += session.size;
                group.push(session);
            }
            _ => groups.push((session.size, vec![session])),
        }
    }
    let mut groups: Vec<_> = projects.into_values().flatten().collect();
    groups.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    groups.into_iter().map(|(_, group)| group).collect()
}

fn changed(session: &Session) -> Skipped {
    Skipped { session: session.clone(), reason: Reason::Changed }
}

/// The file of a live session, unless it has changed or gone since it was catalogued.
fn open_unchanged(live: &Session, control: &Control) -> io::Result<Option<File>> {
    let Some(file) = optional(File::open(&live.path, control))? else { return Ok(None) };
    Ok((stamp(&file.stat()?) == live.stamp).then_some(file))
}

/// The digest of the first `len` bytes of a live session, if it stays unchanged while they are read.
fn digest_of_start(live: &Session, len: u64, control: &Control) -> Result<Option<Digest>> {
    let Some(file) = open_unchanged(live, control)? else { return Ok(None) };
    let mut hasher = pwarc_core::Hasher::new();
    copy(io::Read::take(whole_file(&file)?, len), &mut hasher, control)?;
    Ok((stamp(&file.stat()?) == live.stamp).then(|| hasher.finish()))
}

/// Whose session `live` is. One that has gone is left for the writer to notice.
fn identify_live(live: &Session, control: &Control) -> Result<Option<agent_session::Identity>> {
    Ok(pwarc_core::fs::optional(PackFile::inspect(live.path.clone(), control))?.and_then(|file| file.identity))
}
