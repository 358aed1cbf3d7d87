//! The parity that lies beside a file or a remote object.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::ReadAt;
use pwarc_core::fs::{self, Dir, Existing, File};
use pwarc_io::ErrorKind;
use pwarc_io::parity::{self, DEFAULT_PERCENT, Parity, Report, SUFFIX, Soundness, Verdict};
use pwarc_io::place::{Place, display_name};

use crate::{Access, Context, Error, Result, Source};

/// Parity that exists.
pub struct Sidecar {
    /// The file or URL that it protects.
    protected: PathBuf,
    location: Location,
    /// It is an error if the parity is too damaged to be used.
    parity: pwarc_io::Result<Parity<Box<dyn ReadAt>>>,
}

enum Location {
    File(PathBuf),
    Remote(Place, String),
}

impl Sidecar {
    /// The parity of the file or URL `address`, if it has any.
    ///
    /// # Errors
    /// If it cannot be told whether there is parity.
    pub fn of(address: &Path, context: &Context) -> Result<Option<Self>> {
        let control = &context.control;
        let (location, source): (_, Box<dyn ReadAt>) = match context.remote(address)? {
            Some((place, name)) => {
                let name = format!("{name}{SUFFIX}");
                match place.get(&name) {
                    Ok(object) => (Location::Remote(place, name), Box::new(object.with_read_ahead())),
                    // Servers also answer "forbidden" for a missing object, and for one that a signed URL does not cover.
                    Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Credentials) => {
                        return Ok(None);
                    }
                    Err(_) if !place.is_writable() => return Ok(None),
                    Err(error) => return Err(error.into()),
                }
            }
            None => {
                let Some(path) = Self::protected_path(address, context)? else { return Ok(None) };
                // It holds no handle between reads, since Windows may refuse to delete a file that is open.
                let file = chatbox_backup::DetachedFile::open(parity::path_for(&path), control)?;
                (Location::File(path), Box::new(file))
            }
        };
        let parity = match Parity::new(source) {
            Err(error) if !matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => {
                return Err(error.into());
            }
            parity => parity,
        };
        Ok(Some(Self { protected: address.to_owned(), location, parity }))
    }

    /// Why the parity cannot be used, if it cannot.
    pub fn defect(&self) -> Option<&pwarc_io::Error> {
        self.parity.as_ref().err()
    }

    /// Its size as a percentage of the file's.
    pub fn percent(&self) -> u32 {
        self.parity.as_ref().map_or(DEFAULT_PERCENT, Parity::percent)
    }

    /// Compares the protected bytes with the parity. It gives `None` if the parity cannot be used.
    ///
    /// # Errors
    /// If either cannot be read.
    pub fn check(
        &self,
        soundness: impl FnOnce() -> io::Result<Soundness>,
        context: &Context,
    ) -> Result<Option<Report>> {
        let Ok(parity) = &self.parity else { return Ok(None) };
        let stored = Source::open_stored(&self.protected, Access::Whole, context)?;
        Ok(Some(parity.check(&stored, soundness, &context.control)?))
    }

    /// Refuses to go on with a change that would carry damage into the new file, where no parity could find it.
    pub(crate) fn ensure_no_repair_is_due(&self, context: &Context) -> Result<()> {
        match self.check(|| crate::soundness(&self.protected, context).map_err(io::Error::other), context)? {
            Some(report) if report.verdict == Verdict::Repairable => {
                Err(Error::new(crate::ErrorKind::RepairDue, format!("{}: {report}", display_name(&self.protected))))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn delete(&self, context: &Context) -> Result<()> {
        match &self.location {
            Location::Remote(place, name) => place.delete(name)?,
            Location::File(path) => {
                let path = parity::path_for(path);
                let dir = Dir::open(path.parent().unwrap_or(Path::new("")), &context.control)?;
                dir.remove_file(path.file_name().unwrap_or_default())?;
                dir.sync()?;
            }
        }
        Ok(())
    }

    /// Makes parity of the same strength for the file that has replaced the protected one. For a remote object,
    /// `uploaded` is the local file that it was made from.
    pub(crate) fn renew(self, uploaded: Option<&File>, context: &Context) -> Result<()> {
        let control = &context.control;
        match (&self.location, uploaded) {
            (Location::File(path), _) => drop(parity::protect(path, self.percent(), control)?),
            (Location::Remote(place, name), Some(uploaded)) => {
                let scratch = context.scratch_folder()?;
                let mut file = scratch.dir().create_file("parity")?;
                parity::write(uploaded, self.percent(), &mut file, control)?;
                place.put(name, &file, Existing::Replace)?;
            }
            (Location::Remote(..), None) => {}
        }
        Ok(())
    }

    /// The name under which the local file `path` has parity: its own, or for a symbolic link that of its target.
    ///
    /// # Errors
    /// If a path cannot be looked at.
    pub fn protected_path(path: &Path, context: &Context) -> Result<Option<PathBuf>> {
        for candidate in [Some(path.to_owned()), fs::canonical(path, &context.control)?].into_iter().flatten() {
            match fs::exists(parity::path_for(&candidate), &context.control) {
                Ok(true) => return Ok(Some(candidate)),
                // A name that is too long to take the suffix has no parity.
                Err(error) if error.kind() != io::ErrorKind::InvalidFilename => return Err(error.into()),
                _ => {}
            }
        }
        Ok(None)
    }
}
