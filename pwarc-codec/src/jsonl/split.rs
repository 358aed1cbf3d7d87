//! Splits one segment into streams. It checks no grammar: what it does not recognise, it copies.
//!
//! Every choice here is the encoder's own, and can change without changing the format.

use pwarc_core::time::parse_iso;

use super::format::{PerStream, Stream, TIME_END, put_step, put_varint, skeleton_op as op};
use super::margin::Numbered;
use super::pack::{BASE64, HEX, UUID_GROUPS, parse_decimal};
use super::scan::{SPECIAL_OR_SPACE, leading};
use super::split_text::{looks_random, split_text};

/// A string without spaces up to this length stays in the skeleton. It is likely a name or a path, which repeats
/// together with its key.
const MAX_NAME: usize = 64;

/// The longest string that is taken for an id.
const MAX_ID: usize = 128;

/// Appends the parts of `segment` to `streams`.
pub(super) fn split(segment: &[u8], streams: &mut PerStream<Vec<u8>>) {
    let mut splitter = Splitter { source: segment, copied: 0, streams, time: 0, margin: Numbered::default() };
    let mut at = 0;
    while at < segment.len() {
        at = if matches!(segment[at], b'{' | b'[') { splitter.line(at) } else { splitter.raw(at) };
    }
    splitter.copy_to_skeleton(at);
}

/// Walks through a segment. Each method takes the position at which something starts, and returns the one after it.
struct Splitter<'a> {
    source: &'a [u8],
    /// Everything before this position is in the streams. Later bytes that no operation replaces go to the skeleton.
    copied: usize,
    streams: &'a mut PerStream<Vec<u8>>,
    /// The last time that was found, from which the next is a step.
    time: u64,
    /// The last numbered margin that was found.
    margin: Numbered<'a>,
}

impl Splitter<'_> {
    fn stream(&mut self, stream: Stream) -> &mut Vec<u8> {
        &mut self.streams[stream as usize]
    }

    fn copy_to_skeleton(&mut self, end: usize) {
        self.streams[Stream::Skeleton as usize].extend_from_slice(&self.source[self.copied..end]);
    }

    /// Puts `op` in the skeleton in place of the `len` bytes at `start`.
    #[inline]
    fn replace(&mut self, start: usize, len: usize, op: &[u8]) -> usize {
        self.copy_to_skeleton(start);
        self.stream(Stream::Skeleton).extend_from_slice(op);
        self.copied = start + len;
        self.copied
    }

    fn line(&mut self, mut at: usize) -> usize {
        while let Some(&byte) = self.source.get(at) {
            at = match byte {
                b'"' => self.string(at + 1),
                b'0'..=b'9' => self.number(at),
                b'\n' => return at + 1,
                ..op::LITERAL => return self.raw(at),
                _ => at + 1,
            };
        }
        at
    }

    /// Moves everything up to the next line that may be JSON to the text stream, unchanged.
    fn raw(&mut self, start: usize) -> usize {
        let rest = &self.source[start..];
        let raw = &rest[..memchr::memmem::find(rest, b"\n{").map_or(rest.len(), |at| at + 1)];
        put_varint(self.stream(Stream::Counts), raw.len() as u64);
        self.stream(Stream::Text).extend_from_slice(raw);
        self.replace(start, raw.len(), &[op::RAW])
    }

    fn number(&mut self, start: usize) -> usize {
        let rest = &self.source[start..];
        let number = &rest[..leading(rest, |&byte| byte.is_ascii_digit() || byte == b'.')];
        if number == b"0" {
            start + 1
        } else if number.len() == TIME_END.ilog10() as usize && number[0] != b'0' && !number.contains(&b'.') {
            self.time(parse_decimal(number));
            self.replace(start, number.len(), &[op::MILLIS])
        } else {
            self.stream(Stream::Numbers).extend_from_slice(number);
            self.stream(Stream::Numbers).push(b',');
            self.replace(start, number.len(), &[op::NUMBER])
        }
    }

    fn time(&mut self, millis: u64) {
        put_step(&mut self.streams[Stream::Times as usize], &mut self.time, millis);
    }

    /// Handles the string whose opening quote is just before `start`. Keys and short names stay in the skeleton.
    #[inline]
    fn string(&mut self, start: usize) -> usize {
        let rest = &self.source[start..];
        let len = SPECIAL_OR_SPACE.run_len(&rest[..rest.len().min(MAX_ID)]);
        match rest[len..] {
            [b'"', b':', ..] => start + len + 2,
            [b'"', ..] if self.time_or_id(start, &rest[..len]) || len <= MAX_NAME => start + len + 1,
            _ => {
                let len = rest.len() - split_text(rest, self.streams, &mut self.margin).len();
                self.replace(start, len, &[op::TEXT]) + usize::from(rest.get(len) == Some(&b'"'))
            }
        }
    }

    /// Moves a `string` that is a time or an id to the stream for those. Returns whether any of it was moved.
    fn time_or_id(&mut self, start: usize, string: &[u8]) -> bool {
        if string.len() < 8 {
            return false;
        }
        if let Some(millis) = iso_time(string) {
            self.time(millis);
            self.replace(start, string.len(), &[op::ISO_TIME]);
        } else if let Some(digits) = uuid_digits(string) {
            HEX.pack(&digits, self.stream(Stream::Ids));
            self.replace(start, string.len(), &[op::UUID]);
        } else if HEX.has_all(string) {
            self.hex(start, string);
        } else if string.len() >= 16 {
            self.compound_id(start, string);
        }
        self.copied > start
    }

    /// Takes the random parts out of a string like `call_Zd53yfTQ54VpXWz44atk|fc_0722ce880fee032d`.
    fn compound_id(&mut self, mut at: usize, string: &[u8]) {
        let is_separator = |byte: u8| (byte == b'_') | (byte == b'-') | (byte == b'|');
        if !string.iter().all(|&byte| byte.is_ascii_alphanumeric() | is_separator(byte)) {
            return;
        }
        for part in string.split(|&byte| is_separator(byte)) {
            if part.len() >= 16 && HEX.has_all(part) {
                self.hex(at, part);
            } else if part.len() >= 20 && looks_random(part) {
                BASE64.pack(part, self.stream(Stream::Ids));
                self.replace(at, part.len(), &[op::WORD, part.len() as u8]);
            }
            at += part.len() + 1;
        }
    }

    fn hex(&mut self, start: usize, digits: &[u8]) {
        HEX.pack(digits, self.stream(Stream::Ids));
        self.replace(start, digits.len(), &[op::HEX, digits.len() as u8]);
    }
}

/// The time in `string`, if the decoder would write that time in exactly the same way.
fn iso_time(string: &[u8]) -> Option<u64> {
    const SHAPE: &[u8; 24] = b"0000-00-00T00:00:00.000Z";
    let fits = |(byte, shape): (&u8, &u8)| if *shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
    if string.len() != SHAPE.len() || !string.iter().zip(SHAPE).all(fits) {
        return None;
    }
    u64::try_from(parse_iso(str::from_utf8(string).ok()?)?).ok().filter(|&millis| millis < TIME_END)
}

/// The 32 hex digits of `string`, if it is a UUID in lower case.
fn uuid_digits(string: &[u8]) -> Option<[u8; 32]> {
    let string: &[u8; 36] = string.try_into().ok()?;
    let mut digits = [0; 32];
    let mut filled = 0;
    for (dashes, len) in UUID_GROUPS.into_iter().enumerate() {
        digits[filled..][..len].copy_from_slice(&string[filled + dashes..][..len]);
        filled += len;
        if string.get(filled + dashes).is_some_and(|&byte| byte != b'-') {
            return None;
        }
    }
    HEX.has_all(&digits).then_some(digits)
}
