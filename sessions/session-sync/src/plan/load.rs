//! Reads all that the decision about one session needs.

use std::io;

use pwarc_core::ReadAt;
use pwarc_core::fs::{Dir, Stat};

use super::Shard;
use super::folder::Place;
use super::jobs::Job;
use crate::disk::SESSION_LIMIT;
use crate::disk::tombstones::Tombstone;
use crate::error::Result;
use crate::merge::Baseline;

/// Memory for the two sides, which one worker reuses.
#[derive(Default)]
pub(super) struct Buffers {
    local: Vec<u8>,
    external: Vec<u8>,
}

/// A file as it was read.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    pub bytes: &'a [u8],
    /// `None` for an archived session.
    pub stat: Option<Stat>,
}

pub(super) struct Inputs<'a> {
    pub local: Option<Raw<'a>>,
    pub external: Option<Raw<'a>>,
    pub baseline: Option<Baseline>,
    pub tombstones: Vec<Tombstone>,
    /// The job's cloud copies.
    pub copies: Vec<(Stat, Vec<u8>)>,
    /// For a local file without a header, the archived copy that it might continue.
    pub archived: Option<Vec<u8>>,
    /// Likewise, the deleted copies.
    pub earlier: Vec<Vec<u8>>,
}

impl Shard<'_> {
    pub(super) fn load<'b>(&self, job: &Job<'_>, buffers: &'b mut Buffers) -> Result<Inputs<'b>> {
        let (syncer, path) = (self.context.syncer, self.folder.path.join(&job.name));
        let baseline = job.row.and_then(|row| row.baseline.as_ref()).map(|name| self.state.baseline(&job.name, name));
        let (baseline, tombstones) = (baseline.transpose()?, self.tombstones.read(job.tombstones)?);

        let local = match (job.local, &self.folder.dir) {
            (Some(Place::Live(_)), Some(dir)) => Some(read(dir, &job.name, &mut buffers.local)?),
            (Some(Place::Archived(recorded)), _) => syncer.archived(&path, recorded)?.map(|bytes| {
                buffers.local = bytes;
                Raw { bytes: &buffers.local, stat: None }
            }),
            _ => None,
        };
        let (mut external, mut copies, mut archived, mut earlier) = (None, Vec::new(), None, Vec::new());
        if let Some(dir) = &self.external {
            external = job.mirror.map(|_| read(dir, &job.name, &mut buffers.external)).transpose()?;
            for name in &job.copies {
                let mut bytes = Vec::new();
                copies.extend(read(dir, name, &mut bytes)?.stat.map(|stat| (stat, bytes)));
            }
        }
        if job.is_live() && self.folder.head(&job.name).is_none() {
            if let Some(recorded) = self.context.record.as_ref().and_then(|record| record.get(&path)) {
                archived = syncer.archived(&path, recorded)?;
            }
            earlier.extend(self.state.removed_copies(&job.name)?.into_iter().map(|(_, bytes)| bytes));
        }
        Ok(Inputs { local, external, baseline, tombstones, copies, archived, earlier })
    }
}

/// Reads the bytes that the file has at one moment. What Pi appends after that changes its stamp.
pub(super) fn read<'b>(dir: &Dir, name: &str, buffer: &'b mut Vec<u8>) -> io::Result<Raw<'b>> {
    let file = dir.open_file(name)?;
    let stat = file.stat()?;
    let too_large = |error| io::Error::new(io::ErrorKind::FileTooLarge, format!("{}: {error}", file.path().display()));
    let len = SESSION_LIMIT.check_len(stat.len).map_err(too_large)?;
    if buffer.len() < len {
        *buffer = Vec::new();
        *buffer = vec![0; len];
    }
    file.read_exact_at(&mut buffer[..len], 0)?;
    Ok(Raw { bytes: &buffer[..len], stat: Some(stat) })
}
