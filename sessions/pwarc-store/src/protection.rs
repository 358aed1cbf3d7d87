//! The parity file beside each package, from which damage to the package is repaired.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Stat, optional};
use pwarc_io::parity::{self, Soundness, Verdict};

use crate::error::{Error, ErrorKind, Problem, Result};
use crate::layout::is_package_name;
use crate::store::Store;

/// The size of the parity, as a percentage of the package's.
const PERCENT: u32 = 2;

/// What [`Store::maintain`] has found and done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Upkeep {
    /// The package matched its parity.
    Intact,
    /// The package was damaged, and is whole again.
    Repaired,
    /// The package is sound, and has got new parity.
    Protected,
}

fn parity_name(package: &str) -> String {
    format!("{package}{}", parity::SUFFIX)
}

impl Store {
    fn package_path(&self, name: &str) -> PathBuf {
        self.layout.packages().join(name)
    }

    /// Writes the parity of a package that is known to be as it should be.
    pub(crate) fn protect(&self, name: &str, control: &Control) -> Result<()> {
        parity::protect(self.package_path(name), PERCENT, &control.without_progress())?;
        Ok(())
    }

    /// Durably removes a package's parity, from which a session that is about to be removed could be rebuilt.
    pub(crate) fn unprotect(&self, dir: &Dir, name: &str) -> Result<()> {
        if optional(dir.remove_file(parity_name(name)))?.is_some() {
            dir.sync()?;
        }
        Ok(())
    }

    /// Repairs the package if it is damaged and its parity allows, and says whether it did. A reader calls this when
    /// something has gone wrong, and reports its own error if this does not help.
    pub(crate) fn try_repair(&self, name: &Arc<str>, control: &Control) -> bool {
        self.compare_and_repair(name, control).is_ok_and(|report| report.verdict == Verdict::Repairable)
    }

    pub(crate) fn compare_and_repair(&self, name: &Arc<str>, control: &Control) -> pwarc_io::Result<parity::Report> {
        let control = control.without_progress();
        let soundness = || match self.check_entries(name, &control) {
            Ok(()) => Ok(Soundness::Sound),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(io::Error::from(error)),
            Err(_) => Ok(Soundness::Damaged),
        };
        parity::repair(self.package_path(name), soundness, &control)
    }

    /// Decodes every entry of the package, and gives the first damage as an error.
    pub(crate) fn check_entries(&self, name: &Arc<str>, control: &Control) -> Result<()> {
        self.open_package(name, &control.without_progress())?.check_entries()
    }

    /// Leaves the package sound and with parity that matches it, or says why that cannot be. The caller holds the
    /// store's lock.
    pub(crate) fn maintain(&self, name: &Arc<str>, control: &Control) -> Result<Upkeep> {
        use pwarc_io::ErrorKind::{Damaged, NotFound};
        match self.compare_and_repair(name, control) {
            Ok(report) if report.verdict == Verdict::Intact => return Ok(Upkeep::Intact),
            Ok(report) if report.verdict == Verdict::Repairable => return Ok(Upkeep::Repaired),
            // Another program has rewritten the package. The old parity may hold what it removed, so that goes now.
            Ok(report) if report.verdict == Verdict::Stale => {
                self.unprotect(&Dir::open(self.layout.packages(), control)?, name)?;
            }
            Ok(report) => {
                return Err(Error::new(ErrorKind::Damaged, format!("{}: {report}", self.package_path(name).display())));
            }
            // The parity is missing, or is too damaged to be of use.
            Err(error) if matches!(error.kind(), NotFound | Damaged) => {}
            Err(error) => return Err(error.into()),
        }
        self.check_entries(name, control)?;
        self.protect(name, control)?;
        Ok(Upkeep::Protected)
    }

    /// Gives parity to the packages that have none or have changed since they got it, and removes the parity of
    /// packages that another program has removed. The caller holds the store's lock.
    ///
    /// Damage is left for the catalog to report. What else goes wrong is given back.
    pub(crate) fn protect_packages(&self, control: &Control) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        let Some(dir) = optional(Dir::open(self.layout.packages(), control))? else { return Ok(problems) };
        for (name, _) in dir.entries()? {
            let Some(name) = name.to_str() else { continue };
            let outcome = match name.strip_suffix(parity::SUFFIX).filter(|name| is_package_name(name.as_ref())) {
                Some(package) if dir.stat(package)?.is_none() => self.unprotect(&dir, package),
                None if is_package_name(name.as_ref()) => self.protect_if_changed(&dir, &name.into(), control),
                _ => Ok(()),
            };
            if let Err(error) = outcome
                && !matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
            {
                problems.push(Problem { path: dir.path().join(name), error: error.unless_cancelled()? });
            }
        }
        Ok(problems)
    }

    fn protect_if_changed(&self, dir: &Dir, name: &Arc<str>, control: &Control) -> Result<()> {
        let modified = |stat: Option<Stat>| stat.map(|stat| stat.modified);
        if modified(dir.stat(parity_name(name))?) >= modified(dir.stat(&**name)?) {
            return Ok(());
        }
        if self.maintain(name, control)? != Upkeep::Protected {
            // The two were only copied in the other order. A new time spares the next pass the comparison.
            dir.open_file_mut(parity_name(name))?.set_modified(SystemTime::now())?;
        }
        Ok(())
    }
}
