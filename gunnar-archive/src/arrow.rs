//! A reader for the framing of Arrow IPC streams, which is the format of the journal and the ref log.

use pwarc_core::{ByteReader, Control, ReadAt, Span};

use crate::error::Result;
use crate::view::View;

/// Every message starts with this.
const MARKER: [u8; 4] = [0xFF; 4];
/// The most metadata that a message may have. Real messages have less than 1 KiB.
const MAX_METADATA: u64 = 64 << 10;
/// How much of a log is in memory at a time.
const WINDOW: u64 = 256 << 10;

// The slots of the flatbuffer tables `Message` and `RecordBatch`, and the kinds of message, as Arrow numbers them.
const MESSAGE_KIND: u64 = 1;
const MESSAGE_HEADER: u64 = 2;
const MESSAGE_BODY_LEN: u64 = 3;
const BATCH_ROWS: u64 = 0;
const BATCH_BUFFERS: u64 = 2;
const KIND_SCHEMA: u8 = 1;
const KIND_BATCH: u8 = 3;

/// A record batch.
pub(crate) struct Batch {
    pub rows: u64,
    /// Where each buffer lies in the log.
    pub buffers: Vec<Span>,
}

/// What is found at an offset of a log. The number in a variant is the offset where that message ends.
pub(crate) enum Message {
    Schema(u64),
    Batch(Batch, u64),
    EndMarker(u64),
    /// The log ends here, or in the middle of what could be a message.
    Short,
    Invalid,
}

/// Reads the messages of a log, and keeps only a window of it in memory.
pub(crate) struct Reader<'a> {
    log: &'a View,
    control: &'a Control,
    window: Span,
    bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(log: &'a View, control: &'a Control) -> Self {
        Self { log, control, window: Span::default(), bytes: Vec::new() }
    }

    /// The message at `offset`. Its bytes are the marker, the length of its metadata, the metadata, and the body.
    pub fn message(&mut self, offset: u64) -> Result<Message> {
        let available = self.log.len() - offset;
        let head = self.bytes(Span::new(offset, available.min(8))?)?;
        if !MARKER.starts_with(&head[..head.len().min(4)]) {
            return Ok(Message::Invalid);
        }
        let Ok(len) = ByteReader::at(head, 4).and_then(|mut head| head.u32()).map(u64::from) else {
            return Ok(Message::Short);
        };
        let metadata = Span::new(offset + 8, len)?;
        Ok(match len {
            0 => Message::EndMarker(metadata.end()),
            _ if len > MAX_METADATA => Message::Invalid,
            _ if 8 + len > available => Message::Short,
            _ => match parse(self.bytes(metadata)?, metadata.end()) {
                Some(Message::Schema(end) | Message::Batch(_, end)) if end > self.log.len() => Message::Short,
                message => message.unwrap_or(Message::Invalid),
            },
        })
    }

    /// Whether a complete message that `wanted` accepts starts at any byte after `offset`.
    pub fn finds_after(&mut self, offset: u64, wanted: impl Fn(&Message) -> bool) -> Result<bool> {
        for offset in offset + 1..self.log.len() {
            if wanted(&self.message(offset)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Passes the bytes of `span` to `visit` in parts. Every part but the last is a multiple of 8 bytes long, so no
    /// number is split.
    pub fn each_part(&mut self, span: Span, mut visit: impl FnMut(&[u8])) -> Result<()> {
        span.chunks(WINDOW).try_for_each(|part| self.bytes(part).map(&mut visit))
    }

    /// The bytes of `span`, which must not be longer than [`WINDOW`].
    pub fn bytes(&mut self, span: Span) -> Result<&[u8]> {
        if span.within(self.window).is_err() {
            self.control.check()?;
            let window = Span::new(span.start(), self.log.len().saturating_sub(span.start()).min(WINDOW))?;
            self.bytes.resize(window.len() as usize, 0);
            self.log.read_exact_at(&mut self.bytes, window.start())?;
            self.window = window;
        }
        Ok(span.relative_to(self.window)?.of(&self.bytes)?)
    }
}

/// Parses the flatbuffer `metadata` of a message whose body starts at the log offset `body`.
fn parse(metadata: &[u8], body: u64) -> Option<Message> {
    let message = FlatTable::pointed_to(metadata, 0)?;
    let body = Span::new(body, message.count(MESSAGE_BODY_LEN)?).ok()?;
    match ByteReader::at(metadata, message.field(MESSAGE_KIND)?).ok()?.u8().ok()? {
        KIND_SCHEMA => Some(Message::Schema(body.end())),
        KIND_BATCH => {
            let batch = FlatTable::pointed_to(metadata, message.field(MESSAGE_HEADER)?)?;
            let mut vector = ByteReader::at(metadata, follow(metadata, batch.field(BATCH_BUFFERS)?)?).ok()?;
            let buffers = (0..vector.u32().ok()?).map(|_| {
                let offset = vector.u64().ok()?;
                let len = vector.u64().ok()?;
                Span::new(body.start().checked_add(offset)?, len).ok()?.within(body).ok()
            });
            Some(Message::Batch(
                Batch { rows: batch.count(BATCH_ROWS)?, buffers: buffers.collect::<Option<_>>()? },
                body.end(),
            ))
        }
        _ => None,
    }
}

/// The position that the relative offset stored at `at` points to.
fn follow(bytes: &[u8], at: u64) -> Option<u64> {
    Some(at + u64::from(ByteReader::at(bytes, at).ok()?.u32().ok()?))
}

/// A table in a flatbuffer.
struct FlatTable<'a> {
    bytes: &'a [u8],
    start: u64,
    /// The vtable: its own size, the table's size, then one u16 offset for each slot.
    slots: &'a [u8],
}

impl<'a> FlatTable<'a> {
    /// The table that the offset stored at `at` points to.
    fn pointed_to(bytes: &'a [u8], at: u64) -> Option<Self> {
        let start = follow(bytes, at)?;
        let vtable_distance = ByteReader::at(bytes, start).ok()?.i32().ok()?;
        let vtable = ByteReader::at(bytes, start.checked_add_signed(-i64::from(vtable_distance))?).ok()?;
        let slots = vtable.rest().get(..usize::from(vtable.clone().u16().ok()?))?;
        Some(Self { bytes, start, slots })
    }

    /// Where the field in `slot` lies, if it is present.
    fn field(&self, slot: u64) -> Option<u64> {
        let offset = ByteReader::at(self.slots, 4 + 2 * slot).ok()?.u16().ok()?;
        (offset != 0).then(|| self.start + u64::from(offset))
    }

    /// The i64 field in `slot`. An absent field is 0, and a negative one is `None`.
    fn count(&self, slot: u64) -> Option<u64> {
        self.field(slot).map_or(Some(0), |at| ByteReader::at(self.bytes, at).ok()?.i64().ok()?.try_into().ok())
    }
}
