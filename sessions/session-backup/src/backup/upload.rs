//! Putting the new bytes of files into packs.

use std::io::{self, Read};

use pwarc_core::{Control, Digest, Pipeline};
use pwarc_format::{Compression, NewEntry};
use pwarc_store::transfer::{FileReader, OpenedFile};

use super::Source;
use super::plan::{Base, Task};
use crate::error::{Error, Result};
use crate::index::{Piece, SESSION_FIELD, matching_pieces, total_len};
use crate::layout::Role;
use crate::vault::Vault;

/// The most content in one pack, and so in one piece. It is held in memory until the pack is written.
const PACK_BYTES: u64 = 36 << 20;
/// The most pieces in one pack, which keeps its manifest quick to fetch.
const PACK_PIECES: usize = 2000;
/// How many packs are made at once, and the memory that compressing each may use.
const PACKS_AT_ONCE: usize = 2;
const COMPRESSION_MEMORY: u64 = 96 << 20;

/// Where the bytes of one file are.
pub struct StoredFile {
    pub pieces: Vec<Piece>,
    /// The slot of the earlier version that it only adds to, if it may take that one's place.
    pub slot: Option<usize>,
}

/// Some files whose packs are all written.
#[derive(Default)]
pub struct Uploaded<'a> {
    pub files: Vec<(Task<'a>, Result<StoredFile>)>,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Vault<'_> {
    /// Carries out `tasks`, and hands them to `done` in groups.
    pub(super) fn upload<'a>(
        &self,
        tasks: Vec<Task<'a>>,
        control: &Control,
        done: impl FnMut(Uploaded<'a>) -> Result<()>,
    ) -> Result<()> {
        control.begin("backing up", tasks.iter().map(Task::expected_bytes).sum());
        let groups = into_groups(tasks);
        let outer = control.clone().with_threads(control.threads().min(PACKS_AT_ONCE));
        let inner = control
            .shared_among(outer.threads().min(groups.len()))
            .with_memory(COMPRESSION_MEMORY.min(control.memory()));
        let upload_group = |tasks: Vec<Task<'a>>| {
            let mut packer = Packer {
                vault: self,
                control: &inner,
                waiting: Vec::new(),
                waiting_bytes: 0,
                uploaded: Uploaded::default(),
            };
            let mut reader = self.store.file_reader(&inner);
            for task in tasks {
                let expected_bytes = task.expected_bytes();
                packer.add(task, &mut reader)?;
                control.advance(expected_bytes)?;
            }
            packer.write_pack()?;
            Ok(packer.uploaded)
        };
        Pipeline::new(&outer).jobs(groups).run(upload_group, done)
    }
}

/// Splits `tasks` into groups that fill about one pack each. The files of one session stay together.
fn into_groups(tasks: Vec<Task<'_>>) -> Vec<Vec<Task<'_>>> {
    let sessions = tasks.chunk_by(|a, b| std::ptr::eq(a.item, b.item));
    let sessions: Vec<_> =
        sessions.map(|tasks| (tasks.len(), tasks.iter().map(Task::expected_bytes).sum::<u64>())).collect();
    let mut tasks = tasks.into_iter();
    let mut groups: Vec<Vec<_>> = Vec::new();
    let mut group_bytes = 0;
    for (count, bytes) in sessions {
        match groups.last_mut().filter(|group| group_bytes + bytes <= PACK_BYTES && group.len() + count <= PACK_PIECES)
        {
            Some(group) => {
                group.extend(tasks.by_ref().take(count));
                group_bytes += bytes;
            }
            None => {
                groups.push(tasks.by_ref().take(count).collect());
                group_bytes = bytes;
            }
        }
    }
    groups
}

/// Collects pieces, and writes a pack whenever it has enough.
struct Packer<'a, 'v> {
    vault: &'v Vault<'v>,
    control: &'v Control,
    /// The pieces of the next pack, each with the position of its file in `uploaded`.
    waiting: Vec<(usize, NewEntry<'static>)>,
    waiting_bytes: u64,
    uploaded: Uploaded<'a>,
}

impl<'a> Packer<'a, '_> {
    /// A file that cannot be read fails alone. Only a pack that cannot be written is an error.
    fn add(&mut self, task: Task<'a>, reader: &mut FileReader<'_>) -> Result<()> {
        let position = self.uploaded.files.len();
        let path = &task.file.record.path;
        let failure =
            |error: Error| Ok::<_, Error>(error.unless_cancelled()?.about(format_args!("{path} is not backed up")));
        let (opened, digest) = match &task.file.source {
            Source::Store(file) => (reader.open(file).map_err(Error::from), file.archived_digest()),
            Source::Note(note) => (note.open(self.control), None),
        };
        let start = opened.and_then(|opened| Ok((best_start(&task.bases, &opened, digest)?, opened)));
        let (stored, opened) = match start {
            Ok(start) => start,
            Err(error) => {
                let error = failure(error)?;
                self.uploaded.files.push((task, Err(error)));
                return Ok(());
            }
        };
        let offset = total_len(&stored.pieces);
        self.uploaded.files.push((task, Ok(stored)));
        if offset < opened.size()
            && let Err(error) = self.add_pieces(position, &opened, offset)?
        {
            self.uploaded.files[position].1 = Err(failure(error.into())?);
        }
        Ok(())
    }

    /// Adds the bytes of `opened` from `offset` on. The inner error is that of reading them.
    fn add_pieces(&mut self, position: usize, opened: &OpenedFile<'_>, mut offset: u64) -> Result<io::Result<()>> {
        let mut reader = match opened.bytes_from(offset) {
            Ok(reader) => reader,
            Err(error) => return Ok(Err(error)),
        };
        while offset < opened.size() {
            let len = PACK_BYTES.min(opened.size() - offset);
            if self.waiting_bytes + len > PACK_BYTES || self.waiting.len() >= PACK_PIECES {
                self.write_pack()?;
            }
            let mut bytes = vec![0; len as usize];
            if let Err(error) = reader.read_exact(&mut bytes) {
                return Ok(Err(error));
            }
            let task = &self.uploaded.files[position].0;
            let record = &task.file.record;
            let path = if offset == 0 { record.path.clone() } else { format!("{}.from-{offset:012}", record.path) };
            let entry = NewEntry::bytes(&record.id, path, bytes).field("mtimeMs", record.modified);
            self.waiting.push((position, entry.field(SESSION_FIELD, task.item.about.id.clone())));
            self.waiting_bytes += len;
            offset += len;
        }
        Ok(Ok(()))
    }

    fn write_pack(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (positions, entries): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
        let Vault { objects, recipients, .. } = self.vault;
        let (name, summary, written) =
            objects.write(Role::Pack, &Compression::dense(), recipients, self.control, |writer| writer.add(entries))?;
        for (position, entry) in positions.into_iter().zip(&summary.entries) {
            if let Ok(stored) = &mut self.uploaded.files[position].1 {
                stored.pieces.push(Piece { pack: name.digest, sha256: entry.sha256(), len: entry.size() });
            }
        }
        self.uploaded.read_bytes += std::mem::take(&mut self.waiting_bytes);
        self.uploaded.written_bytes += written;
        Ok(())
    }
}

/// The longest run of stored pieces that `opened` starts with. `digest` is that of the whole file, if it is known.
fn best_start(bases: &[Base], opened: &OpenedFile<'_>, digest: Option<Digest>) -> Result<StoredFile> {
    let mut best = StoredFile { pieces: Vec::new(), slot: None };
    for base in bases {
        let matching = match base.pieces[..] {
            [only] if Some(only.sha256) == digest => 1,
            [first, ..] if first.len > opened.size() => 0,
            _ => matching_pieces(&base.pieces, opened.bytes_from(0)?)?,
        };
        if matching == base.pieces.len() {
            best.slot = best.slot.or(base.free_slot);
        }
        let start = &base.pieces[..matching.min(base.usable)];
        if total_len(start) > total_len(&best.pieces) {
            best.pieces = start.to_vec();
        }
    }
    Ok(best)
}
