//! Checking the whole store.

use std::path::PathBuf;

use pwarc_core::Control;

use crate::error::{Error, ErrorKind, Problem, Result};
use crate::file_row::{Check, FileRow};
use crate::protection::Upkeep;
use crate::session::Session;
use crate::status::Total;
use crate::store::Store;

/// The answer to [`Store::verify`].
#[derive(Debug, Default)]
#[must_use = "`verify` succeeds on a damaged store too; this says whether it is sound"]
#[non_exhaustive]
pub struct Verification {
    /// The packages that were checked.
    pub packages: Total,
    /// How many archived sessions they hold.
    pub sessions: usize,
    /// The packages that were damaged, and have been repaired from their parity.
    pub repaired: Vec<PathBuf>,
    /// The packages that have got new parity, because they had none or another program had rewritten them.
    pub protected: Vec<PathBuf>,
    /// What is damaged beyond repair, cannot be read, or is needed by a session and missing.
    pub problems: Vec<Problem>,
}

impl Verification {
    /// Whether every archived session is whole now.
    pub fn is_sound(&self) -> bool {
        self.problems.is_empty()
    }
}

impl Store {
    /// Reads every package to its end, repairs what its parity can, and checks that no archived session lacks a file
    /// that it needs. A store that cannot be written to is only checked.
    ///
    /// # Errors
    /// As for [`list`](Self::list). What concerns one package is a [`Problem`].
    pub fn verify(&self, control: &Control) -> Result<Verification> {
        let lock = if self.package_names(control)?.is_empty() { None } else { self.lock_if_writable(control)? };
        // Another process may have changed the packages while this one waited for the lock.
        let names = self.package_names(control)?;
        let mut verification =
            Verification { packages: names.iter().map(|(_, size)| *size).collect(), ..Default::default() };
        control.begin("verifying", verification.packages.bytes);
        for (name, size) in &names {
            let path = self.layout.packages().join(&**name);
            let upkeep = if lock.is_some() { self.maintain(name, control) } else { Ok(Upkeep::Intact) };
            let outcome = upkeep.and_then(|upkeep| {
                match upkeep {
                    Upkeep::Intact => {}
                    Upkeep::Repaired => verification.repaired.push(path.clone()),
                    Upkeep::Protected => verification.protected.push(path.clone()),
                }
                // Parity shows only that a package has not changed. Its entries were decoded if the parity is new.
                if upkeep == Upkeep::Protected { Ok(()) } else { self.check_entries(name, control) }
            });
            if let Err(error) = outcome {
                verification.problems.push(Problem { path, error: error.unless_cancelled()? });
            }
            control.advance(*size)?;
        }

        let catalog = self.catalog(control)?;
        let archived = catalog.sessions.iter().filter(|session| session.archived.is_some());
        verification.sessions = archived.clone().count();
        verification.problems.extend(archived.filter_map(|session| self.missing_file_of(session)));
        let files = catalog.files().iter().chain(catalog.companions.all());
        verification.problems.extend(files.filter_map(|file| self.changed_manifest_of(file)));
        Ok(verification)
    }

    fn missing_file_of(&self, session: &Session) -> Option<Problem> {
        let path = self.layout.packages().join(&*session.archived.as_ref()?.package);
        Some(Problem { path, error: session.check_nothing_is_missing().err()? })
    }

    fn changed_manifest_of(&self, file: &FileRow) -> Option<Problem> {
        let stored = file.stored().filter(|stored| stored.check == Check::Failed)?;
        let path = self.layout.packages().join(&*stored.package);
        let message = format!(
            "{}: the id or path of {} is damaged in the manifest; a restore goes by the session's own lines instead",
            path.display(),
            file.id
        );
        Some(Problem { path, error: Error::new(ErrorKind::Damaged, message) })
    }
}

impl Session {
    /// Fails if the session continues a file that is neither live nor archived.
    pub(crate) fn check_nothing_is_missing(&self) -> Result<()> {
        let Some(page) = &self.files.missing else { return Ok(()) };
        let message = format!("session {} continues the file of {page}, which is neither live nor archived", self.id);
        Err(Error::new(ErrorKind::NotFound, message))
    }
}
