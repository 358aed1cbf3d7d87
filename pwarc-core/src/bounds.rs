//! Arithmetic on offsets and lengths that come from untrusted input.

use std::{fmt, io};

/// An offset, length or count that cannot be right, or is more than we accept.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum BoundsError {
    #[error("offset {offset} plus length {len} overflows")]
    Overflow { offset: u64, len: u64 },
    #[error("bytes {span} lie outside {outer}")]
    Outside { span: Span, outer: Span },
    #[error("needs {needed} bytes, but only {available} are there")]
    Short { needed: u64, available: u64 },
    #[error("{what} is {found}, over the limit of {max}")]
    Limit { what: &'static str, found: u64, max: u64 },
}

impl From<BoundsError> for io::Error {
    fn from(error: BoundsError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

/// A range of bytes whose end does not overflow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    start: u64,
    end: u64,
}

impl Span {
    /// `len` bytes from `offset`.
    ///
    /// # Errors
    /// If the end overflows.
    pub fn new(offset: u64, len: u64) -> Result<Self, BoundsError> {
        let end = offset.checked_add(len).ok_or(BoundsError::Overflow { offset, len })?;
        Ok(Self { start: offset, end })
    }

    /// The first `len` bytes, such as a whole file.
    pub const fn first(len: u64) -> Self {
        Self { start: 0, end: len }
    }

    /// Where it starts.
    pub const fn start(self) -> u64 {
        self.start
    }

    /// The offset just past it.
    pub const fn end(self) -> u64 {
        self.end
    }

    /// Its length.
    pub const fn len(self) -> u64 {
        self.end - self.start
    }

    /// Whether its length is 0.
    pub const fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Returns this span if it lies inside `outer`.
    ///
    /// # Errors
    /// If it does not.
    pub fn within(self, outer: Span) -> Result<Self, BoundsError> {
        if outer.start <= self.start && self.end <= outer.end {
            Ok(self)
        } else {
            Err(BoundsError::Outside { span: self, outer })
        }
    }

    /// The first `len` bytes, and the rest.
    ///
    /// # Errors
    /// If the span is shorter than `len`.
    pub fn split_first(self, len: u64) -> Result<(Self, Self), BoundsError> {
        let rest = self.len().checked_sub(len).ok_or(BoundsError::Short { needed: len, available: self.len() })?;
        let middle = self.end - rest;
        Ok((Self { end: middle, ..self }, Self { start: middle, ..self }))
    }

    /// All but the last `len` bytes, and those.
    ///
    /// # Errors
    /// If the span is shorter than `len`.
    pub fn split_last(self, len: u64) -> Result<(Self, Self), BoundsError> {
        self.split_first(self.len().checked_sub(len).ok_or(BoundsError::Short { needed: len, available: self.len() })?)
    }

    /// The bytes that both spans cover, if there are any.
    pub fn intersect(self, other: Span) -> Option<Self> {
        let start = self.start.max(other.start);
        let end = self.end.min(other.end);
        (start < end).then_some(Self { start, end })
    }

    /// The same bytes, counted from the start of `outer`.
    ///
    /// # Errors
    /// If the span is not inside `outer`.
    pub fn relative_to(self, outer: Span) -> Result<Self, BoundsError> {
        self.within(outer).map(|span| Self { start: span.start - outer.start, end: span.end - outer.start })
    }

    /// Consecutive spans of at most `size` bytes that cover this one.
    pub fn chunks(self, size: u64) -> impl Iterator<Item = Span> + Clone {
        let size = size.max(1);
        (0..self.len().div_ceil(size)).map(move |index| {
            let start = self.start + index * size;
            Self { start, end: start.saturating_add(size).min(self.end) }
        })
    }

    /// This part of `bytes`.
    ///
    /// # Errors
    /// If `bytes` ends first.
    pub fn of(self, bytes: &[u8]) -> Result<&[u8], BoundsError> {
        self.within(Self::first(bytes.len() as u64)).map(|span| &bytes[span.start as usize..span.end as usize])
    }

    /// The indexes of two spans that overlap, if there are any.
    pub fn find_overlap(spans: impl IntoIterator<Item = Span>) -> Option<(usize, usize)> {
        let mut sorted: Vec<(Span, usize)> = spans.into_iter().zip(0..).filter(|(span, _)| !span.is_empty()).collect();
        sorted.sort_unstable();
        sorted.windows(2).find(|pair| pair[1].0.start < pair[0].0.end).map(|pair| (pair[0].1, pair[1].1))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}

/// A named maximum. Check untrusted sizes against it before allocating.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    what: &'static str,
    max: u64,
}

impl Limit {
    /// A limit whose refusal reads "`what` is N, over the limit of `max`".
    pub const fn new(what: &'static str, max: u64) -> Self {
        Self { what, max }
    }

    /// The greatest value allowed.
    pub const fn max(self) -> u64 {
        self.max
    }

    /// Returns `found` if it is within the limit.
    ///
    /// # Errors
    /// If it is over the limit.
    pub fn check(self, found: u64) -> Result<u64, BoundsError> {
        if found <= self.max { Ok(found) } else { Err(BoundsError::Limit { what: self.what, found, max: self.max }) }
    }

    /// Like [`check`](Self::check), for a length that has to fit in memory.
    ///
    /// # Errors
    /// If it is over the limit or the address space.
    pub fn check_len(self, found: u64) -> Result<usize, BoundsError> {
        Self { max: self.max.min(isize::MAX as u64), ..self }.check(found).map(|len| len as usize)
    }

    /// Returns `total + more` if that is within the limit.
    ///
    /// # Errors
    /// If the sum overflows or is over the limit.
    pub fn add(self, total: u64, more: u64) -> Result<u64, BoundsError> {
        self.check(Span::new(total, more)?.end())
    }
}

/// Takes little-endian numbers and byte strings off the front of a slice.
///
/// Every method fails with [`BoundsError::Short`] when too few bytes remain.
#[derive(Debug, Clone)]
pub struct ByteReader<'a> {
    rest: &'a [u8],
    len: usize,
}

macro_rules! little_endian {
    ($($name:ident),*) => {$(
        #[doc = concat!("The next `", stringify!($name), "`.")]
        #[inline]
        pub fn $name(&mut self) -> Result<$name, BoundsError> {
            self.array().map($name::from_le_bytes)
        }
    )*};
}

impl<'a> ByteReader<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: bytes.len() }
    }

    /// Starts `offset` bytes in.
    pub fn at(bytes: &'a [u8], offset: u64) -> Result<Self, BoundsError> {
        let mut reader = Self::new(bytes);
        reader.take(offset)?;
        Ok(reader)
    }

    /// How many bytes have been taken.
    pub fn position(&self) -> u64 {
        (self.len - self.rest.len()) as u64
    }

    /// The bytes not yet taken.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The next `len` bytes.
    #[inline]
    pub fn take(&mut self, len: u64) -> Result<&'a [u8], BoundsError> {
        let Some((taken, rest)) = usize::try_from(len).ok().and_then(|len| self.rest.split_at_checked(len)) else {
            return Err(BoundsError::Short { needed: len, available: self.rest.len() as u64 });
        };
        self.rest = rest;
        Ok(taken)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], BoundsError> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N as u64)?);
        Ok(array)
    }

    little_endian!(u8, u16, u32, u64, i32, i64);
}
