//! An open parity file, and rebuilding shards from it.

use std::io;

use pwarc_core::{Control, Crc32, Digest, ReadAt};
use reed_solomon_simd::ReedSolomonDecoder;

use super::layout::{HEADER_LEN, Header, Layout, MAGIC};
use super::scan::{read_or_zero, read_shard};
use crate::{Error, ErrorKind, Result};

/// Whether `source` starts like a parity file.
///
/// # Errors
/// If it cannot be read.
pub fn is_parity(source: &(impl ReadAt + ?Sized)) -> io::Result<bool> {
    let mut start = [0; MAGIC.len()];
    Ok(read_or_zero(&source, &mut start, 0)? && &start == MAGIC)
}

/// Parity in any source, checked and ready to be compared with the bytes that it protects.
#[derive(Debug)]
pub struct Parity<S> {
    source: S,
    pub(super) header: Header,
    /// The two copies of the checksum table. A shard is sound if it matches its entry in either.
    tables: [Vec<u8>; 2],
    /// For each recovery shard, whether it is sound.
    usable: Vec<bool>,
    damaged: bool,
}

impl<S: ReadAt> Parity<S> {
    /// Reads and checks all of `source`. Damage to it is no error as long as one copy of its header is left.
    ///
    /// # Errors
    /// [`ErrorKind::Damaged`] if it is not parity or nothing of it can be used, [`ErrorKind::Unsupported`] for a later
    /// version, and those of reading.
    pub fn new(source: S) -> Result<Self> {
        let size = source.size()?;
        let first = read_header(&source, 0)?;
        let last = read_header(&source, size.saturating_sub(HEADER_LEN))?;
        let Some(header) = first.or(last) else {
            return Err(Error::new(ErrorKind::Damaged, "it is not a parity file, or both its ends are damaged"));
        };
        let layout = header.layout;
        // This also keeps a false header from making us allocate more than the file holds.
        if size < layout.recovery_offset(0) {
            return Err(Error::new(ErrorKind::Damaged, "the parity file is cut short, and nothing of it can be used"));
        }
        let read_table = |offset| {
            let mut table = vec![0; layout.table_len() as usize];
            read_or_zero(&source, &mut table, offset).map(|_| table)
        };
        let tables = [read_table(HEADER_LEN)?, read_table(layout.second_table_offset())?];
        let damaged = first != last || tables[0] != tables[1] || size != layout.parity_len();

        let mut parity = Self { source, header, tables, usable: Vec::new(), damaged };
        let mut shard = vec![0; layout.shard_size as usize];
        for number in 0..layout.recovery_shards() {
            let offset = layout.recovery_offset(number);
            let sound = offset < size
                && read_or_zero(&parity.source, &mut shard, offset)?
                && parity.matches(layout.data_shards() + number, Crc32::of(&shard));
            parity.usable.push(sound);
            parity.damaged |= !sound;
        }
        Ok(parity)
    }

    /// The length of the protected file.
    pub fn file_len(&self) -> u64 {
        self.layout().file_len
    }

    /// The SHA-256 of the protected file.
    pub fn file_digest(&self) -> Digest {
        self.header.digest
    }

    /// The percentage that it was made with.
    pub fn percent(&self) -> u32 {
        self.layout().percent
    }

    /// Whether part of the parity itself is damaged.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.header.layout
    }

    /// Whether `checksum` is the recorded one. The file's shards are numbered first, and then the recovery shards.
    pub(super) fn matches(&self, shard: u64, checksum: u32) -> bool {
        self.tables.iter().any(|table| table[4 * shard as usize..][..4] == checksum.to_le_bytes())
    }

    /// The sound recovery shards of `group`, by their position in it.
    pub(super) fn spares(&self, group: u64) -> impl Iterator<Item = usize> {
        let count = self.layout().recovery_per_group as usize;
        let of_group = &self.usable[group as usize * count..][..count];
        (0..count).filter(|&position| of_group[position])
    }

    /// Rebuilds each shard of `data` that `damaged` marks, and gives `sink` its offset and its bytes without padding.
    /// Every group must have enough spares.
    pub(super) fn rebuild(
        &self,
        data: &dyn ReadAt,
        damaged: &[bool],
        control: &Control,
        sink: &mut dyn FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let layout = self.layout();
        let shard_size = layout.shard_size as usize;
        let mut shard = vec![0; shard_size];
        let mut decoder = ReedSolomonDecoder::new(1, 1, shard_size).map_err(io::Error::other)?;
        for group in 0..layout.groups {
            let members: Vec<u64> = layout.members(group).collect();
            let lost = members.iter().filter(|&&number| damaged[number as usize]).count();
            if lost == 0 {
                continue;
            }
            decoder.reset(members.len(), layout.recovery_per_group as usize, shard_size).map_err(io::Error::other)?;
            for (position, &number) in members.iter().enumerate() {
                control.check()?;
                if !damaged[number as usize] {
                    read_shard(data, layout, number, &mut shard)?;
                    decoder.add_original_shard(position, &shard).map_err(io::Error::other)?;
                }
            }
            for position in self.spares(group).take(lost) {
                let number = group * layout.recovery_per_group + position as u64;
                self.source.read_exact_at(&mut shard, layout.recovery_offset(number))?;
                decoder.add_recovery_shard(position, &shard).map_err(io::Error::other)?;
            }
            for (position, bytes) in decoder.decode().map_err(io::Error::other)?.restored_original_iter() {
                let number = members[position];
                sink(number * layout.shard_size, &bytes[..layout.bytes_in(number)])?;
            }
        }
        Ok(())
    }
}

fn read_header(source: &dyn ReadAt, offset: u64) -> Result<Option<Header>> {
    let mut bytes = [0; HEADER_LEN as usize];
    read_or_zero(source, &mut bytes, offset)?;
    Header::parse(&bytes)
}
