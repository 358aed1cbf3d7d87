//! Margins: what tools put before each line of a file that they quote, such as a line number or a diff's sign.
//!
//! Without them, a listing, a search result and a diff of one file are the same text, which zstd then finds again.

use pwarc_core::ByteReader;

use super::format::{Stream, margin_op, put_step, take_step};
use super::pack::{parse_decimal, put_decimal};
use super::scan::{SPECIAL, SPECIAL_OR_SPACE, Stops, leading};
use crate::Result;

/// The longest path before a line number.
const MAX_PATH: usize = 255;

/// Line numbers are below this.
const NUMBER_END: u64 = 10_000_000;

/// What the margins stream says of one line.
pub(super) enum Margin {
    /// It has no margin, and neither have the following lines.
    Off,
    /// Its margin is this one byte, such as the `+` of a diff.
    Sign(u8),
    /// Its margin holds a line number.
    Numbered,
}

/// A line number and the bytes around it, as the source spells them.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Numbered<'a> {
    before: &'a [u8],
    number: u64,
    after: &'a [u8],
}

impl<'a> Numbered<'a> {
    /// The margin of a `line` that starts like `  12\t`, `+12 ` or `src/a.rs:12:`, and what follows it. `escape` is
    /// what begins an escape sequence in this line.
    #[inline]
    pub(super) fn find(line: &'a [u8], escape: &[u8]) -> Option<(Self, &'a [u8])> {
        let sign = usize::from(matches!(line.first()?, b'+' | b'-'));
        let indent = sign + leading(&line[sign..], |&byte| byte == b' ');
        let start = match *line.get(indent)? {
            b'1'..=b'9' => indent,
            byte if indent == 0 && !SPECIAL.has(byte) => after_path(line)?,
            _ => return None,
        };
        let (before, rest) = line.split_at(start);
        let (digits, rest) = rest.split_at(leading(rest, u8::is_ascii_digit));
        let separator = match rest {
            [b' ' | b':' | b'-' | b'|', ..] => 1,
            _ if rest.starts_with("→".as_bytes()) => "→".len(),
            _ if rest.strip_prefix(escape)?.starts_with(b"t") => escape.len() + 1,
            _ => return None,
        };
        let (after, rest) = rest.split_at(separator);
        let is_in_range = digits.len() <= NUMBER_END.ilog10() as usize;
        is_in_range.then(|| (Self { before, number: parse_decimal(digits), after }, rest))
    }

    /// Writes how `next` differs from this margin, and then makes `next` the current one.
    pub(super) fn put_next(&mut self, next: Self, margins: &mut Vec<u8>, counts: &mut Vec<u8>) {
        if self.before != next.before || self.after != next.after {
            margins.push(margin_op::TEMPLATE);
            for part in [next.before, next.after] {
                margins.extend_from_slice(part);
                margins.push(0);
            }
        }
        if next.number == self.number + 1 {
            margins.push(margin_op::NEXT);
        } else {
            margins.push(margin_op::JUMP);
            put_step(counts, &mut self.number, next.number);
        }
        *self = next;
    }

    /// Reads what the streams say of the next line. A numbered margin becomes the current one.
    #[inline]
    pub(super) fn take_next(&mut self, margins: &mut ByteReader<'a>, counts: &mut ByteReader<'_>) -> Result<Margin> {
        let number = loop {
            match margins.u8()? {
                margin_op::OFF => return Ok(Margin::Off),
                margin_op::NEXT => break Some(self.number + 1),
                margin_op::JUMP => break take_step(counts, self.number)?,
                margin_op::TEMPLATE => {
                    for part in [&mut self.before, &mut self.after] {
                        *part = margins.take(Stops { below: 1, or: [] }.run_len(margins.rest()) as u64)?;
                        margins.u8()?;
                    }
                }
                sign @ margin_op::LITERAL.. => return Ok(Margin::Sign(sign)),
                op => return Err(Stream::Margins.corrupt(format!("has the unknown operation {op}"))),
            }
        };
        self.number = number
            .filter(|&number| number < NUMBER_END)
            .ok_or_else(|| Stream::Margins.corrupt("leads to a line number that is out of range"))?;
        Ok(Margin::Numbered)
    }

    pub(super) fn len_around_number(&self) -> u64 {
        (self.before.len() + self.after.len()) as u64
    }

    pub(super) fn write(&self, output: &mut Vec<u8>) {
        output.extend_from_slice(self.before);
        put_decimal(output, self.number);
        output.extend_from_slice(self.after);
    }
}

/// Where the number starts in a line that begins like `path:12:` or `path-12-`.
fn after_path(line: &[u8]) -> Option<usize> {
    let head = &line[..line.len().min(MAX_PATH)];
    let mut at = 0;
    loop {
        at += Stops { below: SPECIAL_OR_SPACE.below, or: *b"\"\\:-" }.run_len(&head[at..]);
        let mark = *head.get(at).filter(|byte| matches!(byte, b':' | b'-'))?;
        at += 1;
        let digits = leading(&head[at..], u8::is_ascii_digit);
        if digits > 0 && head[at] != b'0' && head.get(at + digits) == Some(&mark) {
            return Some(at);
        }
    }
}
