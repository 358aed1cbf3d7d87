//! A machine's handle on a backup.

use pwarc_io::encryption::Recipients;
use pwarc_io::place::Place;
use pwarc_store::Store;

use crate::error::{Error, ErrorKind, Result};
use crate::keys::Key;
use crate::objects::{Objects, Overview};
use crate::settings::Settings;

/// The backup that this machine has joined, and the store whose sessions go into it.
#[derive(Debug)]
pub struct Vault<'a> {
    pub(crate) store: &'a Store,
    pub(crate) settings: Settings,
    pub(crate) objects: Objects,
    pub(crate) recipients: Recipients,
}

impl<'a> Vault<'a> {
    /// `place` is the opened [`Settings::place`]. Nothing is read or contacted yet.
    ///
    /// # Errors
    /// If the public key in `settings` is damaged.
    pub fn new(store: &'a Store, settings: Settings, place: Place) -> Result<Self> {
        let recipients = Recipients::parse(&settings.recipient)?;
        Ok(Self { store, settings, objects: Objects { place }, recipients })
    }

    /// This machine's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn overview(&self) -> Result<Overview> {
        self.objects.overview(self.settings.authority, &self.settings.tag_key)
    }

    pub(crate) fn check_key(&self, key: &Key) -> Result<()> {
        if key.authority() != self.settings.authority {
            return Err(Error::new(
                ErrorKind::Key,
                format!("this is not the key of the backup at {}", self.objects.place),
            ));
        }
        Ok(())
    }
}
