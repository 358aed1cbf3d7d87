//! As much of the Arrow IPC stream framing as the two logs need.

use pwarc_core::{ByteReader, Control, ReadAt, Span};

use crate::Result;
use crate::view::View;

/// Every message starts with this.
const MARKER: [u8; 4] = [0xFF; 4];
/// The logs' metadata takes under 1 KiB.
const MAX_METADATA: u64 = 64 << 10;
const WINDOW: u64 = 256 << 10;

/// A record batch.
pub(crate) struct Batch {
    pub rows: u64,
    /// Where each buffer lies in the log.
    pub buffers: Vec<Span>,
}

/// What stands at an offset of a log. A whole message comes with the offset of its end.
pub(crate) enum Message {
    Schema(u64),
    Batch(Batch, u64),
    EndMarker(u64),
    /// The log ends here, or inside what could be a message.
    Short,
    Invalid,
}

/// Reads a log through a window of fixed size.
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

    /// Whether a whole message that `wanted` accepts starts anywhere after `offset`.
    pub fn finds_after(&mut self, offset: u64, wanted: impl Fn(&Message) -> bool) -> Result<bool> {
        for offset in offset + 1..self.log.len() {
            if wanted(&self.message(offset)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Hands `span` to `visit` in parts. All but the last have a length that 8 divides.
    pub fn each_part(&mut self, span: Span, mut visit: impl FnMut(&[u8])) -> Result<()> {
        span.chunks(WINDOW).try_for_each(|part| self.bytes(part).map(&mut visit))
    }

    /// The bytes of `span`, which is no longer than the window.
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

/// The message that has this metadata, and whose body starts at `body`.
fn parse(metadata: &[u8], body: u64) -> Option<Message> {
    let message = FlatTable::behind(metadata, 0)?;
    let body = Span::new(body, message.count(3)?).ok()?;
    match ByteReader::at(metadata, message.field(1)?).ok()?.u8().ok()? {
        1 => Some(Message::Schema(body.end())),
        3 => {
            let batch = FlatTable::behind(metadata, message.field(2)?)?;
            let mut vector = ByteReader::at(metadata, follow(metadata, batch.field(2)?)?).ok()?;
            let buffers = (0..vector.u32().ok()?).map(|_| {
                let offset = vector.u64().ok()?;
                let len = vector.u64().ok()?;
                Span::new(body.start().checked_add(offset)?, len).ok()?.within(body).ok()
            });
            Some(Message::Batch(Batch { rows: batch.count(0)?, buffers: buffers.collect::<Option<_>>()? }, body.end()))
        }
        _ => None,
    }
}

/// Where the offset stored at `at` points.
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
    fn behind(bytes: &'a [u8], at: u64) -> Option<Self> {
        let start = follow(bytes, at)?;
        let back = ByteReader::at(bytes, start).ok()?.i32().ok()?;
        let vtable = ByteReader::at(bytes, start.checked_add_signed(-i64::from(back))?).ok()?;
        let slots = vtable.rest().get(..usize::from(vtable.clone().u16().ok()?))?;
        Some(Self { bytes, start, slots })
    }

    /// Where the field in `slot` lies, if it is present.
    fn field(&self, slot: u64) -> Option<u64> {
        let offset = ByteReader::at(self.slots, 4 + 2 * slot).ok()?.u16().ok()?;
        (offset != 0).then(|| self.start + u64::from(offset))
    }

    /// An i64 field that must not be negative, and is 0 when absent.
    fn count(&self, slot: u64) -> Option<u64> {
        self.field(slot).map_or(Some(0), |at| ByteReader::at(self.bytes, at).ok()?.i64().ok()?.try_into().ok())
    }
}
