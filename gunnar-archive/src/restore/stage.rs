//! The files in which a restore stages bytes until it has verified them.

use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pwarc_core::fs::{Dir, File, Lock};
use pwarc_core::{ReadAt, Span};

use crate::chain::Spool;
use crate::error::{Result, refuse};
use crate::header::Role;
use crate::payload;
use crate::view::View;

/// A locked file that is read while it grows. Readers and the writer share one handle.
pub(super) struct LockedFile(Mutex<Lock>);

impl LockedFile {
    pub fn lock(file: File) -> Result<Arc<Self>> {
        let path = file.path().to_owned();
        let Some(lock) = file.try_lock()? else {
            refuse!(Locked, "{} is locked: a server or another restore has the store open", path.display());
        };
        Ok(Arc::new(Self(Mutex::new(lock))))
    }

    pub fn get(&self) -> MutexGuard<'_, Lock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ReadAt for LockedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get().file().read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.get().file().size()
    }
}

/// Writes at the end of a [`LockedFile`].
pub(super) struct Appender {
    file: Arc<LockedFile>,
    /// `start..end` is the range written since the last [`Spool::take`].
    start: u64,
    end: u64,
}

impl Appender {
    pub fn new(file: Arc<LockedFile>, offset: u64) -> Result<Self> {
        file.get().file_mut().seek(SeekFrom::Start(offset))?;
        Ok(Self { file, start: offset, end: offset })
    }

    pub fn create(dir: &Dir, name: &str) -> Result<Self> {
        Self::new(LockedFile::lock(dir.create_file(name)?)?, 0)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.get().file_mut().write_all(bytes)?;
        self.end += bytes.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.file.get().file().sync()?)
    }
}

/// A [`Spool`] with one file for each [`Role`].
pub(super) struct Stage<'a> {
    scratch: &'a Dir,
    appenders: [Option<Appender>; 4],
}

impl<'a> Stage<'a> {
    /// New pack bytes go to `pack` if that is given. Every other file is created in `scratch` when it is first needed.
    pub fn new(scratch: &'a Dir, pack: Option<Appender>) -> Self {
        let mut appenders: [Option<Appender>; 4] = Default::default();
        appenders[Role::Pack as usize] = pack;
        Self { scratch, appenders }
    }

    pub fn appender(&mut self, role: Role) -> Result<&mut Appender> {
        Ok(match &mut self.appenders[role as usize] {
            Some(appender) => appender,
            vacant => vacant.insert(Appender::create(self.scratch, &format!("{}.part", role.file_name()))?),
        })
    }
}

impl Spool for Stage<'_> {
    fn write(&mut self, role: Role, bytes: &[u8]) -> Result<()> {
        self.appender(role)?.write(bytes)
    }

    fn take(&mut self, role: Role) -> Result<View> {
        let appender = self.appender(role)?;
        let start = std::mem::replace(&mut appender.start, appender.end);
        Ok(View::new(appender.file.clone(), Span::new(start, appender.end - start)?))
    }
}

/// Writes `bytes` as the new file `name`, with the owner and permissions of `model`; then syncs it and reads it back.
pub(super) fn write_file(dir: &Dir, name: &str, bytes: &View, model: Option<&File>) -> Result<()> {
    let mut file = dir.create_file(name)?;
    let written = payload::digest(bytes, &mut |bytes| Ok(file.write_all(bytes)?), &dir.control().without_progress())?;
    if let Some(model) = model {
        file.copy_access_from(model)?;
    }
    file.sync()?;
    Ok(file.verify(written)?)
}
