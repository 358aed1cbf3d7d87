//! Reads all that the decision about one session needs.

use std::io;

use pwarc_core::ReadAt;
use pwarc_core::fs::{Dir, Stat};

use super::folder::{Folder, Place};
use super::job::Job;
use super::planner::Planner;
use crate::disk::edits::Edits;
use crate::disk::files::SESSION_LIMIT;
use crate::disk::tombstones::Tombstone;
use crate::error::Result;
use crate::merge::Baseline;

/// The most memory that a worker keeps for each side between two sessions.
pub(super) const KEPT_BUFFER: usize = 16 << 20;

/// Memory for the two sides, which one worker reuses.
#[derive(Default)]
pub(super) struct Buffers {
    local: Vec<u8>,
    mirror: Vec<u8>,
}

impl Buffers {
    /// Frees the memory of a large session, which every worker would otherwise keep until the end.
    pub fn release_if_large(&mut self) {
        for buffer in [&mut self.local, &mut self.mirror] {
            if buffer.capacity() > KEPT_BUFFER {
                *buffer = Vec::new();
            }
        }
    }
}

/// A file as it was read.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    pub bytes: &'a [u8],
    /// `None` for an archived session.
    pub stat: Option<Stat>,
}

#[derive(Default)]
pub(super) struct Inputs<'a> {
    pub local: Option<Raw<'a>>,
    pub mirror: Option<Raw<'a>>,
    pub baseline: Option<Baseline>,
    /// In the order of their names in the job.
    pub tombstones: Vec<Tombstone>,
    pub edits: Edits,
    /// In the order of their names in the job.
    pub cloud_copies: Vec<(Stat, Vec<u8>)>,
    /// For a local file without a header, the archived copy that it might continue.
    pub archived_copy: Option<Vec<u8>>,
    /// For a local file without a header, the deleted copies that it might continue.
    pub deleted_copies: Vec<Vec<u8>>,
}

impl Planner<'_> {
    pub(super) fn load<'b>(&self, job: &Job<'_>, buffers: &'b mut Buffers) -> Result<Inputs<'b>> {
        let syncer = self.context.syncer;
        let path = self.folder.path.join(&job.name);
        let baseline_name = job.row.and_then(|row| row.baseline.as_ref());
        let mut inputs = Inputs {
            baseline: baseline_name.map(|name| self.state.baseline(&job.name, name)).transpose()?,
            tombstones: self.records.read_tombstones(job.records)?,
            edits: self.records.read_edits(job.records)?,
            ..Inputs::default()
        };
        match &job.local {
            Some(Place::Live(_)) => {
                let gone = || io::Error::new(io::ErrorKind::NotFound, "its folder was removed during the sync");
                let dir = Folder::open(syncer, &self.folder.path)?.ok_or_else(gone)?;
                inputs.local = Some(read(&dir, &job.name, &mut buffers.local)?);
            }
            Some(Place::Archived(recorded)) => {
                if let Some(bytes) = syncer.archives.read(&path, recorded)? {
                    buffers.local = bytes;
                    inputs.local = Some(Raw { bytes: &buffers.local, stat: None });
                }
            }
            None => {}
        }
        if let Some(dir) = &self.mirror_dir {
            if job.mirror.is_some() {
                inputs.mirror = Some(read(dir, &job.name, &mut buffers.mirror)?);
            }
            for name in &job.cloud_copies {
                let mut bytes = Vec::new();
                let stat = read(dir, name, &mut bytes)?.stat;
                inputs.cloud_copies.extend(stat.map(|stat| (stat, bytes)));
            }
        }
        if job.is_live() && self.folder.head(&job.name).is_none() {
            if let Some(recorded) = self.context.recorded(&path) {
                inputs.archived_copy = syncer.archives.read(&path, recorded)?;
            }
            inputs.deleted_copies = self.state.removed_copies(&job.name)?.into_iter().map(|(_, bytes)| bytes).collect();
        }
        Ok(inputs)
    }
}

/// Reads the bytes that the file has at one moment. What Pi appends after that changes its stamp.
pub(super) fn read<'b>(dir: &Dir, name: &str, buffer: &'b mut Vec<u8>) -> io::Result<Raw<'b>> {
    let file = dir.open_file(name)?;
    let stat = file.stat()?;
    let too_large = |error| io::Error::new(io::ErrorKind::FileTooLarge, format!("{}: {error}", file.path().display()));
    let len = SESSION_LIMIT.check_len(stat.len).map_err(too_large)?;
    if buffer.len() < len {
        // Free the old buffer first, so that the two never take memory together.
        *buffer = Vec::new();
        *buffer = vec![0; len];
    }
    file.read_exact_at(&mut buffer[..len], 0)?;
    Ok(Raw { bytes: &buffer[..len], stat: Some(stat) })
}
