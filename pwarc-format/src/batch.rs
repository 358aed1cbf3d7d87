//! Small entries go to a thread in batches, because handing over a job takes time too.

/// How full a batch is.
#[derive(Default)]
pub(crate) struct BatchSize {
    entries: usize,
    pub bytes: u64,
}

impl BatchSize {
    pub fn add(&mut self, entry_size: u64) {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(entry_size);
    }

    pub fn is_full(&self) -> bool {
        self.entries >= 64 || self.bytes >= 256 << 10
    }
}

/// The sum of `sizes`. It saturates, because a damaged manifest can give any sizes.
pub(crate) fn total_size(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}
