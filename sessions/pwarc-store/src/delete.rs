//! Deleting archived sessions for good.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use archive_record::{Change, LocalLock, State};
use pwarc_core::Control;
use pwarc_core::fs::{Dir, optional};

use crate::catalog::Catalog;
use crate::companions::with_folders;
use crate::session::is_uuid;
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
    /// How many archived companion files went with them, such as the transcripts of their subagents.
    pub companions: usize,
    /// The folders with a deleted session's name that lie where its file was. They are never touched.
    pub left_behind: Vec<PathBuf>,
    /// The files of pi-web's index in the store's cache, if it names a deleted session. They are removed, and pi-web
    /// has to rebuild them.
    pub pi_web_index: Vec<PathBuf>,
    /// The ids for which nothing was deleted.
    pub failed: Vec<Failure>,
    /// What could not be read. A package among them may hold another copy of a deleted session.
    pub problems: Vec<Problem>,
}

impl Store {
    /// What [`delete`](Self::delete) would do now. Nothing is written.
    ///
    /// # Errors
    /// As for [`list`](Self::list), and the conflict of [`delete`](Self::delete).
    pub fn plan_delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        let catalog = self.catalog_without_saving(control)?;
        let report = self.report_deletion(&catalog, ids, control)?;
        Ok(DeleteReport { problems: catalog.problems, ..report })
    }

    /// Deletes archived sessions, with one rewrite for each package. Their companion files go too, and everything
    /// that the cache has of them, for which pi-web's whole index is removed if it names one.
    ///
    /// An id takes every archived version of that session's file; a [key](Session::key) with a tag takes one. Only a
    /// UUID may be cut short, to eight characters at least. After an error or a kill, run it again.
    ///
    /// # Errors
    /// If the store cannot be listed, locked or rewritten, or the cache cannot be purged. An id that names no archived
    /// session, or those of several files, is a [`Failure`].
    /// [`ErrorKind::Conflict`], before anything is deleted, if removing pi-web's index would lose what is hidden there.
    pub fn delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        let _lock = self.lock(control)?;
        self.settle(control)?;
        let mut catalog = self.catalog(control)?;
        let report = self.report_deletion(&catalog, ids, control)?;
        let doomed: Vec<_> = report.deleted.iter().collect();
        if !doomed.is_empty() {
            let companions = catalog.companions_leaving(&doomed);
            // Before, since no rerun finds a session once it is gone; and after, since others may be reading it.
            let purge = || {
                self.purge_extracted(&[&doomed[..], &companions].concat(), control)?;
                self.purge_pi_web_index(&doomed, control)
            };
            purge()?;
            self.drop_entries(companions.iter().copied(), control)?;
            LocalLock::acquire(&self.environment, control)?.record(self.root(), catalog.farewells(&doomed))?;
            self.drop_entries(doomed.iter().copied(), control)?;
            purge()?;
            drop(catalog);
            catalog = self.catalog(control)?;
        }
        catalog.not_purged.map_or(Ok(()), Err)?;
        optional(Dir::open(self.layout.catalog(), control))?.map_or(Ok(()), |dir| dir.sync())?;
        Ok(DeleteReport { problems: catalog.problems, ..report })
    }

    fn report_deletion(&self, catalog: &Catalog, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        let mut report = catalog.choose_for_deletion(ids);
        if !report.deleted.is_empty() {
            let folders = with_folders(&report.deleted, control)?.into_iter().map(|(_, folder)| folder);
            report.left_behind = folders.collect::<BTreeSet<_>>().into_iter().collect();
            let doomed: Vec<_> = report.deleted.iter().collect();
            report.companions = catalog.companions_leaving(&doomed).len();
            report.pi_web_index = self.pi_web_index_of(&doomed, control)?;
        }
        Ok(report)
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
        // The newest version comes first, and the last row counts.
        let last = self.last_copies(leaving).into_iter().filter(|session| !session.path.exists()).rev();
        last.filter_map(|session| session.change(&session.path, State::Deleted))
    }

    /// Those of `leaving` whose file has no archived copy that stays.
    fn last_copies<'a>(&self, leaving: &[&'a Session]) -> Vec<&'a Session> {
        let tags: HashSet<_> = leaving.iter().map(|session| (&session.id, session.tag())).collect();
        let is_last = |session: &&Session| self.archived_at(session).all(|copy| tags.contains(&(&copy.id, copy.tag())));
        leaving.iter().copied().filter(is_last).collect()
    }

    /// The companion files that no archived session has once `leaving` are gone.
    fn companions_leaving(&self, leaving: &[&Session]) -> Vec<&Session> {
        let mut seen = HashSet::new();
        let owners = self.last_copies(leaving).into_iter().filter(|session| seen.insert(session.path_bytes()));
        owners.flat_map(|session| self.companions.of(session)).collect()
    }
}

/// `copies`, unless `key` could be the whole id of a session that is gone: deleting `fix` twice must spare `fix-2`.
fn surely_meant<'a>(key: &str, copies: Vec<&'a Session>) -> Result<Vec<&'a Session>> {
    let id = &copies[0].id;
    // A key that is no start of the id has matched by its tag.
    if key == id || !id.starts_with(key) || (is_uuid(id) && key.len() >= MIN_START) {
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
