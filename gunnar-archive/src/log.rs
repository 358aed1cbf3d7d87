//! How much of a log is whole.

use pwarc_core::Control;

use crate::arrow::{Batch, Message, Reader};
use crate::columns::{is_journal_batch, is_refs_batch};
use crate::header::Role;
use crate::view::View;
use crate::{Finding, Result};

/// What follows a log's whole prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Nothing, or part of one record.
    Sound,
    /// A tear, and then more records.
    Broken,
    /// The log is not in a format that we know, so all of it counts as whole.
    Opaque,
}

/// The journal or the ref log, after one pass over its framing. One that is absent reads as empty.
#[derive(Clone)]
pub(crate) struct Log {
    role: Role,
    state: State,
    /// The prefix that ends with the last complete record.
    pub whole: View,
    dropped: u64,
    pub rows: u64,
}

impl Log {
    pub fn scan(role: Role, bytes: Option<&View>, control: &Control) -> Result<Self> {
        let bytes = bytes.cloned().unwrap_or_default();
        let mut reader = Reader::new(&bytes, control);
        let mut offset = 0;
        let mut rows = 0u64;
        let mut known = true;
        if role == Role::Journal
            && let Message::Schema(end) = reader.message(0)?
        {
            offset = end;
        }
        while let Some((batch, end)) = record(role, &mut reader, offset)? {
            known &= if role == Role::Journal { is_journal_batch(&batch) } else { is_refs_batch(&batch) };
            (offset, rows) = (end, rows.saturating_add(batch.rows));
        }
        if !known || !matches!(reader.message(0)?, Message::Schema(_) | Message::Short) {
            return Ok(Self { role, state: State::Opaque, whole: bytes, dropped: 0, rows: 0 });
        }
        let starts_record = |message: &Message| match role {
            Role::Journal => matches!(message, Message::Batch(..)),
            _ => matches!(message, Message::Schema(_)),
        };
        let state = if reader.finds_after(offset, starts_record)? { State::Broken } else { State::Sound };
        Ok(Self { role, state, whole: bytes.slice(0, offset), dropped: bytes.len() - offset, rows })
    }

    pub fn is_opaque(&self) -> bool {
        self.state == State::Opaque
    }

    pub fn finding(&self) -> Option<Finding> {
        let log = self.role.file_name();
        let dropped = self.dropped;
        match self.state {
            State::Sound => (dropped > 0).then_some(Finding::TornLog { log, dropped }),
            State::Broken => Some(Finding::BrokenLog { log, dropped }),
            State::Opaque => Some(Finding::OpaqueLog { log }),
        }
    }

    /// Shows `visit` each batch of the whole prefix, with the offset of its record. An opaque log has none.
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
fn record(role: Role, reader: &mut Reader<'_>, offset: u64) -> Result<Option<(Batch, u64)>> {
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
