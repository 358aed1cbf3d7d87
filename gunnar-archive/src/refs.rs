//! Compares ref logs by their rows, which stay the same when the server compacts a log into one record.

use pwarc_core::{Control, Digest, Hasher, Span};

use crate::arrow::Reader;
use crate::columns::{REF_BUFFERS, REF_STRING_BUFFERS, is_refs_batch};
use crate::error::Result;
use crate::log::Log;

/// Digests of the first `rows` rows, which do not depend on how the rows are divided among records.
///
/// There is one digest for each buffer of the columns. That lets a compacted log be read from front to back, however
/// large its one record is.
pub(crate) fn digest_rows(refs: &Log, mut rows: u64, control: &Control) -> Result<[Digest; REF_BUFFERS]> {
    let mut hashers: [Hasher; REF_BUFFERS] = Default::default();
    refs.each_batch(control, |reader, batch, _| {
        let taken = rows.min(batch.rows);
        rows -= taken;
        if taken == 0 || !is_refs_batch(batch) {
            return Ok(());
        }
        let (strings, numbers) = hashers.split_at_mut(REF_STRING_BUFFERS);
        for (buffers, hashers) in batch.buffers.chunks(3).zip(strings.chunks_mut(3)) {
            add_validity(reader, buffers[0], taken, &mut hashers[0])?;
            let (start, end) = add_lengths(reader, buffers[1], taken, &mut hashers[1])?;
            let text = Span::new(buffers[2].start() + u64::from(start), end.saturating_sub(start).into())?;
            reader.each_part(text.intersect(buffers[2]).unwrap_or_default(), |part| hashers[2].update(part))?;
        }
        for (buffers, hashers) in batch.buffers[REF_STRING_BUFFERS..].chunks(2).zip(numbers.chunks_mut(2)) {
            add_validity(reader, buffers[0], taken, &mut hashers[0])?;
            reader.each_part(buffers[1].split_first(8 * taken)?.0, |part| hashers[1].update(part))?;
        }
        Ok(())
    })?;
    Ok(hashers.map(|hasher| hasher.finish()))
}

/// Hashes one byte for each row, which says whether the row has a value. An empty `bitmap` means that all have one.
fn add_validity(reader: &mut Reader<'_>, bitmap: Span, mut rows: u64, hasher: &mut Hasher) -> Result<()> {
    if bitmap.is_empty() {
        (0..rows).for_each(|_| hasher.update(&[1]));
        return Ok(());
    }
    reader.each_part(bitmap.split_first(rows.div_ceil(8))?.0, |part| {
        for byte in part {
            let bits = rows.min(8);
            hasher.update(&[0, 1, 2, 3, 4, 5, 6, 7].map(|bit| byte >> bit & 1)[..bits as usize]);
            rows -= bits;
        }
    })
}

/// Hashes the length of each string. Returns where the first string starts and the last one ends in the column's text.
fn add_lengths(reader: &mut Reader<'_>, offsets: Span, rows: u64, hasher: &mut Hasher) -> Result<(u32, u32)> {
    let mut range: Option<(u32, u32)> = None;
    reader.each_part(offsets.split_first(4 * (rows + 1))?.0, |part| {
        for offset in part.as_chunks().0.iter().copied().map(u32::from_le_bytes) {
            if let Some((_, previous)) = range {
                hasher.update(&offset.wrapping_sub(previous).to_le_bytes());
            }
            range.get_or_insert((offset, offset)).1 = offset;
        }
    })?;
    Ok(range.unwrap_or_default())
}
