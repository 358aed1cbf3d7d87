//! Small entries go to a thread together, since handing over a job has a price too.

/// Whether a run of this many entries and bytes takes another entry.
pub(crate) fn has_room(entries: usize, bytes: u64) -> bool {
    entries < 64 && bytes < 256 << 10
}
