//! Brings the catalog up to date with the live files and the packages, reading only what has changed.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use agent_session::Agent;
use pwarc_core::fs::{self, Dir, Stamp, is_temporary, optional};
use pwarc_core::{Control, Pipeline};

use super::assemble::{Notes, assemble};
use super::frames::Frames;
use super::scan::{self, Known};
use super::shard::{Scanned, Shard, TextReader};
use super::sources::{Source, Sources};
use super::{Catalog, look_up};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::file_row::{FileRow, ShardId};
use crate::filter::Filter;
use crate::package::Package;
use crate::restore_log::RestoreLog;
use crate::store::Store;

/// How often a reader looks again when other processes keep moving sessions under it.
const MAX_LOOKS: usize = 20;

impl Store {
    /// Every session as it is now.
    pub(crate) fn catalog(&self, control: &Control) -> Result<Catalog> {
        self.catalog_of(&self.agents, true, control)
    }

    /// The sessions as they are now, without reading those of agents that `filter` leaves out.
    pub(crate) fn catalog_for(&self, filter: &Filter, control: &Control) -> Result<Catalog> {
        self.catalog_of(filter.agent.as_ref().map_or(&self.agents, std::slice::from_ref), true, control)
    }

    /// The sessions of `agents`, for a caller who holds the store's lock and is about to change the store. What a killed
    /// writer or another program has left is put in order first.
    pub(crate) fn catalog_for_writing(&self, agents: &[Agent], control: &Control) -> Result<Catalog> {
        self.finish_killed_writes(control)?;
        let problems = self.protect_packages(control)?;
        let mut catalog = self.catalog_of(agents, true, control)?;
        catalog.problems.extend(problems);
        Ok(catalog)
    }

    /// The live files of `agent` as they are now. Those that `catalog` has are taken from it as they were then, since
    /// what they belong to does not change. The others are read.
    pub(crate) fn live_files_now(
        &self,
        agent: Agent,
        catalog: &Catalog,
        control: &Control,
    ) -> Result<Vec<Arc<FileRow>>> {
        let live = catalog.files().iter().filter(|file| !file.is_archived());
        let known: HashMap<_, _> = live.map(|file| (file.path.as_os_str(), file)).collect();
        let mut files = Vec::new();
        for listed in self.environment.find_session_files(agent, control)?.files {
            match known.get(listed.path.as_os_str()) {
                Some(&file) => files.push(file.clone()),
                None => match scan::live_file(&listed, &mut Frames::default(), control) {
                    Ok(scanned) => files.push(Arc::new(scanned.row)),
                    // The catalog reports a file that cannot be read.
                    Err(error) => drop(error.unless_cancelled()?),
                },
            }
        }
        Ok(files)
    }

    /// The sessions of `agents` as they are now. Without `save`, as for a plan, not even the cache is written.
    pub(crate) fn catalog_of(&self, agents: &[Agent], save: bool, control: &Control) -> Result<Catalog> {
        let agents: Vec<_> = self.agents.iter().copied().filter(|agent| agents.contains(agent)).collect();
        let mut looks = 1;
        loop {
            let sources = Sources::list(self, &agents, control)?;
            let refresh = Refresh::new(self, &sources, save, control);
            let mut problems = Vec::new();
            let shards = refresh.shards(&mut problems)?;
            let lost_a_race =
                refresh.missed_a_file.load(Ordering::Relaxed) || sources.have_packages_changed(self, control)?;
            if lost_a_race && looks < MAX_LOOKS {
                looks += 1;
                continue;
            }
            refresh.tidy(&shards, &agents, !lost_a_race && problems.is_empty());
            let not_purged = refresh.not_purged.into_inner();

            let mut rows: Vec<_> = shards.into_iter().flat_map(|shard| shard.rows).collect();
            rows.retain(|row| row.agent.is_none_or(|agent| agents.contains(&agent)));
            problems.extend(rows.iter().filter_map(|row| self.damage_of(row)));
            let packages = sources.package_sizes();
            problems.extend(sources.problems);
            let notes = self.notes(&rows, &mut problems, control)?;
            problems.sort_by(|a, b| a.path.cmp(&b.path));
            return Ok(Catalog { problems, packages, not_purged, ..assemble(rows, notes) });
        }
    }

    /// What is known of the sessions in `rows` outside their files.
    pub(super) fn notes(&self, rows: &[FileRow], problems: &mut Vec<Problem>, control: &Control) -> Result<Notes> {
        let mut notes = Notes { hidden: self.read_hidden(control)?.1, ..Notes::default() };
        match RestoreLog::read(&self.environment, control) {
            Ok(restores) => notes.restores = restores,
            Err(error) => {
                problems.push(Problem { path: self.environment.local_state_dir(), error: error.unless_cancelled()? })
            }
        }
        for &agent in self.agents.iter().filter(|&&agent| rows.iter().any(|row| row.agent == Some(agent))) {
            match agent.files().session_names(&self.environment, control) {
                Ok(names) => drop(notes.names.insert(agent, names)),
                Err(error) => {
                    let error = Error::from(error).unless_cancelled()?;
                    problems.push(Problem { path: agent.files().home(&self.environment), error });
                }
            }
        }
        Ok(notes)
    }

    fn damage_of(&self, row: &FileRow) -> Option<Problem> {
        let error = Error::new(ErrorKind::Damaged, row.damage()?);
        Some(Problem { path: self.layout.packages().join(&*row.stored()?.package), error })
    }

    /// Catalogues a package that was just made, without decoding it: its `rows` still point to the text of their live
    /// files. If this fails, the next refresh reads the package instead.
    pub(crate) fn adopt(&self, package: &Package, rows: Vec<FileRow>, control: &Control) -> Option<()> {
        let dir = Dir::open(self.layout.catalog(), control).ok()?;
        let mut texts = TextReader::new(Some(&dir));
        let scanned = rows.into_iter().map(|row| texts.carry_over(row)).collect::<Option<_>>()?;
        let id = ShardId::of_package(package.name());
        let (_, written) = Shard::save(&dir, id, Some(package.stamp()), scanned, &mut Frames::default());
        written.ok()
    }
}

/// One attempt to get the shards of some sources.
struct Refresh<'a> {
    store: &'a Store,
    sources: &'a Sources,
    /// The cache's folder. Without it, as in a read-only store, everything still works and is only slower.
    dir: Option<Dir>,
    save: bool,
    control: &'a Control,
    /// Whether a file that was listed was gone when its turn came.
    missed_a_file: AtomicBool,
    not_purged: OnceLock<Error>,
}

/// A shard that has to be built anew.
struct Outdated {
    id: ShardId,
    bytes_to_read: u64,
    old: Option<Shard>,
}

impl<'a> Refresh<'a> {
    fn new(store: &'a Store, sources: &'a Sources, save: bool, control: &'a Control) -> Self {
        let missed_a_file = AtomicBool::new(false);
        let mut refresh = Self { store, sources, dir: None, save, control, missed_a_file, not_purged: OnceLock::new() };
        let path = store.layout.catalog();
        match optional(Dir::open(&path, control)) {
            Ok(None) if save && !sources.shards.is_empty() => refresh.dir = Dir::create(&path, control).ok(),
            Ok(dir) => refresh.dir = dir,
            Err(error) => refresh.note_purge(Err(error)),
        }
        refresh
    }

    /// The shard of each source that can be read, sorted by id.
    fn shards(&self, problems: &mut Vec<Problem>) -> Result<Vec<Shard>> {
        let mut shards = Vec::new();
        let mut outdated = Vec::new();
        let load = |frames: &mut Frames, id: ShardId| {
            Ok::<_, Error>((id, self.dir.as_ref().and_then(|dir| Shard::load(dir, id, frames))))
        };
        let ids = self.sources.shards.keys().copied();
        Pipeline::new(self.control).jobs(ids).worker_state(Frames::default).run(load, |(id, old)| {
            match self.sources.shards[&id].bytes_to_read(old.as_ref()) {
                Some(bytes_to_read) => outdated.push(Outdated { id, bytes_to_read, old }),
                None => shards.extend(old),
            }
            Ok(())
        })?;
        if !outdated.is_empty() {
            self.control.begin("indexing", outdated.iter().map(|shard| shard.bytes_to_read).sum());
        }
        // The largest go first, so that no thread is left alone with a large one at the end.
        outdated.sort_by_key(|shard| std::cmp::Reverse(shard.bytes_to_read));
        let build = |frames: &mut Frames, outdated: Outdated| {
            let mut problems = Vec::new();
            let shard = self.build(outdated.id, outdated.old, frames, &mut problems)?;
            self.control.advance(outdated.bytes_to_read)?;
            Ok::<_, Error>((shard, problems))
        };
        Pipeline::new(self.control).jobs(outdated).worker_state(Frames::default).run(
            build,
            |(shard, new_problems)| {
                shards.extend(shard);
                problems.extend(new_problems);
                Ok(())
            },
        )?;
        shards.sort_unstable_by_key(|shard| shard.id);
        Ok(shards)
    }

    /// The shard `id`, with what is still true of `old`. `None` for a package that cannot be read.
    fn build(
        &self,
        id: ShardId,
        old: Option<Shard>,
        frames: &mut Frames,
        problems: &mut Vec<Problem>,
    ) -> Result<Option<Shard>> {
        let source = &self.sources.shards[&id];
        let mut known = Known::new(old, self.dir.as_ref());
        let mut stamp = None;
        let mut scanned = Vec::new();
        match source {
            Source::Bucket(files) => {
                for file in files {
                    match known.take_live(file).map_or_else(|| scan::live_file(file, frames, self.control), Ok) {
                        Ok(found) => scanned.push(found),
                        Err(error) => self.report(file.path.clone(), error, problems)?,
                    }
                }
            }
            Source::Package(name, _) => match self.scan_package(name, &mut known) {
                Ok((package_stamp, found)) => {
                    stamp = Some(package_stamp);
                    scanned = found;
                }
                Err(error) => {
                    self.report(self.store.layout.packages().join(&**name), error, problems)?;
                    return Ok(None);
                }
            },
        }
        // The old shard is closed before it is replaced, since Windows may refuse that otherwise.
        drop(known);
        let Some(dir) = self.dir.as_ref().filter(|_| self.save) else {
            return Ok(Some(Shard::in_memory(id, stamp, scanned)));
        };
        let (shard, written) = Shard::save(dir, id, stamp, scanned, frames);
        if written.is_err() || !self.is_still_there(source, &shard) {
            self.note_purge(dir.remove_file(id.file_name()));
        }
        Ok(Some(shard))
    }

    fn scan_package(&self, name: &Arc<str>, known: &mut Known<'_>) -> Result<(Stamp, Vec<Scanned>)> {
        let control = self.control.without_progress();
        if self.save {
            // Parity also finds damage to a manifest, which reading the package would not.
            self.store.try_repair(name, &control);
        }
        let package = self.store.open_package(name, &control)?;
        Ok((package.stamp(), scan::package(&package, known, &control)?))
    }

    fn report(&self, path: PathBuf, error: Error, problems: &mut Vec<Problem>) -> Result<()> {
        // A link that leads nowhere is still there itself, so it is a problem and not a lost race.
        if error.is_gone()
            && !matches!(fs::link_stat(&path, self.control), Ok(Some(stat)) if stat.kind == fs::Kind::Symlink)
        {
            self.missed_a_file.store(true, Ordering::Relaxed);
        } else {
            problems.push(Problem { path, error: error.unless_cancelled()? });
        }
        Ok(())
    }

    /// Another process may have deleted a session, and purged the cache, while this one was reading it. Its text must
    /// then not come back into the cache.
    fn is_still_there(&self, source: &Source, shard: &Shard) -> bool {
        match source {
            Source::Bucket(_) => shard.rows.iter().all(|row| fs::exists(&row.path, self.control).unwrap_or(false)),
            Source::Package(name, _) => self.store.package_stamp(name, self.control) == shard.stamp,
        }
    }

    /// Removes the shards of what is gone, and writes the table for finding one session if `is_complete`.
    fn tidy(&self, shards: &[Shard], agents: &[Agent], is_complete: bool) {
        let Some(dir) = self.dir.as_ref().filter(|_| self.save) else { return };
        self.note_purge(self.remove_other_files(dir, shards, agents));
        if is_complete && agents == self.store.agents && !shards.is_empty() {
            // A table that cannot be written only makes the next look-up slower.
            let _ = look_up::write_table(dir, self.store, self.sources, shards);
        }
    }

    fn remove_other_files(&self, dir: &Dir, shards: &[Shard], agents: &[Agent]) -> io::Result<()> {
        let versions: HashMap<_, _> = shards.iter().map(|shard| (shard.id, shard.version)).collect();
        let was_not_looked_at = |id: ShardId| {
            self.sources.other_packages.contains(&id) || id.agent().is_some_and(|agent| !agents.contains(&agent))
        };
        // The table holds the starts of ids, so it goes too once one of its shards has gone.
        let mut is_table_outdated = shards.is_empty();
        for (name, _) in dir.entries()? {
            let id = name.to_str().and_then(ShardId::from_file_name);
            if is_temporary(&name) {
                dir.sweep()?;
            } else if let Some((id, version)) = name.to_str().and_then(ShardId::from_index_name) {
                if versions.get(&id) != Some(&version) && !was_not_looked_at(id) {
                    optional(dir.remove_file(&name))?;
                }
            } else if name != look_up::FILE && !id.is_some_and(|id| versions.contains_key(&id) || was_not_looked_at(id))
            {
                optional(dir.remove_file(&name))?;
                is_table_outdated = true;
            }
        }
        if is_table_outdated { dir.remove_file(look_up::FILE) } else { Ok(()) }
    }

    /// Remembers a failure to remove something that may hold the text of a session that is gone.
    fn note_purge(&self, outcome: io::Result<()>) {
        if let Err(error) = optional(outcome) {
            let _ = self.not_purged.set(error.into());
        }
    }
}
