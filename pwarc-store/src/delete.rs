//! Deleting archived sessions for good.

use std::collections::HashSet;

use agent_session::record::{Change, LocalLock, State};
use pwarc_core::Control;
use pwarc_core::fs::{Dir, optional};

use crate::catalog::Catalog;
use crate::{Error, ErrorKind, Failure, Problem, Result, Session, Store};

/// The fewest characters of a UUID that stand for it in a deletion.
const MIN_START: usize = 8;

/// The answer to [`Store::delete`] and [`Store::plan_delete`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DeleteReport {
    /// The archived copies that are gone.
    pub deleted: Vec<Session>,
    /// The live files with the same ids, which are never touched.
    pub still_live: Vec<Session>,
    /// The ids for which nothing was deleted.
    pub failed: Vec<Failure>,
    /// What could not be read. A package among them may hold another copy of a deleted session.
    pub problems: Vec<Problem>,
}

impl Store {
    /// What [`delete`](Self::delete) would do now. Nothing is written.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn plan_delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        let catalog = self.catalog_without_saving(control)?;
        let report = catalog.choose_for_deletion(ids);
        Ok(DeleteReport { problems: catalog.problems, ..report })
    }

    /// Deletes archived sessions, with one rewrite for each package, and everything that the cache has of them.
    ///
    /// An id takes every archived version of that session's file; a [key](Session::key) with a tag takes one. Only a
    /// UUID may be cut short, to eight characters at least. After an error or a kill, run it again.
    ///
    /// # Errors
    /// If the store cannot be listed, locked or rewritten, or the cache cannot be purged. An id that names no archived
    /// session, or those of several files, is a [`Failure`].
    pub fn delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        let _lock = self.lock(control)?;
        self.settle(control)?;
        let mut catalog = self.catalog(control)?;
        let report = catalog.choose_for_deletion(ids);
        let doomed: Vec<_> = report.deleted.iter().collect();
        if !doomed.is_empty() {
            // Before, since no rerun finds a session once it is gone; and after, since others may be reading it.
            self.purge_extracted(&doomed, control)?;
            LocalLock::acquire(&self.environment, control)?.record(self.root(), catalog.farewells(&doomed))?;
            self.drop_entries(doomed.iter().copied(), control)?;
            self.purge_extracted(&doomed, control)?;
            catalog = self.catalog(control)?;
        }
        catalog.not_purged.map_or(Ok(()), Err)?;
        optional(Dir::open(self.layout.catalog(), control))?.map_or(Ok(()), |dir| dir.sync())?;
        Ok(DeleteReport { problems: catalog.problems, ..report })
    }
}

impl Catalog {
    fn choose_for_deletion(&self, ids: &[impl AsRef<str>]) -> DeleteReport {
        let (mut report, mut seen) = (DeleteReport::default(), HashSet::new());
        for id in ids.iter().map(AsRef::as_ref) {
            match self.resolve(id).and_then(|copies| surely_meant(id, copies)).and_then(one_archived_file) {
                Ok(copies) => {
                    for copy in copies.into_iter().filter(|copy| seen.insert(std::ptr::from_ref(*copy))) {
                        if copy.archived.is_some() { &mut report.deleted } else { &mut report.still_live }
                            .push(copy.clone());
                    }
                }
                Err(error) => report.failed.push(Failure { id: id.to_owned(), error }),
            }
        }
        report
    }

    /// What to tell the sync about files whose last archived copies are `leaving`, and that are not live either: it
    /// must neither ask for their bytes nor take them for deleted on every machine.
    pub(crate) fn farewells<'a>(&self, leaving: &[&'a Session]) -> impl Iterator<Item = Change<'a>> + use<'a> {
        let tags: HashSet<_> = leaving.iter().map(|session| (&session.id, session.tag())).collect();
        let is_last = |session: &&&Session| {
            !session.path.exists() && self.archived_at(session).all(|copy| tags.contains(&(&copy.id, copy.tag())))
        };
        // The newest version comes first, and the last row counts.
        let last = leaving.iter().filter(is_last).rev();
        last.filter_map(|session| session.change(&session.path, State::Deleted)).collect::<Vec<_>>().into_iter()
    }
}

/// `copies`, unless `key` could be the whole id of a session that is gone: deleting `fix` twice must spare `fix-2`.
fn surely_meant<'a>(key: &str, copies: Vec<&'a Session>) -> Result<Vec<&'a Session>> {
    let id = &copies[0].id;
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    // A key that is no start of the id has matched by its tag.
    if key == id || !id.starts_with(key) || (is_uuid && key.len() >= MIN_START) {
        return Ok(copies);
    }
    let rule = format!("deleting takes whole ids, or at least {MIN_START} characters of a UUID");
    Err(Error::new(ErrorKind::Invalid, format!("{key:?} is only the start of {id:?}; {rule}")))
}

/// `copies`, if those that are archived are versions of one file. A custom id is only unique within its project.
fn one_archived_file(copies: Vec<&Session>) -> Result<Vec<&Session>> {
    let (id, archived) = (&copies[0].id, copies.iter().filter(|copy| copy.archived.is_some()));
    match archived.clone().map(|copy| &copy.path).collect::<HashSet<_>>().len() {
        0 => Err(Error::new(ErrorKind::NotFound, format!("session {id} is live, and only archived ones are deleted"))),
        1 => Ok(copies),
        _ => {
            let keys: Vec<_> = archived.map(|copy| format!("{} ({})", copy.key(), copy.path.display())).collect();
            Err(Error::new(
                ErrorKind::Ambiguous,
                format!("several files have the id {id}; name one: {}", keys.join(", ")),
            ))
        }
    }
}
