//! Lists the live files and the packages that the catalog is made from.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use agent_session::Agent;
use agent_session::places::SessionFile;
use pwarc_core::Control;
use pwarc_core::fs::{self, Dir, Kind, Stamp, Stat, optional};

use super::shard::Shard;
use crate::error::{Error, Problem, Result};
use crate::file_row::{FileRow, Place, ShardId, short_hash};
use crate::layout::{agent_in_prefix, is_package_name};
use crate::store::Store;

/// A file's times move in steps of up to this, or up to the second value where they have no fraction of a second.
const CLOCK_STEP: Duration = Duration::from_millis(25);
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

/// What one shard is made from.
pub enum Source {
    Bucket(Vec<SessionFile>),
    Package(Arc<str>, Stat),
}

impl Source {
    /// The number of bytes to read to bring `old` up to date, or `None` if it is up to date.
    pub fn bytes_to_read(&self, old: Option<&Shard>) -> Option<u64> {
        match self {
            Self::Package(_, stat) => old.is_none_or(|old| old.stamp != Some(Stamp::of(stat))).then_some(stat.len),
            Self::Bucket(files) => {
                let is_same = |(row, file): (&FileRow, &SessionFile)| {
                    row.place == Place::Live { stamp: Stamp::of(&file.stat), is_link: file.is_link }
                        && row.path.as_os_str() == file.path.as_os_str()
                };
                let is_current = |old: &Shard| old.rows.len() == files.len() && old.rows.iter().zip(files).all(is_same);
                (!old.is_some_and(is_current)).then(|| files.iter().map(|file| file.stat.len).sum())
            }
        }
    }
}

/// Everything that was found in one look at the folders.
#[derive(Default)]
pub struct Sources {
    pub shards: BTreeMap<ShardId, Source>,
    /// The shards of the packages that hold the sessions of agents which were not asked for.
    pub other_packages: HashSet<ShardId>,
    /// Each folder that was listed, with its stamp from just before. A missing folder has none.
    pub folders: Vec<(PathBuf, Option<Stamp>)>,
    /// Whether a folder may still change without getting a new stamp.
    pub has_fresh_folder: bool,
    pub problems: Vec<Problem>,
    packages: Packages,
}

/// The folder of packages at one moment.
#[derive(Default)]
struct Packages {
    folder: Option<Stat>,
    is_fresh: bool,
    files: Vec<(Arc<str>, Stat)>,
}

impl Sources {
    /// Lists the packages, and then the live files of `agents`.
    pub fn list(store: &Store, agents: &[Agent], control: &Control) -> Result<Self> {
        let packages = Packages::list(&store.layout.packages(), control)?;
        let mut sources = Self { has_fresh_folder: packages.is_fresh, ..Self::default() };
        sources.folders.push((store.layout.packages(), packages.folder.as_ref().map(Stamp::of)));
        for (name, stat) in &packages.files {
            let id = ShardId::of_package(name);
            if agent_in_prefix(name).is_none_or(|agent| agents.contains(&agent)) {
                sources.shards.insert(id, Source::Package(name.clone(), *stat));
            } else {
                sources.other_packages.insert(id);
            }
        }
        sources.packages = packages;

        let mut buckets = BTreeMap::<_, Vec<_>>::new();
        let mut seen = HashSet::new();
        // Pi comes last, because the folder that a user names for it may be another agent's.
        for &agent in agents.iter().rev() {
            for file in sources.live_files(store, agent, control)? {
                let hash = short_hash(&[file.path.as_os_str().as_encoded_bytes()]);
                if seen.insert(hash) {
                    buckets.entry(ShardId::of_live_file(agent, hash)).or_default().push(file);
                }
            }
        }
        sources.shards.extend(buckets.into_iter().map(|(id, files)| (id, Source::Bucket(files))));
        Ok(sources)
    }

    fn live_files(&mut self, store: &Store, agent: Agent, control: &Control) -> Result<Vec<SessionFile>> {
        let started = std::time::SystemTime::now();
        let found = store.environment.find_session_files(agent, control)?;
        for (path, stat) in found.folders {
            self.has_fresh_folder |= stat.as_ref().is_some_and(|stat| is_fresh(stat, started));
            self.folders.push((path, stat.as_ref().map(Stamp::of)));
        }
        self.problems
            .extend(found.unreadable.into_iter().map(|(path, error)| Problem { path, error: Error::from(error) }));
        Ok(found.files)
    }

    /// The name and size of each package that is among the sources.
    pub fn package_sizes(&self) -> Vec<(Arc<str>, u64)> {
        let chosen =
            self.packages.files.iter().filter(|(name, _)| self.shards.contains_key(&ShardId::of_package(name)));
        chosen.map(|(name, stat)| (name.clone(), stat.len)).collect()
    }

    /// Whether a package has come, gone or changed since they were listed. A session that moved meanwhile may then have
    /// been missed in both places.
    pub fn have_packages_changed(&self, store: &Store, control: &Control) -> Result<bool> {
        let folder = store.layout.packages();
        if !self.packages.is_fresh && fs::stat(&folder, control)? == self.packages.folder {
            return Ok(false);
        }
        Ok(Packages::list(&folder, control)?.files != self.packages.files)
    }
}

impl Store {
    /// The name and size of each package.
    pub(crate) fn package_names(&self, control: &Control) -> Result<Vec<(Arc<str>, u64)>> {
        let packages = Packages::list(&self.layout.packages(), control)?;
        Ok(packages.files.into_iter().map(|(name, stat)| (name, stat.len)).collect())
    }
}

impl Packages {
    fn list(path: &Path, control: &Control) -> Result<Self> {
        let started = std::time::SystemTime::now();
        let folder = fs::stat(path, control)?;
        let mut files = Vec::new();
        if let Some(dir) = optional(Dir::open(path, control))? {
            for (name, kind) in dir.entries()?.into_iter().filter(|(name, _)| is_package_name(name)) {
                // A link that cannot be followed is listed as it is, and is reported when it is read.
                let target =
                    if kind == Kind::Symlink { fs::stat(path.join(&name), control).unwrap_or(None) } else { None };
                files.extend(target.or(dir.stat(&name)?).map(|stat| (name.to_string_lossy().into(), stat)));
            }
        }
        Ok(Self { is_fresh: folder.as_ref().is_some_and(|stat| is_fresh(stat, started)), folder, files })
    }
}

/// Whether a folder changed so shortly before `now` that a further change could leave its times as they are.
fn is_fresh(folder: &Stat, now: std::time::SystemTime) -> bool {
    let has_fraction = folder.modified.duration_since(UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() > 0);
    let step = if has_fraction { CLOCK_STEP } else { COARSE_CLOCK_STEP };
    !now.duration_since(folder.modified).is_ok_and(|age| age > step)
}
