//! Splits the inside of one string: undoes its escapes, and takes out its margins and its base64.

use super::format::{PerStream, Stream, margin_op, put_varint, text_op as op};
use super::margin::Numbered;
use super::pack::{Alphabet, BASE64, BASE64_URL};
use super::scan::SPECIAL;

/// The shortest run of base64 that is worth taking out.
const MIN_BLOB: usize = 64;

/// Text that stays escaped twice for this many bytes is taken for JSON inside the string. Shorter stretches are mostly
/// string literals in source code, which compress better if they look the same wherever that code is quoted.
const MIN_NESTED: usize = 128;

/// Splits `rest` up to its first unescaped quote or control byte, and returns what is left.
pub(super) fn split_text<'a>(rest: &'a [u8], streams: &mut PerStream<Vec<u8>>, last: &mut Numbered<'a>) -> &'a [u8] {
    let mut splitter = TextSplitter { streams, last, nested: false, margins: false, diff: false };
    let mut rest = splitter.margin(rest);
    loop {
        let text = splitter.stream(Stream::Text);
        let run = rest;
        let run_start = text.len();
        rest = SPECIAL.copy_run(rest, text);
        let run = &run[..run.len() - rest.len()];
        if run.len() >= MIN_BLOB {
            splitter.blob(run);
        }
        if rest.first() != Some(&b'\\') {
            splitter.stream(Stream::Text).push(op::END);
            return rest;
        }
        let mut unescaped = unescape(rest);
        if splitter.nested || unescaped.0 == b'\\' {
            unescaped = splitter.follow_depth(rest, run_start).unwrap_or(unescaped);
        }
        let (byte, after_escape) = unescaped;
        rest = after_escape;
        splitter.stream(Stream::Text).push(byte);
        if byte == b'\n' {
            rest = splitter.margin(rest);
        }
    }
}

/// Whether `digits` mix the letter cases as random ones do, and words do not.
pub(super) fn looks_random(digits: &[u8]) -> bool {
    5 * digits.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= digits.len()
}

struct TextSplitter<'a, 's> {
    streams: &'s mut PerStream<Vec<u8>>,
    /// The last numbered margin, which may be from an earlier string.
    last: &'s mut Numbered<'a>,
    /// Whether the text is escaped twice here.
    nested: bool,
    /// Whether the decoder will read a margin for each line.
    margins: bool,
    /// Whether the previous line belongs to a diff.
    diff: bool,
}

impl<'a> TextSplitter<'a, '_> {
    fn stream(&mut self, stream: Stream) -> &mut Vec<u8> {
        &mut self.streams[stream as usize]
    }

    /// Turns `nested` on or off if the escape at the start of `rest` calls for that. While it is on, this undoes both
    /// layers of the escape, and returns the byte and what follows it.
    fn follow_depth(&mut self, rest: &'a [u8], run_start: usize) -> Option<(u8, &'a [u8])> {
        let unescaped = unescape_twice(rest);
        if self.nested && unescaped.is_none() {
            self.nested = false;
            self.stream(Stream::Text).push(op::DEPTH);
        } else if !self.nested && matches!(unescaped, Some((b'\n' | b'"', _))) && stays_nested(rest) {
            self.nested = true;
            // The operation goes before the text that led up to this escape. In the middle of that text it would keep
            // zstd from matching the text with other copies of it.
            self.stream(Stream::Text).insert(run_start, op::DEPTH);
        }
        unescaped.filter(|_| self.nested)
    }

    /// Moves the margin of `line`, if it has one, to the margins stream. Returns the rest of the line.
    /// A numbered margin counts only if the line before or after has one too.
    #[inline]
    fn margin(&mut self, line: &'a [u8]) -> &'a [u8] {
        let escape: &[u8] = if self.nested { br"\\" } else { br"\" };
        let first = line.first().copied().unwrap_or_default();
        self.diff &= matches!(first, b'+' | b'-' | b' ');
        if !self.diff
            && let Some((margin, rest)) = Numbered::find(line, escape)
            && (self.margins || self.next_line(rest).is_some_and(|next| Numbered::find(next, escape).is_some()))
        {
            self.start_margins();
            let [_, _, margins, counts, ..] = &mut self.streams;
            self.last.put_next(margin, margins, counts);
            return rest;
        }
        if self.diff || first == b'+' {
            self.diff = true;
            self.start_margins();
            self.stream(Stream::Margins).push(first);
            return &line[1..];
        }
        if std::mem::take(&mut self.margins) {
            self.stream(Stream::Margins).push(margin_op::OFF);
        }
        self.diff = line.starts_with(b"@@");
        line
    }

    fn start_margins(&mut self) {
        if !std::mem::replace(&mut self.margins, true) {
            self.stream(Stream::Text).push(op::MARGINS);
        }
    }

    /// What follows the next escaped line feed in this string.
    fn next_line(&self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            rest = Some(&rest[SPECIAL.run_len(rest)..]).filter(|rest| rest.starts_with(br"\"))?;
            let (byte, after_escape) = if self.nested { unescape_twice(rest)? } else { unescape(rest) };
            rest = after_escape;
            if byte == b'\n' {
                return Some(rest);
            }
        }
    }

    /// Moves base64 from the end of `run`, which has just been copied to the text, to the blobs.
    fn blob(&mut self, run: &[u8]) {
        let unpadded = run.strip_suffix(b"==").or(run.strip_suffix(b"=")).unwrap_or(run);
        let trailing_digits =
            |alphabet: &Alphabet<6>| unpadded.iter().rev().take_while(|&&byte| alphabet.has(byte)).count();
        let standard_len = trailing_digits(&BASE64);
        let len = standard_len.max(trailing_digits(&BASE64_URL));
        let alphabet = if len == standard_len { &BASE64 } else { &BASE64_URL };
        let op = if len == standard_len { op::BASE64 } else { op::BASE64_URL };
        let (digits, padding) = run[unpadded.len() - len..].split_at(len);
        if len < MIN_BLOB || !looks_random(&digits[..MIN_BLOB]) {
            return;
        }
        alphabet.pack(digits, self.stream(Stream::Blobs));
        put_varint(self.stream(Stream::Counts), len as u64);
        let text = self.stream(Stream::Text);
        text.truncate(text.len() - len - padding.len());
        text.push(op);
        text.extend_from_slice(padding);
    }
}

/// The byte that stands for a backslash and `letter` in the text stream. For other escapes than the five common ones
/// this is `BACKSLASH`, and the letter is copied after it.
#[inline(always)]
fn escaped_by(letter: u8) -> u8 {
    static BYTES: [u8; 256] = {
        let mut bytes = [op::BACKSLASH; 256];
        bytes[b'n' as usize] = b'\n';
        bytes[b't' as usize] = b'\t';
        bytes[b'r' as usize] = b'\r';
        bytes[b'"' as usize] = b'"';
        bytes[b'\\' as usize] = b'\\';
        bytes
    };
    BYTES[usize::from(letter)]
}

/// Undoes the escape at the start of `rest`, which is a backslash.
#[inline(always)]
fn unescape(rest: &[u8]) -> (u8, &[u8]) {
    match rest.get(1).map(|&letter| escaped_by(letter)) {
        Some(op::BACKSLASH) | None => (op::BACKSLASH, &rest[1..]),
        Some(byte) => (byte, &rest[2..]),
    }
}

/// Undoes two layers of the escape at the start of `rest`, if it has two.
fn unescape_twice(rest: &[u8]) -> Option<(u8, &[u8])> {
    Some(match rest.strip_prefix(br"\\")? {
        [letter @ (b'n' | b't' | b'r'), rest @ ..] | [b'\\', letter @ (b'"' | b'\\'), rest @ ..] => {
            (escaped_by(*letter), rest)
        }
        rest => (op::BACKSLASH, rest),
    })
}

/// Whether every escape in the next `MIN_NESTED` bytes has two layers.
fn stays_nested(mut rest: &[u8]) -> bool {
    let start = rest.len();
    while let Some((_, after)) = unescape_twice(rest) {
        rest = &after[SPECIAL.run_len(&after[..after.len().min(MIN_NESTED)])..];
        if start - rest.len() >= MIN_NESTED {
            return true;
        }
    }
    false
}
