//! Finds how much of a log consists of complete records.

use pwarc_core::Control;

use crate::arrow::{Batch, Message, Reader};
use crate::columns::{is_journal_batch, is_refs_batch};
use crate::error::Result;
use crate::finding::Finding;
use crate::header::Role;
use crate::view::View;

/// The condition of a log, judged by what follows its last complete record.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    /// Nothing follows, or only the start of one more record.
    Sound,
    /// An incomplete record follows, and then more records.
    Broken,
    /// The log is not in a format that we know, so all of it counts as whole.
    Opaque,
}

/// The journal or the ref log, after one scan of its records. A missing log is treated as an empty one.
#[derive(Clone)]
pub(crate) struct Log {
    role: Role,
    condition: Condition,
    /// The prefix that ends with the last complete record.
    pub whole: View,
    /// The number of bytes after that prefix.
    dropped: u64,
    pub rows: u64,
}

impl Log {
    pub fn scan(role: Role, bytes: Option<&View>, control: &Control) -> Result<Self> {
        let bytes = bytes.cloned().unwrap_or_default();
        let mut reader = Reader::new(&bytes, control);
        let mut offset = 0;
        let mut rows = 0u64;
        let mut has_known_columns = true;
        if role == Role::Journal
            && let Message::Schema(end) = reader.message(0)?
        {
            offset = end;
        }
        while let Some((batch, end)) = read_record(role, &mut reader, offset)? {
            has_known_columns &= if role == Role::Journal { is_journal_batch(&batch) } else { is_refs_batch(&batch) };
            offset = end;
            rows = rows.saturating_add(batch.rows);
        }
        if !has_known_columns || !matches!(reader.message(0)?, Message::Schema(_) | Message::Short) {
            return Ok(Self { role, condition: Condition::Opaque, whole: bytes, dropped: 0, rows: 0 });
        }
        let starts_record = |message: &Message| match role {
            Role::Journal => matches!(message, Message::Batch(..)),
            _ => matches!(message, Message::Schema(_)),
        };
        let condition = if reader.finds_after(offset, starts_record)? { Condition::Broken } else { Condition::Sound };
        Ok(Self { role, condition, whole: bytes.slice(0, offset), dropped: bytes.len() - offset, rows })
    }

    pub fn is_opaque(&self) -> bool {
        self.condition == Condition::Opaque
    }

    pub fn finding(&self) -> Option<Finding> {
        let log = self.role.file_name();
        let dropped = self.dropped;
        match self.condition {
            Condition::Sound => (dropped > 0).then_some(Finding::TornLog { log, dropped }),
            Condition::Broken => Some(Finding::BrokenLog { log, dropped }),
            Condition::Opaque => Some(Finding::OpaqueLog { log }),
        }
    }

    /// Calls `visit` with each complete batch and its offset in the log. An opaque log has no batches.
    pub fn each_batch(
        &self,
        control: &Control,
        mut visit: impl FnMut(&mut Reader<'_>, &Batch, u64) -> Result<()>,
    ) -> Result<()> {
        let mut reader = Reader::new(&self.whole, control);
        let mut offset = 0;
        while !self.is_opaque() {
            offset = match reader.message(offset)? {
                Message::Schema(end) | Message::EndMarker(end) => end,
                Message::Batch(batch, end) => visit(&mut reader, &batch, offset).map(|()| end)?,
                Message::Short | Message::Invalid => break,
            };
        }
        Ok(())
    }
}

/// The complete record at `offset`, and its end. In the journal that is a batch; in the ref log it is a schema, a batch
/// and an end marker.
fn read_record(role: Role, reader: &mut Reader<'_>, offset: u64) -> Result<Option<(Batch, u64)>> {
    Ok(match (role, reader.message(offset)?) {
        (Role::Journal, Message::Batch(batch, end)) => Some((batch, end)),
        (Role::Refs, Message::Schema(end)) => match reader.message(end)? {
            Message::Batch(batch, end) => match reader.message(end)? {
                Message::EndMarker(end) => Some((batch, end)),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    })
}
