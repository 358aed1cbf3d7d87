//! Finds the repeats in a text.
//!
//! Most of zlib's time goes into branches that cannot be predicted. Here every place is hashed ahead of the search, in
//! a loop without any, and the chains link places that share eight bytes, so that a few steps along one are enough.

use std::hint::select_unpredictable;

const SHORTEST: usize = 4;
const LONGEST: usize = 258;
const FARTHEST: usize = (1 << 15) - 1;
/// How many bytes are compared at most: [`LONGEST`], in whole steps.
const COMPARED: usize = 272;
/// How many bytes of any value must follow the text.
pub const PADDING: usize = COMPARED + 16;
/// How many places are hashed at once.
const AHEAD: usize = 4096;
/// How many places of a chain are tried.
const STEPS: usize = 6;
/// A shorter repeat gives way to a longer one that starts [`SECOND_LOOK`] bytes later.
const GOOD: usize = 16;
const SECOND_LOOK: usize = 2;
const SECOND_STEPS: usize = 2;

/// A copy of the `len` bytes that lie `distance` back.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub len: usize,
    pub distance: usize,
}

/// A repeat as a number that is greater for a longer one, and then for a nearer one.
fn score(len: usize, distance: usize) -> usize {
    len << 16 | (0xFFFF - distance)
}

/// Places modulo 65,536. A stale one is harmless, since the bytes there are compared.
type Places = [u16; 1 << 16];

pub struct Finder {
    /// By hash, the last place with those four bytes, and with those eight.
    last: Box<[Places; 2]>,
    /// By place, what `last` held before it.
    earlier: Box<[Places; 2]>,
    hashed: usize,
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*part(text, at))
}

#[inline(always)]
fn part<const N: usize>(text: &[u8], at: usize) -> &[u8; N] {
    text[at..].first_chunk().expect("the text is padded")
}

#[inline(always)]
fn shared(a: &[u8; COMPARED], b: &[u8; COMPARED]) -> usize {
    let mut len = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let difference = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 16;
    }
    len
}

/// How far `place` lies before `at`, if a repeat can reach it.
#[inline(always)]
fn distance(at: usize, place: u16) -> Option<usize> {
    let distance = usize::from((at as u16).wrapping_sub(place));
    (distance.wrapping_sub(1) < at.min(FARTHEST)).then_some(distance)
}

impl Finder {
    pub fn new() -> Self {
        let tables = || vec![[0; _]; 2].try_into().expect("there are two");
        Self { last: tables(), earlier: tables(), hashed: 0 }
    }

    /// Forgets the last text.
    pub fn reset(&mut self) {
        self.last.as_flattened_mut().fill(0);
        self.hashed = 0;
    }

    #[inline(never)]
    fn hash_ahead(&mut self, text: &[u8]) {
        let ([short, long], from) = (&mut *self.last, self.hashed);
        let [near, far] = self.earlier.each_mut().map(|places| &mut places[from % (1 << 16)..][..AHEAD]);
        let words = text[from.min(text.len())..].array_windows().map(|bytes| u64::from_le_bytes(*bytes));
        for (((word, near), far), place) in words.zip(near).zip(far).zip(from..) {
            let (four, eight) = ((word as u32).wrapping_mul(0x9E37_79B1), word.wrapping_mul(0x9E37_79B1_85EB_CA87));
            *near = std::mem::replace(&mut short[(four >> 16) as usize], place as u16);
            *far = std::mem::replace(&mut long[(eight >> 48) as usize], place as u16);
        }
        self.hashed += AHEAD;
    }

    /// The best [`score`] along the chain of `at`, or else `best`.
    #[inline(always)]
    fn search(&self, text: &[u8], at: usize, mut best: usize, steps: usize) -> usize {
        let (here, mut place) = (part(text, at), at as u16);
        for _ in 0..steps {
            place = self.earlier[1][usize::from(place)];
            let Some(distance) = distance(at, place) else { break };
            best = best.max(score(shared(part(text, at - distance), here), distance));
        }
        best
    }

    /// The first repeat from `start` on, and its place. Without one, the place is `until`, which leaves eight bytes or
    /// more before the [`PADDING`] of `text`.
    #[inline(always)]
    pub fn next(&mut self, text: &[u8], start: usize, until: usize) -> (usize, Option<Repeat>) {
        for mut at in start..until {
            if at + SECOND_LOOK >= self.hashed {
                self.hash_ahead(text);
            }
            let Some(distance) = distance(at, self.earlier[0][usize::from(at as u16)]) else { continue };
            let len = (word(text, at - distance) ^ word(text, at)).trailing_zeros() as usize / 8;
            if len < SHORTEST {
                continue;
            }
            let mut best = self.search(text, at, score(len, distance), STEPS);
            if best >> 16 < GOOD {
                let later = self.search(text, at + SECOND_LOOK, 0, SECOND_STEPS);
                (at, best) = select_unpredictable(later >> 16 > best >> 16, (at + SECOND_LOOK, later), (at, best));
            }
            let (mut len, distance) = (best >> 16, 0xFFFF - (best & 0xFFFF));
            // It may have begun among the bytes that were passed over.
            if at >= distance + 8 {
                let before = (word(text, at - 8) ^ word(text, at - distance - 8)).leading_zeros() as usize / 8;
                let before = before.min(at - start);
                (at, len) = (at - before, len + before);
            }
            return (at, Some(Repeat { len: len.min(LONGEST).min(text.len() - PADDING - at), distance }));
        }
        (until, None)
    }
}
