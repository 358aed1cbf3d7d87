//! Joins the streams of one segment back into its content. Nothing in the streams is trusted.

use pwarc_core::ByteReader;
use pwarc_core::time::format_iso;

use super::format::{PerStream, Stream, TIME_END, skeleton_op, take_step, take_varint, text_op};
use super::margin::{Margin, Numbered};
use super::pack::{Alphabet, BASE64, BASE64_URL, HEX, UUID_GROUPS, put_decimal};
use super::scan::{SPECIAL, Stops};
use crate::{Error, Result};

/// Replaces `output` with the `size` bytes that `streams` must hold, no more and no less.
pub(super) fn join(streams: &PerStream<Vec<u8>>, size: usize, output: &mut Vec<u8>) -> Result<()> {
    output.clear();
    let streams = streams.each_ref().map(|stream| ByteReader::new(stream));
    let mut joiner = Joiner { streams, output, size, time: 0, margin: Numbered::default() };
    joiner.skeleton()?;
    if let Some(&stream) = Stream::ALL.iter().find(|&&stream| !joiner.streams[stream as usize].rest().is_empty()) {
        return Err(stream.corrupt("has bytes that nothing uses"));
    }
    if output.len() < size {
        return Err(Error::corrupt(format!("a jsonl segment holds {} bytes, not the declared {size}", output.len())));
    }
    Ok(())
}

struct Joiner<'a> {
    streams: PerStream<ByteReader<'a>>,
    output: &'a mut Vec<u8>,
    /// The declared length of the content.
    size: usize,
    /// The last time that was written, from which the next is a step.
    time: u64,
    /// The last numbered margin that was written.
    margin: Numbered<'a>,
}

impl<'a> Joiner<'a> {
    fn stream(&mut self, stream: Stream) -> &mut ByteReader<'a> {
        &mut self.streams[stream as usize]
    }

    /// How many bytes the output has room for after `more` are added. Every write that can be long checks this first,
    /// so the output never exceeds its declared size by more than a few bytes.
    #[inline(always)]
    fn room_after(&self, more: u64) -> Result<usize> {
        let room = (self.size as u64).checked_sub(self.output.len() as u64 + more);
        room.map(|room| room as usize).ok_or_else(|| too_long(self.size))
    }

    /// Copies from `stream` up to the first of `stops`. That byte is taken from the stream and returned, not copied.
    #[inline(always)]
    fn copy_until<const N: usize>(&mut self, stream: Stream, stops: Stops<N>) -> Result<Option<u8>> {
        let bytes = self.stream(stream).rest();
        let room = self.room_after(0)?;
        let searched = &bytes[..bytes.len().min(room + 1)];
        let copied = searched.len() - stops.copy_run(searched, self.output).len();
        if copied > room {
            return Err(too_long(self.size));
        }
        let mut rest = &bytes[copied..];
        let byte = rest.split_off_first().copied();
        *self.stream(stream) = ByteReader::new(rest);
        Ok(byte)
    }

    /// Writes the whole segment, by following the operations of its skeleton.
    fn skeleton(&mut self) -> Result<()> {
        use skeleton_op as op;
        while let Some(op) = self.copy_until(Stream::Skeleton, Stops { below: op::LITERAL, or: [] })? {
            match op {
                op::RAW => {
                    let len = take_varint(self.stream(Stream::Counts))?;
                    let raw = self.stream(Stream::Text).take(len)?;
                    self.room_after(len)?;
                    self.output.extend_from_slice(raw);
                }
                op::TEXT => self.text()?,
                op::NUMBER => {
                    let end = self.copy_until(Stream::Numbers, Stops { below: 0, or: [b','] })?;
                    end.ok_or_else(|| Stream::Numbers.corrupt("ends too early"))?;
                }
                op::ISO_TIME => {
                    let millis = self.time()?;
                    self.output.extend_from_slice(format_iso(millis as i64).as_bytes());
                }
                op::MILLIS => {
                    let millis = self.time()?;
                    put_decimal(self.output, millis);
                }
                op::HEX => self.id(&HEX)?,
                op::UUID => {
                    for len in UUID_GROUPS {
                        self.digits(&HEX, len as u64, Stream::Ids)?;
                        self.output.push(b'-');
                    }
                    self.output.pop();
                }
                op::WORD.. => self.id(&BASE64)?,
            }
        }
        Ok(())
    }

    /// Writes the inside of one string, with its escapes restored.
    fn text(&mut self) -> Result<()> {
        use text_op as op;
        let mut nested = false;
        let mut margins = false;
        loop {
            let byte = self.copy_until(Stream::Text, SPECIAL)?;
            let byte = byte.ok_or_else(|| Stream::Text.corrupt("ends too early"))?;
            let letter = ESCAPE_LETTERS[usize::from(byte)];
            if letter != 0 {
                match (nested, byte) {
                    (false, _) => self.output.extend_from_slice(&[b'\\', letter]),
                    (true, b'"' | b'\\') => self.output.extend_from_slice(&[b'\\', b'\\', b'\\', letter]),
                    (true, _) => self.output.extend_from_slice(&[b'\\', b'\\', letter]),
                }
                if margins && byte == b'\n' {
                    margins = self.margin()?;
                }
                continue;
            }
            match byte {
                op::END => return Ok(()),
                op::BACKSLASH => self.output.extend_from_slice(if nested { br"\\" } else { br"\" }),
                op::MARGINS => margins = self.margin()?,
                op::BASE64 => self.blob(&BASE64)?,
                op::BASE64_URL => self.blob(&BASE64_URL)?,
                op::DEPTH => nested = !nested,
                _ => return Err(Stream::Text.corrupt(format!("has the unknown operation {byte}"))),
            }
        }
    }

    /// Writes one line's margin, and says whether margins are still on.
    fn margin(&mut self) -> Result<bool> {
        let [_, _, margins, counts, ..] = &mut self.streams;
        match self.margin.take_next(margins, counts)? {
            Margin::Off => return Ok(false),
            Margin::Sign(sign) => self.output.push(sign),
            Margin::Numbered => {
                self.room_after(self.margin.len_around_number())?;
                self.margin.write(self.output);
            }
        }
        Ok(true)
    }

    fn time(&mut self) -> Result<u64> {
        let time = take_step(&mut self.streams[Stream::Times as usize], self.time)?.filter(|&time| time < TIME_END);
        self.time = time.ok_or_else(|| Stream::Times.corrupt("leads to a time that is out of range"))?;
        Ok(self.time)
    }

    fn id<const BITS: usize>(&mut self, alphabet: &Alphabet<BITS>) -> Result<()> {
        let count = self.stream(Stream::Skeleton).u8()?;
        self.digits(alphabet, count.into(), Stream::Ids)
    }

    fn blob(&mut self, alphabet: &Alphabet<6>) -> Result<()> {
        let count = take_varint(self.stream(Stream::Counts))?;
        self.digits(alphabet, count, Stream::Blobs)
    }

    #[inline]
    fn digits<const BITS: usize>(&mut self, alphabet: &Alphabet<BITS>, count: u64, from: Stream) -> Result<()> {
        let packed = self.stream(from).take(alphabet.packed_len(count))?;
        self.room_after(count)?;
        alphabet.unpack(packed, count as usize, self.output);
        Ok(())
    }
}

#[cold]
fn too_long(size: usize) -> Error {
    Error::corrupt(format!("a jsonl segment holds more than the declared {size} bytes"))
}

/// For each byte, the letter that follows the backslash in its JSON escape, or 0 if it is not written that way.
static ESCAPE_LETTERS: [u8; 256] = {
    let mut letters = [0; 256];
    letters[b'\n' as usize] = b'n';
    letters[b'\t' as usize] = b't';
    letters[b'\r' as usize] = b'r';
    letters[b'"' as usize] = b'"';
    letters[b'\\' as usize] = b'\\';
    letters
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jsonl::format::margin_op;

    #[test]
    fn streams_that_hold_too_much_are_stopped_at_the_declared_size() {
        let escapes = [&[text_op::DEPTH][..], &[b'"'; 3000]].concat();
        let margin = [&[margin_op::TEMPLATE][..], &[b'x'; 3000], &[0, 0, margin_op::NEXT]].concat();
        let cases: [&[(Stream, &[u8])]; 6] = [
            &[
                (Stream::Skeleton, &[skeleton_op::TEXT]),
                (Stream::Text, &[text_op::MARGINS]),
                (Stream::Margins, &margin),
            ],
            &[(Stream::Skeleton, &[b'a'; 3000])],
            &[(Stream::Skeleton, &[skeleton_op::TEXT]), (Stream::Text, &escapes)],
            &[(Stream::Skeleton, &[skeleton_op::RAW]), (Stream::Counts, &[0x80, 20]), (Stream::Text, &escapes)],
            &[(Stream::Skeleton, &[skeleton_op::NUMBER]), (Stream::Numbers, &[b'1'; 3000])],
            &[
                (Stream::Skeleton, &[skeleton_op::TEXT]),
                (Stream::Text, &[text_op::BASE64]),
                (Stream::Counts, &[0x80, 20]),
                (Stream::Blobs, &[0; 3000]),
            ],
        ];
        for case in cases {
            let mut streams = PerStream::<Vec<u8>>::default();
            let mut output = Vec::new();
            case.iter().for_each(|&(stream, bytes)| streams[stream as usize] = bytes.into());
            let error = join(&streams, 1000, &mut output).unwrap_err();
            assert!(output.len() < 1100, "{} bytes were written before: {error}", output.len());
            assert!(error.to_string().contains("more than the declared"), "{error}");
        }
    }
}
