//! Making parity.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::thread;

use pwarc_core::{Control, Crc32, ReadAt, Span, SpanReader};
use reed_solomon_simd::ReedSolomonEncoder;

use super::layout::{Header, Layout};
use super::scan::{CHUNK, scan};
use crate::{Error, ErrorKind, Result};

/// The parity of `data`, at `percent` of its size.
///
/// # Errors
/// As for [`write()`].
pub fn to_vec(data: &(impl ReadAt + ?Sized), percent: u32, control: &Control) -> Result<Vec<u8>> {
    let mut out = Cursor::new(Vec::new());
    write(data, percent, &mut out, control)?;
    Ok(out.into_inner())
}

/// Writes the parity of `data`, at `percent` of its size, to the empty `out`. It takes about 64 MiB of memory at most.
///
/// # Errors
/// [`ErrorKind::Invalid`] unless `percent` is 1 to 100 and `data` is at most 1 TiB; [`ErrorKind::Changed`] if `data`
/// changes meanwhile; those of reading and writing.
pub fn write(
    data: &(impl ReadAt + ?Sized),
    percent: u32,
    out: &mut (impl Write + Seek),
    control: &Control,
) -> Result<()> {
    let layout = Layout::choose(data.size()?, percent)?;
    control.begin("Protecting", layout.file_len);
    out.seek(SeekFrom::Start(layout.recovery_offset(0)))?;

    // Hashing and encoding take about the same time, so each reads the file on a thread of its own.
    let hash = || scan(&data, &layout, &control.without_progress());
    let (checksums, scanned) = thread::scope(|scope| -> Result<_> {
        let parallel = control.threads() > 1 && layout.file_len > CHUNK;
        let hasher = parallel.then(|| thread::Builder::new().spawn_scoped(scope, hash)).transpose()?;
        let checksums = encode_groups(&data, &layout, out, control)?;
        let scanned = match hasher {
            Some(hasher) => hasher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            None => hash()?,
        };
        Ok((checksums, scanned))
    })?;
    if !scanned.complete || !checksums.starts_with(&scanned.checksums) {
        return Err(Error::new(ErrorKind::Changed, "it changed while its parity was being made; try again"));
    }

    let header = Header { layout, digest: scanned.digest }.to_bytes();
    let table: Vec<u8> = checksums.iter().flat_map(|checksum| checksum.to_le_bytes()).collect();
    out.write_all(&table)?;
    out.write_all(&header)?;
    out.rewind()?;
    out.write_all(&header)?;
    out.write_all(&table)?;
    Ok(out.flush()?)
}

/// Writes the recovery shards, and returns the checksums of the file's shards followed by theirs.
fn encode_groups(data: &dyn ReadAt, layout: &Layout, out: &mut dyn Write, control: &Control) -> Result<Vec<u32>> {
    let shard_size = layout.shard_size as usize;
    let recovery_count = layout.recovery_per_group as usize;
    let mut checksums = vec![0; layout.data_shards() as usize];
    let mut shard = vec![0; shard_size];
    let mut encoder = ReedSolomonEncoder::new(1, 1, shard_size).map_err(io::Error::other)?;
    // A single group takes every shard in order, so its reads can be larger than a shard.
    let whole = SpanReader::new(data, Span::first(layout.file_len));
    let mut in_order = (layout.groups == 1).then(|| BufReader::with_capacity(CHUNK as usize, whole));

    for group in 0..layout.groups {
        encoder.reset(layout.members(group).count(), recovery_count, shard_size).map_err(io::Error::other)?;
        for number in layout.members(group) {
            let (bytes, padding) = shard.split_at_mut(layout.bytes_in(number));
            match &mut in_order {
                Some(reader) => reader.read_exact(bytes)?,
                None => data.read_exact_at(bytes, number * layout.shard_size)?,
            }
            padding.fill(0);
            control.advance(bytes.len() as u64)?;
            checksums[number as usize] = Crc32::of(&shard);
            encoder.add_original_shard(&shard).map_err(io::Error::other)?;
        }
        for recovery in encoder.encode().map_err(io::Error::other)?.recovery_iter() {
            checksums.push(Crc32::of(recovery));
            out.write_all(recovery)?;
        }
    }
    Ok(checksums)
}
