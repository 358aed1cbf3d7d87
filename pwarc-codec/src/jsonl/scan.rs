//! Finding the next byte of interest, sixteen bytes at a time.
//!
//! The runs between such bytes are too short for a call to `memchr` to pay off. These functions are inlined instead, and
//! compare sixteen bytes at once with the processor's vector instructions.

use wide::u8x16;

const CHUNK: usize = 16;

/// A set of bytes at which a search stops: all that are less than `below`, and those in `or`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stops<const N: usize> {
    pub below: u8,
    pub or: [u8; N],
}

/// The bytes that cannot stand for themselves in a JSON string.
pub(super) const SPECIAL: Stops<2> = Stops { below: 0x20, or: *b"\"\\" };

/// The bytes of [`SPECIAL`], and the space.
pub(super) const SPECIAL_OR_SPACE: Stops<2> = Stops { below: b' ' + 1, ..SPECIAL };

impl<const N: usize> Stops<N> {
    #[inline(always)]
    pub(super) fn has(self, byte: u8) -> bool {
        byte < self.below || self.or.contains(&byte)
    }

    /// The position of the first stop in `chunk`.
    #[inline(always)]
    fn first_in(self, chunk: &[u8; CHUNK]) -> Option<usize> {
        let bytes = u8x16::from_array(*chunk);
        let mut is_stop = bytes.simd_lt(u8x16::splat(self.below));
        for stop in self.or {
            is_stop |= bytes.simd_eq(u8x16::splat(stop));
        }
        let marks = is_stop.to_bitmask();
        (marks != 0).then(|| marks.trailing_zeros() as usize)
    }

    /// How many bytes come before the first stop.
    #[inline(always)]
    pub(super) fn run_len(self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Some((chunk, after)) = rest.split_first_chunk() {
            if let Some(len) = self.first_in(chunk) {
                return bytes.len() - rest.len() + len;
            }
            rest = after;
        }
        bytes.len() - rest.len() + leading(rest, |&byte| !self.has(byte))
    }

    /// Appends the bytes before the first stop to `output`, and returns the rest, from that stop on.
    #[inline(always)]
    pub(super) fn copy_run<'a>(self, mut rest: &'a [u8], output: &mut Vec<u8>) -> &'a [u8] {
        while let Some((chunk, after)) = rest.split_first_chunk() {
            // Copying a whole chunk and cutting it back is quicker than copying a varying number of bytes.
            let before = output.len();
            output.extend_from_slice(chunk);
            if let Some(len) = self.first_in(chunk) {
                output.truncate(before + len);
                return &rest[len..];
            }
            rest = after;
        }
        let (run, rest) = rest.split_at(self.run_len(rest));
        output.extend_from_slice(run);
        rest
    }
}

/// How many bytes at the start of `bytes` are `wanted`, for runs that are mostly empty or very short.
#[inline(always)]
pub(super) fn leading(bytes: &[u8], wanted: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| wanted(byte)).count()
}
