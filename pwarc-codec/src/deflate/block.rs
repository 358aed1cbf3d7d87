//! Blocks with codes of their own, as in section 3.2.7 of RFC 1951.

use super::huffman::{Code, codes};
use super::repeats::Repeat;

const END_OF_BLOCK: usize = 256;
/// The order in which a header gives the lengths of the code for code lengths.
const HEADER_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A symbol, and the extra bits that follow it.
#[derive(Clone, Copy, Default)]
struct Symbol {
    number: u16,
    extra: u16,
    extra_len: u8,
}

impl Symbol {
    /// Both lengths and distances are coded by their magnitude and their next `precision` bits.
    #[inline(always)]
    fn of(value: usize, precision: u32) -> Self {
        let extra_len = (value | 1 << precision).ilog2() - precision;
        let number = (value >> extra_len) as u32 + (extra_len << precision);
        Self { number: number as u16, extra: value as u16 & ((1 << extra_len) - 1), extra_len: extra_len as u8 }
    }

    #[inline(always)]
    fn of_len(len: usize) -> Self {
        let symbol = if len == 258 { Self { number: 28, ..Self::default() } } else { Self::of(len - 3, 2) };
        Self { number: symbol.number + 257, ..symbol }
    }
}

/// Some bytes as they are, then a repeat.
struct Step {
    literals: u32,
    len: u16,
    distance: u16,
}

/// A block that is being gathered.
pub struct Block {
    steps: Vec<Step>,
    letters: [u32; 286],
    distances: [u32; 30],
}

impl Block {
    pub fn new() -> Self {
        Self { steps: Vec::new(), letters: [0; _], distances: [0; _] }
    }

    #[inline(always)]
    pub fn add(&mut self, literals: &[u8], repeat: Option<Repeat>) {
        literals.iter().for_each(|byte| self.letters[usize::from(*byte)] += 1);
        if let Some(Repeat { len, distance }) = repeat {
            self.letters[usize::from(Symbol::of_len(len).number)] += 1;
            self.distances[usize::from(Symbol::of(distance - 1, 1).number)] += 1;
            self.steps.push(Step { literals: literals.len() as u32, len: len as u16, distance: distance as u16 });
        }
    }

    /// Writes what was added, which covers `text`, and starts anew.
    pub fn write(&mut self, mut text: &[u8], is_last: bool, stream: &mut Stream) {
        self.letters[END_OF_BLOCK] = 1;
        let (letters, distances) = (codes(&self.letters, 15), codes(&self.distances, 15));
        let symbols: u32 = self.letters.iter().chain(&self.distances).sum();
        // No symbol takes over 28 bits, and no header over 600 bytes.
        let mut bits = stream.open(4 * symbols as usize + 600);
        bits.put(u64::from(is_last) | 2 << 1, 3);
        write_header(&letters, &distances, &mut bits);
        for step in self.steps.drain(..) {
            let (literals, rest) = text.split_at(step.literals as usize);
            literals.iter().for_each(|byte| bits.code(letters[usize::from(*byte)]));
            bits.symbol(&letters, Symbol::of_len(step.len.into()));
            bits.symbol(&distances, Symbol::of(usize::from(step.distance) - 1, 1));
            text = &rest[step.len.into()..];
        }
        text.iter().for_each(|byte| bits.code(letters[usize::from(*byte)]));
        bits.code(letters[END_OF_BLOCK]);
        (stream.at, stream.pending, stream.pending_len) = (bits.at, bits.pending, bits.pending_len);
        (self.letters, self.distances) = ([0; _], [0; _]);
    }
}

fn write_header(letters: &[Code], distances: &[Code], bits: &mut Bits<'_>) {
    let needed = |codes: &[Code]| codes.iter().rposition(|code| code.len > 0).map_or(0, |last| last + 1);
    let (letters, distances) = (&letters[..needed(letters)], &distances[..needed(distances)]);
    let lengths: Vec<_> = letters.iter().chain(distances).map(|code| u16::from(code.len)).collect();
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(PartialEq::eq) {
        let (len, mut left) = (run[0], run.len() as u16);
        while left > 0 {
            let (number, least, most, extra_len) = match (len, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if usize::from(left) < run.len() => (16, 3, 6, 2),
                _ => (len, 1, 1, 0),
            };
            symbols.push(Symbol { number, extra: left.min(most) - least, extra_len });
            left -= left.min(most);
        }
    }
    let mut counts = [0; 19];
    symbols.iter().for_each(|symbol| counts[usize::from(symbol.number)] += 1);
    let own = codes(&counts, 7);
    bits.put(letters.len() as u64 - 257, 5);
    bits.put(distances.len() as u64 - 1, 5);
    bits.put(HEADER_ORDER.len() as u64 - 4, 4);
    HEADER_ORDER.iter().for_each(|symbol| bits.put(own[*symbol].len.into(), 3));
    symbols.into_iter().for_each(|symbol| bits.symbol(&own, symbol));
}

/// The blocks so far. The last one may end inside a byte.
#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    at: usize,
    pending: u64,
    pending_len: u8,
}

impl Stream {
    fn open(&mut self, room: usize) -> Bits<'_> {
        self.bytes.resize(self.bytes.len().max(self.at + room + 8), 0);
        Bits { bytes: &mut self.bytes, at: self.at, pending: self.pending, pending_len: self.pending_len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.at + usize::from(self.pending_len > 0)]
    }
}

/// The end of a [`Stream`], in a form that the compiler keeps in registers.
struct Bits<'s> {
    bytes: &'s mut [u8],
    at: usize,
    pending: u64,
    pending_len: u8,
}

impl Bits<'_> {
    #[inline(always)]
    fn put(&mut self, bits: u64, len: u8) {
        let (pending, len) = (self.pending | bits << self.pending_len, self.pending_len + len);
        self.bytes[self.at..self.at + 8].copy_from_slice(&pending.to_le_bytes());
        self.at += usize::from(len / 8);
        (self.pending, self.pending_len) = (pending >> (len & !7), len % 8);
    }

    #[inline(always)]
    fn code(&mut self, code: Code) {
        self.put(code.bits.into(), code.len);
    }

    #[inline(always)]
    fn symbol(&mut self, codes: &[Code], symbol: Symbol) {
        let code = codes[usize::from(symbol.number)];
        self.put(u64::from(code.bits) | u64::from(symbol.extra) << code.len, code.len + symbol.extra_len);
    }
}
