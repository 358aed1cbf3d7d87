//! What a machine keeps to make backups. None of it can read one.

use std::fmt;
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use pwarc_core::fs::{Dir, Existing, File, optional};
use pwarc_core::{Control, Limit};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::keys::{PublicKey, Signer, TagKey};

const FILE: &str = "settings.json";
const FILE_SIZE: Limit = Limit::new("the size of the backup's settings", 1 << 20);

/// The folder of this machine's settings and state.
pub(crate) fn folder(environment: &Environment) -> PathBuf {
    environment.local_state_dir().join("backup")
}

/// This machine's part in a backup, as [`init`](crate::init) has set it up.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub(crate) place: String,
    pub(crate) key_file: PathBuf,
    pub(crate) machine: String,
    pub(crate) excluded: Vec<String>,
    pub(crate) recipient: String,
    pub(crate) authority: PublicKey,
    pub(crate) signer: Signer,
    pub(crate) tag_key: TagKey,
}

impl Settings {
    /// Reads this machine's settings.
    ///
    /// # Errors
    /// [`ErrorKind::NotSetUp`] if there are none or they are damaged, and those of reading.
    pub fn read(environment: &Environment, control: &Control) -> Result<Self> {
        let path = folder(environment).join(FILE);
        let Some(file) = optional(File::open(&path, control))? else {
            return Err(Error::new(ErrorKind::NotSetUp, "no backup is set up on this machine"));
        };
        serde_json::from_slice(pwarc_core::json::strip_bom(&file.read_all(FILE_SIZE)?))
            .map_err(|error| Error::new(ErrorKind::NotSetUp, format!("{} is damaged: {error}", path.display())))
    }

    pub(crate) fn write(&self, dir: &Dir) -> Result<()> {
        let json =
            serde_json::to_vec_pretty(self).map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))?;
        Ok(dir.write(FILE, &json, Existing::Replace)?)
    }

    /// The folder or URL of the backup.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// Where the secret key was when the backup was set up. It need not be there any more.
    pub fn key_file(&self) -> &Path {
        &self.key_file
    }

    /// The name under which this machine's sessions are listed.
    pub fn machine(&self) -> &str {
        &self.machine
    }

    /// The folders whose projects are left out.
    pub fn excluded(&self) -> &[String] {
        &self.excluded
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("machine", &self.machine).finish_non_exhaustive()
    }
}
