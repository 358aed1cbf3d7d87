//! The journal's rows: where each push lies in the pack.

use std::collections::BTreeMap;

use pwarc_core::{ByteReader, Control, Span};

use crate::error::Result;
use crate::finding::Finding;
use crate::log::Log;

/// The `size` of a row that marks a push as garbage. The bytes of that push stay in the pack.
const TOMBSTONE: u64 = u64::MAX;

/// Calls `visit` with the span of each push in the pack, and the offset of its record in the journal.
pub(crate) fn each_extent(
    journal: &Log,
    control: &Control,
    mut visit: impl FnMut(Span, u64) -> Result<()>,
) -> Result<()> {
    journal.each_batch(control, |reader, batch, record| {
        let [_, offsets, _, sizes] = batch.buffers[..] else { return Ok(()) };
        for (offset, size) in offsets.chunks(8).zip(sizes.chunks(8)).take(batch.rows as usize) {
            let offset = ByteReader::new(reader.bytes(offset)?).u64()?;
            let size = ByteReader::new(reader.bytes(size)?).u64()?;
            if size != TOMBSTONE {
                visit(Span::new(offset, size.min(u64::MAX - offset))?, record)?;
            }
        }
        Ok(())
    })
}

/// The parts of a pack that its journal names.
pub(crate) struct Coverage {
    /// The covered ranges, as a map from start to end. Extents that touch or overlap are merged.
    runs: BTreeMap<u64, u64>,
}

impl Coverage {
    pub fn of(journal: &Log, control: &Control) -> Result<Self> {
        let mut runs = BTreeMap::new();
        each_extent(journal, control, |extent, _| {
            let mut start = extent.start();
            let mut end = extent.end();
            while let Some((&other, &other_end)) = runs.range(..=end).next_back().filter(|run| *run.1 >= start) {
                runs.remove(&other);
                start = start.min(other);
                end = end.max(other_end);
            }
            runs.insert(start, end);
            Ok(())
        })?;
        Ok(Self { runs })
    }

    /// Where the last push ends, if there is one.
    pub fn high_water(&self) -> Option<u64> {
        self.runs.values().next_back().copied()
    }

    /// A [`Finding::Gap`] for the bytes of `from..to` that no push covers, if there are any.
    pub fn gap(&self, from: u64, to: u64) -> Option<Finding> {
        let mut covered = from;
        let mut first = None;
        let mut len = 0;
        for (start, end) in self.runs.iter().map(|(start, end)| (to.min(*start), *end)).chain([(to, to)]) {
            if start > covered {
                first.get_or_insert(covered);
                len += start - covered;
            }
            covered = covered.max(end);
        }
        first.map(|offset| Finding::Gap { offset, len })
    }
}
