//! A package of the store, with its entries seen as sessions.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_core::fs::{Dir, File, Kind, Stat};
use pwarc_core::{Control, Digest};
use pwarc_format::{Entry, Options};

use crate::catalog::stamp;
use crate::companions::{owner_of, version_of};
use crate::read::BUFFER;
use crate::{Archived, Error, ErrorKind, Result, Session, Store};

pub struct Package {
    name: Arc<str>,
    stat: Stat,
    inner: pwarc_format::Package,
}

impl Package {
    pub fn open(dir: &Dir, name: &Arc<str>) -> Result<Self> {
        let file = File::open(dir.path().join(&**name), dir.control())?;
        let stat = file.stat()?;
        let inner = pwarc_format::Package::from_file(file, &Options::default().control(dir.control()))?;
        Ok(Self { name: name.clone(), stat, inner })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn stat(&self) -> &Stat {
        &self.stat
    }

    /// What the manifest says of each entry.
    pub fn sessions(&self) -> Vec<Session> {
        let session = |entry: &Entry| Session {
            id: own_id(entry),
            path: entry.path().into(),
            size: entry.size(),
            mtime_ms: entry.mtime_ms(),
            owner: owner_of(entry),
            version: version_of(entry),
            archived: Some(Archived { package: self.name.clone(), sha256: entry.sha256(), damage: None }),
            ..Session::default()
        };
        self.inner.entries().iter().map(session).collect()
    }

    /// The entry that `session` is. Another program may have rewritten the package since the session was listed.
    pub fn index_of(&self, session: &Session) -> Result<usize> {
        Ok(self.indexes_of([session])?[0])
    }

    /// Like [`index_of`](Self::index_of), for many. Equal sessions get different entries while there are some.
    pub fn indexes_of<'a>(&self, sessions: impl IntoIterator<Item = &'a Session>) -> Result<Vec<usize>> {
        let entries = self.inner.entries();
        let mut by_content = HashMap::<(Digest, &str), Vec<usize>>::new();
        for (index, entry) in entries.iter().enumerate().rev() {
            by_content.entry((entry.sha256(), entry.path())).or_default().push(index);
        }
        let mut find = |session: &'a Session| {
            let indexes = by_content.get_mut(&(session.archived.as_ref()?.sha256, session.path.to_str()?))?;
            let at = indexes.iter().rposition(|&index| own_id(&entries[index]) == session.id)?;
            Some(if indexes.len() > 1 { indexes.remove(at) } else { indexes[at] })
        };
        let gone = |id| Error::new(ErrorKind::NotFound, format!("session {id} is no longer in {}", self.name));
        sessions.into_iter().map(|session| find(session).ok_or_else(|| gone(&session.id))).collect()
    }

    /// The bytes of an entry. The last of them come only if all are sound.
    pub fn read(&self, index: usize) -> impl BufRead {
        let entry = &self.inner.entries()[index];
        BufReader::with_capacity(entry.size().clamp(1, BUFFER as u64) as usize, self.inner.reader(entry))
    }

    /// The outcome of `work` on each of the entries `indexes`, from several threads. `init` makes what they reuse.
    pub fn read_each<S: Send, R: Send>(
        &self,
        indexes: &[usize],
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize, &mut dyn BufRead) -> Result<R> + Sync,
    ) -> Result<Vec<(usize, Result<R>)>> {
        let (entries, idle) = (self.inner.entries(), Mutex::new(Vec::new()));
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let one = |entry| {
            let index = entries.element_offset(entry).unwrap_or_default();
            let state = idle().pop();
            let mut state = state.unwrap_or_else(&init);
            let outcome = work(&mut state, index, &mut self.read(index));
            idle().push(state);
            Ok::<_, Error>((
                index,
                outcome.map_or_else(|error| error.unless_cancelled().map(Err), |done| Ok(Ok(done)))?,
            ))
        };
        let mut outcomes = Vec::new();
        self.inner.visit(indexes.iter().map(|&index| &entries[index]), one, |_, outcome| {
            outcomes.push(outcome);
            Ok(())
        })?;
        Ok(outcomes)
    }

    /// Durably takes `sessions` out with one rewrite. An emptied package is removed.
    fn remove(self, dir: &Dir, sessions: &[&Session]) -> Result<()> {
        let mut indexes = self.indexes_of(sessions.iter().copied())?;
        indexes.sort_unstable();
        indexes.dedup();
        let entries = self.inner.entries();
        let is_emptied = indexes.len() == entries.len();
        // Removing only a link would leave the sessions in the file that it leads to.
        if !is_emptied || dir.stat(&*self.name)?.is_some_and(|stat| stat.kind == Kind::Symlink) {
            pwarc_format::remove(&self.inner, indexes.iter().map(|&index| &entries[index]))?;
            if !is_emptied {
                return Ok(());
            }
        } else if File::open(self.inner.source().path(), dir.control())?.stat()? != self.stat {
            return Err(Error::new(ErrorKind::Conflict, format!("another program changed {}; try again", self.name)));
        }
        dir.remove_file(&*self.name)?;
        Ok(dir.sync()?)
    }
}

/// A package gives a second entry with one id a number after a tilde.
fn own_id(entry: &Entry) -> String {
    if entry.id().contains('~') { entry.original_id() } else { entry.id().to_owned() }
}

/// Archived sessions by the name of their package.
pub fn by_package<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> BTreeMap<&'a Arc<str>, Vec<&'a Session>> {
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for (place, session) in sessions.into_iter().filter_map(|session| Some((session.archived.as_ref()?, session))) {
        packages.entry(&place.package).or_default().push(session);
    }
    packages
}

impl Store {
    pub(crate) fn open_package(&self, name: &Arc<str>, control: &Control) -> Result<Package> {
        Package::open(&Dir::open(self.layout.packages(), control)?, name)
    }

    pub(crate) fn package_stamp(&self, name: &str, control: &Control) -> Option<u64> {
        Some(stamp(&File::open(self.layout.packages().join(name), control).ok()?.stat().ok()?))
    }

    /// Takes archived sessions out of their packages, with one rewrite for each. The caller holds the store's lock.
    pub(crate) fn drop_entries<'a>(
        &self,
        sessions: impl IntoIterator<Item = &'a Session>,
        control: &Control,
    ) -> Result<()> {
        by_package(sessions).into_iter().try_for_each(|(name, sessions)| {
            let dir = Dir::open(self.layout.packages(), &control.without_progress())?;
            Package::open(&dir, name)?.remove(&dir, &sessions)
        })
    }

    /// Finishes what a killed writer left: its temporary files go, and its last change of a name becomes durable.
    pub(crate) fn settle(&self, control: &Control) -> Result<()> {
        if let Some(dir) = pwarc_core::fs::optional(Dir::open(self.layout.packages(), control))? {
            dir.sweep()?;
            dir.sync()?;
        }
        Ok(())
    }
}
