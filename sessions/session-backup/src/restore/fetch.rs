//! Fetching files from their packs into one temporary file.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use pwarc_core::fs::{AtomicFile, Dir, Existing};
use pwarc_core::{Control, Digest, Pipeline, ReadAt, Span};
use pwarc_format::Entry;

use crate::error::{Error, Result};
use crate::index::{FileRecord, Piece};
use crate::keys::Key;
use crate::layout::Name;
use crate::objects::Opened;
use crate::vault::Vault;

const BUFFER: u64 = 1 << 20;
/// How many packs are read at once, and the memory that decoding each may use.
const PACKS_AT_ONCE: usize = 3;
const DECODING_MEMORY: u64 = 64 << 20;

/// The fetched files, one after another in a file that is never published. It goes when this is dropped.
pub struct Staging {
    file: Mutex<AtomicFile>,
    len: u64,
}

/// A piece that is wanted, with the position of its file and where it goes in the staging file.
type Wanted<'a> = (usize, &'a Piece, u64);

impl Staging {
    pub fn new(dir: &Dir) -> Result<Self> {
        dir.sweep()?;
        Ok(Self { file: Mutex::new(dir.atomic("fetched", Existing::Refuse)?), len: 0 })
    }

    /// The bytes that have been fetched.
    pub fn source(&mut self) -> Result<&dyn ReadAt> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.flush()?;
        Ok(file.file())
    }

    /// Fetches `files`, and gives for each where it is now, or the damage that kept it from being fetched.
    pub fn fetch(
        &mut self,
        vault: &Vault<'_>,
        files: &[&FileRecord],
        key: &Key,
        control: &Control,
    ) -> Result<Vec<Result<Span>>> {
        let start = self.len;
        let mut outcomes = Vec::new();
        let mut by_pack = BTreeMap::<Digest, Vec<Wanted<'_>>>::new();
        for (position, file) in files.iter().enumerate() {
            outcomes.push(Ok(Span::new(self.len, file.size())?));
            for piece in &file.pieces {
                by_pack.entry(piece.pack).or_default().push((position, piece, self.len));
                self.len = Span::new(self.len, piece.len)?.end();
            }
        }
        control.begin("fetching", self.len - start);
        let outer = control.clone().with_threads(control.threads().min(PACKS_AT_ONCE));
        let inner = control
            .shared_among(outer.threads().min(by_pack.len()).max(1))
            .with_memory(DECODING_MEMORY.min(control.memory()));
        let fetch_pack = |(pack, wanted): (Digest, Vec<Wanted<'_>>)| {
            let mut missing = wanted;
            let outcome = vault
                .objects
                .read_pack(pack, &key.identity, &inner, |package| self.copy(pack, package, &mut missing, control));
            let positions: Vec<_> = missing.iter().map(|(position, ..)| *position).collect();
            Ok::<_, Error>((outcome.err().map(Error::if_damage).transpose()?, positions))
        };
        Pipeline::new(&outer).jobs(by_pack).run(fetch_pack, |(damage, positions)| {
            if let Some(damage) = damage {
                positions
                    .into_iter()
                    .for_each(|position| outcomes[position] = Err(damage.about(&files[position].path)));
            }
            Ok(())
        })?;
        Ok(outcomes)
    }

    /// Copies the `missing` pieces out of `package`, and leaves in the list those that it does not hold whole.
    fn copy(&self, pack: Digest, package: &Opened, missing: &mut Vec<Wanted<'_>>, control: &Control) -> Result<()> {
        let mut offsets = HashMap::<_, Vec<u64>>::new();
        for (_, piece, offset) in missing.iter() {
            offsets.entry((piece.sha256, piece.len)).or_default().push(*offset);
        }
        let content = |entry: &Entry| (entry.sha256(), entry.size());
        let entries: HashMap<_, _> = package.entries().iter().map(|entry| (content(entry), entry)).collect();
        let copy_entry = |entry: &Entry| match self.copy_entry(package, entry, &offsets[&content(entry)], control) {
            Ok(()) => Ok(None),
            Err(error) => error.if_damage().map(Some),
        };
        let mut copied = std::collections::HashSet::new();
        let mut fault = None;
        package.visit(
            offsets.keys().filter_map(|wanted| entries.get(wanted).copied()),
            copy_entry,
            |entry, damage| {
                if damage.is_none() {
                    copied.insert(content(entry));
                }
                fault = damage.or(fault.take());
                Ok::<_, Error>(())
            },
        )?;
        missing.retain(|(_, piece, _)| !copied.contains(&(piece.sha256, piece.len)));
        if missing.is_empty() {
            return Ok(());
        }
        Err(fault.unwrap_or_else(|| Error::damaged(Name::pack(pack), "it lacks a piece that the index names")))
    }

    /// Writes `entry` at each of `offsets`. Reading it to its end checks it against its digest.
    fn copy_entry(&self, package: &Opened, entry: &Entry, offsets: &[u64], control: &Control) -> Result<()> {
        let mut reader = package.reader(entry);
        let mut buffer = vec![0; entry.size().min(BUFFER) as usize];
        for chunk in Span::first(entry.size()).chunks(BUFFER) {
            let bytes = &mut buffer[..chunk.len() as usize];
            reader.read_exact(bytes)?;
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            for offset in offsets {
                file.seek(SeekFrom::Start(offset + chunk.start()))?;
                file.write_all(bytes)?;
                control.advance(chunk.len())?;
            }
        }
        Ok(())
    }
}
