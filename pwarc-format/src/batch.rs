//! Small entries go to a thread in batches, because handing over a job takes time too.

/// How full a batch is.
#[derive(Default)]
pub(crate) struct Batch {
    entries: usize,
    pub bytes: u64,
}

impl Batch {
    pub fn add(&mut self, entry_size: u64) {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(entry_size);
    }

    pub fn is_full(&self) -> bool {
        self.entries >= 64 || self.bytes >= 256 << 10
    }
}

/// The sum of sizes that may only be claimed, and so may be absurdly large.
pub(crate) fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}
