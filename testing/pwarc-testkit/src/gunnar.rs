//! Writes a git store as its server does: a pack, then a journal row, then a ref frame.
//!
//! The logs have the Arrow framing and the buffers of the real ones, but their schemas name no columns.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::Rng;

/// The folder of the store in its repository.
pub const STORE: &str = "gunnar-git.znippy";

/// A store that is taking pushes.
#[derive(Debug)]
pub struct Server {
    dir: PathBuf,
    cursor: u64,
    refs: Vec<(String, Option<String>)>,
}

/// A push that has its place in the pack, but may not have been written yet.
#[derive(Debug)]
pub struct Push {
    offset: u64,
    bytes: Vec<u8>,
}

impl Server {
    /// Makes an empty repository in `repo`.
    pub fn create(repo: &Path) -> Self {
        let dir = repo.join(STORE);
        fs::create_dir_all(&dir).unwrap();
        fs::write(repo.join("OBJECT_FORMAT"), "sha1").unwrap();
        fs::write(dir.join("objects.pack"), "").unwrap();
        fs::write(dir.join("objects.pack.journal"), message(SCHEMA, 0, &[])).unwrap();
        Self { dir, cursor: 0, refs: Vec::new() }
    }

    /// Takes a push of `len` bytes, at least 20, whose content follows from `seed`, and points `main` at it.
    pub fn push(&mut self, len: usize, seed: u64) {
        let push = self.reserve(len, seed);
        self.finish(&push);
    }

    /// Reserves the next `len` bytes of the pack for a push, and writes nothing yet.
    pub fn reserve(&mut self, len: usize, seed: u64) -> Push {
        let mut bytes = Rng::new(seed).bytes(len - 20);
        bytes.extend(pwarc_core::sha1::of_reader(&bytes[..]).unwrap());
        self.cursor += len as u64;
        Push { offset: self.cursor - len as u64, bytes }
    }

    /// Writes a push to the pack, but to neither log.
    pub fn write(&self, push: &Push) {
        let mut pack = OpenOptions::new().write(true).open(self.dir.join("objects.pack")).unwrap();
        pack.seek(SeekFrom::Start(push.offset)).unwrap();
        pack.write_all(&push.bytes).unwrap();
    }

    /// Writes and acknowledges a push. Its ref's target is `end=` and the offset of its end in 20 digits.
    pub fn finish(&mut self, push: &Push) {
        self.write(push);
        self.journal_row(push.offset, push.bytes.len() as u64);
        self.set_ref("refs/heads/main", Some(&format!("end={:020}", push.offset + push.bytes.len() as u64)));
    }

    /// Marks the push at `offset` as dead, as garbage collection does.
    pub fn retire(&self, offset: u64) {
        self.journal_row(offset, u64::MAX);
    }

    /// Sets or deletes a ref.
    pub fn set_ref(&mut self, name: &str, target: Option<&str>) {
        self.refs.push((name.to_owned(), target.map(str::to_owned)));
        self.append("refs.log", &self.frame(self.refs.len() - 1));
    }

    /// Replaces the ref log by one frame with the same rows. If Windows refuses because the log is open, it stays.
    pub fn compact(&self) {
        if self.refs.is_empty() {
            return;
        }
        let compacted = self.dir.join("refs.log.compacting");
        fs::write(&compacted, self.frame(0)).unwrap();
        match fs::rename(&compacted, self.dir.join("refs.log")) {
            Err(error) if cfg!(windows) && error.kind() == ErrorKind::PermissionDenied => fs::remove_file(compacted),
            renamed => renamed,
        }
        .unwrap();
    }

    fn journal_row(&self, offset: u64, size: u64) {
        let buffers = [vec![], offset.to_le_bytes().to_vec(), vec![], size.to_le_bytes().to_vec()];
        self.append("objects.pack.journal", &message(BATCH, 1, &buffers));
    }

    /// An Arrow stream with the rows of the ref log from the one numbered `first` on.
    fn frame(&self, first: usize) -> Vec<u8> {
        let rows = &self.refs[first..];
        let numbers = [vec![], (first as u64..self.refs.len() as u64).flat_map(u64::to_le_bytes).collect()];
        let mut buffers = strings(rows.iter().map(|row| Some(&*row.0))).to_vec();
        buffers.extend(strings(rows.iter().map(|row| row.1.as_deref())));
        buffers.extend([(); 2].into_iter().flat_map(|()| strings(rows.iter().map(|_| None))));
        buffers.extend([numbers.clone(), numbers].concat());
        [message(SCHEMA, 0, &[]), message(BATCH, rows.len(), &buffers), vec![255, 255, 255, 255, 0, 0, 0, 0]].concat()
    }

    fn append(&self, name: &str, bytes: &[u8]) {
        OpenOptions::new().create(true).append(true).open(self.dir.join(name)).unwrap().write_all(bytes).unwrap();
    }
}

/// The validity bitmap, the offsets and the text of a string column. Without nulls the bitmap is left out.
fn strings<'a>(values: impl ExactSizeIterator<Item = Option<&'a str>> + Clone) -> [Vec<u8>; 3] {
    let mut validity = vec![0; values.len().div_ceil(8)];
    let mut offsets = vec![0; 4];
    let mut text = Vec::new();
    for (row, value) in values.clone().enumerate() {
        validity[row / 8] |= u8::from(value.is_some()) << (row % 8);
        text.extend(value.unwrap_or_default().as_bytes());
        offsets.extend((text.len() as u32).to_le_bytes());
    }
    if values.into_iter().all(|value| value.is_some()) {
        validity.clear();
    }
    [validity, offsets, text]
}

const SCHEMA: u64 = 1;
const BATCH: u64 = 3;

/// One Arrow IPC message: a continuation marker, the length of its FlatBuffers metadata, that metadata, and the body.
fn message(kind: u64, rows: usize, buffers: &[Vec<u8>]) -> Vec<u8> {
    let mut body = Vec::new();
    let mut places = Vec::new();
    for buffer in buffers {
        places.extend([body.len() as u64, buffer.len() as u64].map(u64::to_le_bytes).as_flattened());
        body.extend(buffer);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    // The metadata is laid out by hand. Each field is given as its value and its width in bytes.
    let fields: [&[(u64, usize)]; 5] = [
        // At 0: the root's offset, and the message's vtable.
        &[(16, 4), (12, 2), (20, 2), (0, 2), (16, 2), (4, 2), (8, 2)],
        // At 16: the message, with the offset of its header, the body's length and the kind.
        &[(12, 4), (28, 4), (body.len() as u64, 8), (kind, 4)],
        // At 36: the batch's vtable.
        &[(10, 2), (16, 2), (8, 2), (0, 2), (4, 2), (0, 2)],
        // At 48: the batch, with the offset of its buffers and the row count.
        &[(12, 4), (16, 4), (rows as u64, 8)],
        // At 64: padding, and the length of the vector of buffers.
        &[(0, 4), (buffers.len() as u64, 4)],
    ];
    let fixed = fields.concat().into_iter().flat_map(|(value, width)| value.to_le_bytes().into_iter().take(width));
    let metadata: Vec<u8> = fixed.chain(places).collect();
    [&[255; 4], &(metadata.len() as u32).to_le_bytes(), &metadata[..], &body[..]].concat()
}
