//! Writes the files of a restore, a package at a time. Many new files in one folder share their syncs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Batch, Dir, Existing};

use super::write::{Target, modified};
use super::{Outcome, RestoreReport};
use crate::package::{Package, by_package};
use crate::read::copy;
use crate::{Error, Result, Session, Store};

/// Up to this many files of a package in one folder are each synced alone.
const SINGLY_UP_TO: usize = 16;

/// Sessions and where they go, by the index of their entry.
type Jobs<'a> = BTreeMap<usize, (&'a Session, &'a Path)>;

impl Store {
    pub(crate) fn write_files(
        &self,
        targets: &[(&Session, PathBuf)],
        report: &mut RestoreReport,
        control: &Control,
    ) -> Result<()> {
        control.begin("restoring", targets.iter().map(|(session, _)| session.size).sum());
        for folder in targets.iter().map(|(_, path)| split(path).0).collect::<BTreeSet<_>>() {
            // Tidying must not stop the restore.
            let _ = Dir::open(folder, control).and_then(|dir| dir.sweep());
        }
        let paths: BTreeMap<_, _> =
            targets.iter().map(|(session, path)| (std::ptr::from_ref(*session), &**path)).collect();
        for (name, sessions) in by_package(targets.iter().map(|(session, _)| *session)) {
            let package = self.open_package(name, &control.without_progress())?;
            let places = sessions.iter().map(|&session| (session, paths[&std::ptr::from_ref(session)]));
            let jobs: Jobs<'_> = package.indexes_of(sessions.iter().copied())?.into_iter().zip(places).collect();
            for (index, outcome) in write_package(&package, &jobs, control)? {
                report.add(jobs[&index].0, jobs[&index].1, outcome)?;
            }
        }
        Ok(())
    }
}

fn write_package(package: &Package, jobs: &Jobs<'_>, control: &Control) -> Result<BTreeMap<usize, Result<Outcome>>> {
    let (mut folders, mut outcomes) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    jobs.iter().for_each(|(&index, (_, path))| folders.entry(split(path).0).or_default().push(index));
    for (folder, indexes) in folders.iter().filter(|(_, indexes)| indexes.len() > SINGLY_UP_TO) {
        match write_together(package, jobs, folder, indexes, control) {
            Ok(written) => outcomes.extend(written.into_iter().map(|index| (index, Ok(Outcome::Written)))),
            // Writing them singly finishes the work, or tells which of them fails and why.
            Err(error) => drop(error.unless_cancelled()?),
        }
    }
    let left: Vec<_> = jobs.keys().copied().filter(|index| !outcomes.contains_key(index)).collect();
    let singly = |(): &mut (), index, content: &mut dyn BufRead| {
        let (session, path) = jobs[&index];
        let (folder, name) = split(path);
        let outcome = Target { dir: &Dir::create(folder, control)?, name, control }.restore(session, content)?;
        control.advance(session.size)?;
        Ok(outcome)
    };
    outcomes.extend(package.read_each(&left, || (), singly)?);
    Ok(outcomes)
}

/// Durably writes those of `indexes` that are sound and whose name in `folder` is free, and says which they are.
fn write_together(
    package: &Package,
    jobs: &Jobs<'_>,
    folder: &Path,
    indexes: &[usize],
    control: &Control,
) -> Result<Vec<usize>> {
    let batch = Dir::create(folder, control)?.batch()?;
    let staged =
        package.read_each(indexes, || (), |(), index, content| stage(&batch, jobs[&index], content, control))?;
    batch.commit()?;
    Ok(staged.into_iter().filter_map(|(index, outcome)| outcome.is_ok().then_some(index)).collect())
}

fn stage(batch: &Batch, job: (&Session, &Path), content: &mut dyn BufRead, control: &Control) -> Result<()> {
    let (session, path) = job;
    let mut out = batch.create(split(path).1, Existing::Refuse)?;
    copy(content, &mut out, control)?;
    modified(session).map(|time| out.file().set_modified(time)).transpose()?;
    session.sha256().map(|digest| out.file().verify(digest)).transpose()?;
    out.finish();
    control.advance(session.size).map_err(Error::from)
}

/// The folder and the name of `path`.
fn split(path: &Path) -> (&Path, &Path) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().as_ref())
}
