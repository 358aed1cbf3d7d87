//! What every call needs from its caller.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, TempDir};
use pwarc_io::encryption::Identity;
use pwarc_io::place::{Place, Settings, display_name, is_url};

use crate::keys::SecretKeys;
use crate::{Error, ErrorKind, Result};

/// The control of the work, the secret keys that open encrypted archives, and the credentials for URLs.
pub struct Context {
    pub(crate) control: Control,
    keys: SecretKeys,
    places: Settings,
}

impl Context {
    /// A context with no keys and no credentials.
    pub fn new(control: &Control) -> Self {
        Self { control: control.clone(), keys: SecretKeys::new(Vec::new()), places: Settings::default() }
    }

    /// Decrypts with these secret keys. Each is a key, or the path of a file of keys. They are read when the first
    /// encrypted archive is met.
    #[must_use]
    pub fn identities(self, identities: Vec<OsString>) -> Self {
        Self { keys: SecretKeys::new(identities), ..self }
    }

    /// Reaches URLs with these credentials and endpoints.
    #[must_use]
    pub fn places(self, places: Settings) -> Self {
        Self { places, ..self }
    }

    /// The threads, memory, progress and cancellation of the work.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Whether the caller named any secret key.
    pub fn has_identity(&self) -> bool {
        self.keys.are_named()
    }

    /// The secret keys.
    ///
    /// # Errors
    /// If one cannot be read, or is not a key.
    pub fn identity(&self) -> Result<Identity> {
        self.keys.identity(&self.control)
    }

    /// The place that holds the object at `address`, and its name there. A path that is no URL gives `None`.
    ///
    /// # Errors
    /// If the URL is not valid, or there are no credentials for it.
    pub fn remote(&self, address: &Path) -> Result<Option<(Place, String)>> {
        if !is_url(address) {
            return Ok(None);
        }
        Ok(Some(Place::containing(&address.to_string_lossy(), &self.places, &self.control)?))
    }

    /// A new folder among the system's temporary files, which is removed when it is dropped.
    ///
    /// # Errors
    /// If it cannot be made.
    pub fn scratch_folder(&self) -> io::Result<TempDir> {
        Dir::open(std::env::temp_dir(), &self.control)?.temp_dir()
    }
}

/// Refuses a URL where only a path will do, which would otherwise be taken for a folder called `s3:`.
///
/// # Errors
/// [`ErrorKind::Invalid`] if `path` is a URL.
pub fn ensure_local(path: &Path) -> Result<()> {
    if is_url(path) {
        let message = format!("{} is a URL, but this must be a path on this machine", display_name(path));
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(())
}
