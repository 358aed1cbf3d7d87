//! The columns of the two logs, and where their buffers lie in a record batch.

use pwarc_core::Span;

use crate::arrow::Batch;

/// The ref log starts with four string columns. Each has three buffers: validity bits, 32-bit offsets, and text.
pub(crate) const REF_STRING_BUFFERS: usize = 12;
/// Two u64 columns follow them. Each has two buffers: validity bits and values.
pub(crate) const REF_BUFFERS: usize = REF_STRING_BUFFERS + 4;

/// Whether `batch` has the journal's two u64 columns, each long enough for its rows.
pub(crate) fn is_journal_batch(batch: &Batch) -> bool {
    matches!(batch.buffers[..], [_, offsets, _, sizes] if offsets.len().min(sizes.len()) / 8 >= batch.rows)
}

/// Whether `batch` has the ref log's columns, each long enough for its rows.
pub(crate) fn is_refs_batch(batch: &Batch) -> bool {
    if batch.buffers.len() != REF_BUFFERS {
        return false;
    }
    let (strings, numbers) = batch.buffers.split_at(REF_STRING_BUFFERS);
    let rows = batch.rows;
    // Arrow leaves the validity bits out when every row has a value.
    let has_validity = |bits: Span| bits.is_empty() || bits.len() >= rows.div_ceil(8);
    strings.chunks(3).all(|column| has_validity(column[0]) && (rows == 0 || column[1].len() / 4 > rows))
        && numbers.chunks(2).all(|column| has_validity(column[0]) && column[1].len() / 8 >= rows)
}
