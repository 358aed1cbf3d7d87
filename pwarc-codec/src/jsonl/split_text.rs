//! Splits the inside of one string: undoes its escapes, and takes out its margins and its base64.

use super::format::{PerStream, Stream, margin_op, put_varint, text_op as op};
use super::margin::Numbered;
use super::pack::{BASE64, BASE64_URL};
use super::scan::SPECIAL;

/// The shortest run of base64 that is worth taking out.
const MIN_BLOB: usize = 64;

/// How far text has to stay escaped twice to be taken for a string of JSON inside the string. Source code has shorter
/// literals, which should look the same wherever the code is quoted.
const MIN_NESTED: usize = 128;

/// Splits `rest` up to its first unescaped quote or control byte, and returns what is left.
pub(super) fn split_text<'a>(rest: &'a [u8], streams: &mut PerStream<Vec<u8>>, last: &mut Numbered<'a>) -> &'a [u8] {
    let mut splitter = TextSplitter { streams, last, nested: false, margins: false, diff: false };
    let mut rest = splitter.margin(rest);
    loop {
        let text = splitter.stream(Stream::Text);
        let (run, run_start) = (rest, text.len());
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
        let byte;
        (byte, rest) = unescaped;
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
    last: &'s mut Numbered<'a>,
    /// The text is escaped twice.
    nested: bool,
    /// The decoder reads a margin for each line.
    margins: bool,
    /// The line before belongs to a diff.
    diff: bool,
}

impl<'a> TextSplitter<'a, '_> {
    fn stream(&mut self, stream: Stream) -> &mut Vec<u8> {
        &mut self.streams[stream as usize]
    }

    /// Changes the depth if the escape that starts `rest` calls for it, and undoes that escape if it is a nested one.
    fn follow_depth(&mut self, rest: &'a [u8], run_start: usize) -> Option<(u8, &'a [u8])> {
        let unescaped = unescape_twice(rest);
        if self.nested && unescaped.is_none() {
            self.nested = false;
            self.stream(Stream::Text).push(op::DEPTH);
        } else if !self.nested && matches!(unescaped, Some((b'\n' | b'"', _))) && stays_nested(rest) {
            self.nested = true;
            // Before the first line, where it breaks no match.
            self.stream(Stream::Text).insert(run_start, op::DEPTH);
        }
        unescaped.filter(|_| self.nested)
    }

    /// Takes the margin off `line`, if it has one.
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

    fn next_line(&self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            rest = Some(&rest[SPECIAL.run_len(rest)..]).filter(|rest| rest.starts_with(br"\"))?;
            let byte;
            (byte, rest) = if self.nested { unescape_twice(rest)? } else { unescape(rest) };
            if byte == b'\n' {
                return Some(rest);
            }
        }
    }

    /// Moves base64 from the end of `run`, which has just been copied to the text, to the blobs.
    fn blob(&mut self, run: &[u8]) {
        let unpadded = run.strip_suffix(b"==").or(run.strip_suffix(b"=")).unwrap_or(run);
        let [standard, url] = [&BASE64, &BASE64_URL]
            .map(|alphabet| unpadded.iter().rev().take_while(|&&byte| alphabet.has(byte)).count());
        let (len, alphabet, op) =
            if standard >= url { (standard, &BASE64, op::BASE64) } else { (url, &BASE64_URL, op::BASE64_URL) };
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

/// The byte of the text stream for a backslash and `letter`, or `BACKSLASH` if the letter has to follow it.
#[inline(always)]
fn escaped_by(letter: u8) -> u8 {
    static BYTES: [u8; 256] = {
        let mut bytes = [op::BACKSLASH; 256];
        (bytes[b'n' as usize], bytes[b't' as usize], bytes[b'r' as usize]) = (b'\n', b'\t', b'\r');
        (bytes[b'"' as usize], bytes[b'\\' as usize]) = (b'"', b'\\');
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
