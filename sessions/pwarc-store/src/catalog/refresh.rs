//! Brings the catalog up to date with the live files and the packages, reading only what has changed.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use agent_session::Agent;
use agent_session::places::SessionFile;
use pwarc_core::fs::{Dir, File, Kind, Stat, is_temporary, optional};
use pwarc_core::{Control, Pipeline};

use super::scan::{self, Known};
use super::shard::{BUCKETS, Shard};
use super::{Catalog, Frames, ShardId, TextReader, ids, short_hash, stamp};
use crate::layout::is_package_name;
use crate::package::Package;
use crate::{Error, ErrorKind, Problem, Result, Session, Store};

/// What one shard is made from.
enum Source {
    Bucket(Vec<SessionFile>),
    Package(Arc<str>, Stat),
}

impl Source {
    /// The bytes to read to bring `old` up to date, or `None` if it is.
    fn outdated(&self, old: Option<&Shard>) -> Option<u64> {
        match self {
            Self::Package(_, stat) => old.is_none_or(|old| old.stamp != stamp(stat)).then_some(stat.len),
            Self::Bucket(files) => {
                let same = |(session, file): (&Session, &SessionFile)| {
                    (session.stamp, session.is_link) == (stamp(&file.stat), file.is_link)
                        && session.path.as_os_str() == file.path.as_os_str()
                };
                let same = |old: &Shard| old.sessions.len() == files.len() && old.sessions.iter().zip(files).all(same);
                (!old.is_some_and(same)).then(|| files.iter().map(|file| file.stat.len).sum())
            }
        }
    }
}

impl Store {
    /// The folders of Pi, Claude Code and Codex below which live sessions are.
    pub(crate) fn live_roots(&self) -> [(Agent, PathBuf); 3] {
        [
            (Agent::Pi, self.sessions.path().to_owned()),
            (Agent::Claude, Agent::Claude.files().home(&self.environment)),
            (Agent::Codex, Agent::Codex.files().home(&self.environment)),
        ]
    }

    /// Every session as it is now.
    pub(crate) fn catalog(&self, control: &Control) -> Result<Catalog> {
        self.refresh(true, control)
    }

    /// The same for a dry run, which does not even write to the cache.
    pub(crate) fn catalog_without_saving(&self, control: &Control) -> Result<Catalog> {
        self.refresh(false, control)
    }

    fn refresh(&self, save: bool, control: &Control) -> Result<Catalog> {
        let surroundings = ids::surroundings(self, control);
        let sources = self.sources(control)?;
        let hidden = self.read_hidden(control)?.1;
        // Without a cache, as in a read-only store, everything still works and is only slower.
        let opened = optional(Dir::open(self.layout.catalog(), control));
        let create =
            || (save && !sources.is_empty()).then(|| Dir::create(self.layout.catalog(), control).ok()).flatten();
        let dir = opened.as_ref().ok().and_then(|dir| dir.clone().or_else(create));
        let refresh = Refresh { store: self, dir: dir.as_ref(), save, control, not_purged: OnceLock::new() };
        refresh.purge(opened.map(drop));

        let (mut shards, mut outdated, mut problems) = (Vec::new(), Vec::new(), Vec::new());
        let load = |frames: &mut Frames, (&id, source): (&ShardId, &'_ Source)| {
            let old = dir.as_ref().and_then(|dir| Shard::load(dir, id, frames));
            Ok::<_, Error>((id, source.outdated(old.as_ref()), old))
        };
        Pipeline::new(control).run(
            sources.iter().map(Ok),
            |_| 0,
            Frames::default,
            load,
            |(id, bytes, old)| {
                match bytes {
                    Some(bytes) => outdated.push((id, bytes, old)),
                    None => shards.extend(old),
                }
                Ok(())
            },
        )?;
        if !outdated.is_empty() {
            control.begin("indexing", outdated.iter().map(|(_, bytes, _)| bytes).sum());
        }
        // The largest go first, so that no thread is left alone with one at the end.
        outdated.sort_by_key(|(_, bytes, _)| std::cmp::Reverse(*bytes));
        let build = |frames: &mut Frames, (id, bytes, old): (ShardId, u64, Option<Shard>)| {
            let mut problems = Vec::new();
            let shard = refresh.build(id, &sources[&id], old, frames, &mut problems)?;
            control.advance(bytes)?;
            Ok::<_, Error>((shard, problems))
        };
        Pipeline::new(control).run(
            outdated.into_iter().map(Ok),
            |_| 0,
            Frames::default,
            build,
            |(shard, more)| {
                shards.extend(shard);
                problems.extend(more);
                Ok(())
            },
        )?;

        shards.sort_unstable_by_key(|shard| shard.id);
        if let Some(dir) = dir.as_ref().filter(|_| save) {
            refresh.purge(remove_other_files(dir, &shards));
            // A table that cannot be written only makes the next look-up slower.
            let _ = surroundings.filter(|_| !shards.is_empty()).map(|hash| ids::update(dir, hash, &shards));
        }
        let sessions: Vec<_> = shards.into_iter().flat_map(|shard| shard.sessions).collect();
        problems.extend(sessions.iter().filter_map(|session| self.damage_of(session)));
        problems.sort_by(|a, b| a.path.cmp(&b.path));
        let sizes = sources.values().filter_map(|source| match source {
            Source::Package(_, stat) => Some(stat.len),
            Source::Bucket(_) => None,
        });
        let not_purged = refresh.not_purged.into_inner();
        Ok(Catalog { problems, packages: sizes.collect(), not_purged, ..Catalog::new(sessions, &hidden) })
    }

    fn damage_of(&self, session: &Session) -> Option<Problem> {
        let place = session.archived.as_ref()?;
        let error = Error::new(ErrorKind::Damaged, place.damage.as_deref()?);
        Some(Problem { path: self.layout.packages().join(&*place.package), error })
    }

    fn sources(&self, control: &Control) -> Result<BTreeMap<ShardId, Source>> {
        let of = |agent| self.environment.session_files(agent, control);
        let (mut buckets, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
        for file in [of(Agent::Claude)?, of(Agent::Codex)?, self.sessions.list(control)?].into_iter().flatten() {
            let hash = short_hash(&[file.path.as_os_str().as_encoded_bytes()]);
            // The folder named for Pi may be another agent's.
            if seen.insert(hash) {
                buckets.entry(ShardId(hash % BUCKETS)).or_default().push(file);
            }
        }
        let mut sources: BTreeMap<_, _> = buckets.into_iter().map(|(id, files)| (id, Source::Bucket(files))).collect();
        if let Some(dir) = optional(Dir::open(self.layout.packages(), control))? {
            for (name, kind) in dir.entries()?.into_iter().filter(|(name, _)| is_package_name(name)) {
                let text: Arc<str> = name.to_string_lossy().into();
                // A link that leads nowhere is reported when it is read.
                let behind = || File::open(dir.path().join(&name), control).and_then(|file| file.stat()).ok();
                let stat = (kind == Kind::Symlink).then(behind).flatten().or(dir.stat(&name)?);
                sources.extend(stat.map(|stat| (ShardId::of_package(&text), Source::Package(text, stat))));
            }
        }
        Ok(sources)
    }

    /// Catalogues a package that was just made, without decoding it: its `sessions` still point to the text of their
    /// live files. If that fails, the next refresh reads the package instead.
    pub(crate) fn adopt<'a>(
        &self,
        package: &Package,
        sessions: impl Iterator<Item = &'a Session>,
        control: &Control,
    ) -> Option<()> {
        let dir = Dir::open(self.layout.catalog(), control).ok()?;
        let mut texts = TextReader::new(Some(&dir));
        let scanned = sessions.map(|session| Some((session.clone(), texts.carry_over(session)?)));
        let (id, scanned) = (ShardId::of_package(package.name()), scanned.collect::<Option<_>>()?);
        Shard::save(&dir, id, stamp(package.stat()), scanned, &mut Frames::default()).1.ok()
    }
}

struct Refresh<'a> {
    store: &'a Store,
    dir: Option<&'a Dir>,
    save: bool,
    control: &'a Control,
    not_purged: OnceLock<Error>,
}

impl Refresh<'_> {
    /// Notes a failure to remove what may hold the text of a session that is gone.
    fn purge(&self, outcome: io::Result<()>) {
        if let Err(error) = optional(outcome) {
            let _ = self.not_purged.set(error.into());
        }
    }

    /// The shard for `source`, with what is still true of `old`. `None` for a package that cannot be read.
    fn build(
        &self,
        id: ShardId,
        source: &Source,
        old: Option<Shard>,
        frames: &mut Frames,
        problems: &mut Vec<Problem>,
    ) -> Result<Option<Shard>> {
        let mut known = Known::new(old, self.dir);
        let mut report = |path: PathBuf, error: Error| {
            // What has gone since it was listed is no problem.
            if error.io_kind() != Some(io::ErrorKind::NotFound) {
                problems.push(Problem { path, error: error.unless_cancelled()? });
            }
            Ok::<_, Error>(())
        };
        let (mut scanned, mut package_stamp) = (Vec::new(), 0);
        match source {
            Source::Bucket(files) => {
                for file in files {
                    let session = Session {
                        path: file.path.clone(),
                        stamp: stamp(&file.stat),
                        is_link: file.is_link,
                        ..Session::default()
                    };
                    match known.take(&session).map_or_else(|| scan::file(file, frames, self.control), Ok) {
                        Ok(found) => scanned.push(found),
                        Err(error) => report(file.path.clone(), error)?,
                    }
                }
            }
            Source::Package(name, _) => match scan::package(self.store, name, &mut known, self.control) {
                Ok(found) => (package_stamp, scanned) = found,
                Err(error) => return report(self.store.layout.packages().join(&**name), error).map(|()| None),
            },
        }
        let Some(dir) = self.dir.filter(|_| self.save) else {
            let sessions = scanned.into_iter().map(|(session, _)| session).collect();
            return Ok(Some(Shard { id, version: 0, stamp: package_stamp, sessions }));
        };
        let (shard, written) = Shard::save(dir, id, package_stamp, scanned, frames);
        if written.is_err() || !self.is_still_there(source, &shard) {
            self.purge(dir.remove_file(id.file_name()));
        }
        Ok(Some(shard))
    }

    /// Another process may have deleted a session, and purged the cache, while this one was reading it.
    fn is_still_there(&self, source: &Source, shard: &Shard) -> bool {
        match source {
            Source::Bucket(_) => shard.sessions.iter().all(|session| session.path.exists()),
            Source::Package(name, _) => self.store.package_stamp(name, self.control) == Some(shard.stamp),
        }
    }
}

/// Removes the shards of what is gone, and what killed processes left.
fn remove_other_files(dir: &Dir, shards: &[Shard]) -> io::Result<()> {
    let wanted: HashSet<_> = shards.iter().map(|shard| shard.id.file_name()).collect();
    let is_wanted = |name: &str| wanted.contains(name) || (name == ids::FILE && !shards.is_empty());
    let mut sweep = false;
    for (name, _) in dir.entries()? {
        if is_temporary(&name) {
            sweep = true;
        } else if !name.to_str().is_some_and(is_wanted) {
            optional(dir.remove_file(&name))?;
        }
    }
    if sweep { dir.sweep() } else { Ok(()) }
}
