//! A file and its parity as local files. Those of a URL are downloaded first, because parity is read in no useful order.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pwarc_any::Sidecar;
use pwarc_core::fs::{Existing, File, TempDir};
use pwarc_io::parity::{self, SUFFIX};
use pwarc_io::place::{Object, Place, Settings, display_name};

use crate::context::Context;

pub struct LocalCopy {
    path: PathBuf,
    remote: Option<Remote>,
}

struct Remote {
    place: Place,
    name: String,
    object: Object,
    _scratch: TempDir,
}

impl LocalCopy {
    pub fn of(address: &Path, context: &Context) -> Result<Self> {
        let Some((place, name)) = context.archives.remote(address)? else {
            File::open(address, &context.control)?;
            let path = Sidecar::protected_path(address, &context.archives)?.unwrap_or_else(|| address.to_owned());
            return Ok(Self { path, remote: None });
        };
        ensure!(place.is_writable(), "{} is on a web server, which can only be read", display_name(address));
        let scratch = context.archives.scratch_folder()?;
        let folder = Place::open(scratch.dir().path(), &Settings::default(), &context.control)?;
        let object = place.get(&name)?.with_read_ahead();
        folder.put("copy", &object, Existing::Refuse)?;
        let parity_name = format!("{name}{SUFFIX}");
        if place.exists(&parity_name)? {
            folder.put(&format!("copy{SUFFIX}"), &place.get(&parity_name)?.with_read_ahead(), Existing::Refuse)?;
        }
        let path = scratch.dir().path().join("copy");
        Ok(Self { path, remote: Some(Remote { place, name, object, _scratch: scratch }) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Uploads the file, if it came from a URL.
    pub fn publish_file(&self, context: &Context) -> Result<()> {
        if let Some(Remote { place, name, object, .. }) = &self.remote {
            object.ensure_current()?;
            place.put(name, &File::open(&self.path, &context.control)?, Existing::Replace)?;
        }
        Ok(())
    }

    /// Uploads the parity, if the file came from a URL.
    pub fn publish_parity(&self, context: &Context) -> Result<()> {
        if let Some(Remote { place, name, .. }) = &self.remote {
            let file = File::open(parity::path_for(&self.path), &context.control)?;
            place.put(&format!("{name}{SUFFIX}"), &file, Existing::Replace)?;
        }
        Ok(())
    }

    /// Copies the file to a free name beside it, such as `FILE.damaged`, and gives that name.
    pub fn keep_damaged(&self, context: &Context) -> Result<String> {
        let (place, name) = match &self.remote {
            Some(remote) => (remote.place.clone(), remote.name.clone()),
            None => {
                let folder = self.path.parent().unwrap_or(Path::new(""));
                let name = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (Place::open(folder, &Settings::default(), &context.control)?, name)
            }
        };
        let mut free = format!("{name}.damaged");
        let mut number = 1;
        while place.exists(&free)? {
            number += 1;
            free = format!("{name}.damaged-{number}");
        }
        place.put(&free, &File::open(&self.path, &context.control)?, Existing::Refuse)?;
        Ok(free)
    }
}
