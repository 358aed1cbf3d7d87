//! Fetches a file in few, large reads, which suits a source where each read is a request over a network.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_core::{ReadAt, Span};

/// How much of the end of a file is read when it is opened. The directory and the manifest are usually within it.
const TAIL_LEN: u64 = 256 << 10;
/// The most bytes of adjacent entries that are fetched in one read.
pub const GROUP_LEN: u64 = 1 << 20;
/// How many groups stay in memory. Entries are mostly read in file order, so a few are enough.
const CACHED_GROUPS: usize = 3;
/// Each byte that is asked for allows this many to be fetched ahead. That bounds the waste of reads in random order.
const READ_AHEAD_FACTOR: u64 = 4;
const MAX_ALLOWANCE: u64 = 8 * GROUP_LEN;

/// A source, with one part of it in memory.
pub struct Window<'a> {
    source: &'a dyn ReadAt,
    size: u64,
    start: u64,
    bytes: Arc<Vec<u8>>,
}

impl<'a> Window<'a> {
    /// Reads the end of `source`.
    pub fn tail(source: &'a dyn ReadAt) -> io::Result<Self> {
        let size = source.size()?;
        let (_, tail) = Span::first(size).split_last(size.min(TAIL_LEN))?;
        Ok(Self { source, size, start: tail.start(), bytes: source.read_span(tail)?.into() })
    }

    /// The bytes of `span`, if they are all in memory.
    pub fn slice(&self, span: Span) -> Option<&[u8]> {
        let start = span.start().checked_sub(self.start)?;
        Span::new(start, span.len()).ok()?.of(&self.bytes).ok()
    }
}

impl ReadAt for Window<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if buffer.is_empty() || offset >= self.size {
            return Ok(0);
        }
        if let Some(inside) = offset.checked_sub(self.start).filter(|inside| *inside < self.bytes.len() as u64) {
            return self.bytes.read_at(buffer, inside);
        }
        match self.source.read_at(buffer, offset)? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the source ends before the size that it reported")),
            read => Ok(read),
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_span(&self, span: Span) -> io::Result<Vec<u8>> {
        self.slice(span).map_or_else(|| self.source.read_span(span), |bytes| Ok(bytes.to_vec()))
    }
}

/// The bytes of a group, once the first thread that needs them has fetched them.
type Slot = Arc<Mutex<Option<Arc<Vec<u8>>>>>;

/// A source, with the groups of entries that were fetched last.
pub struct Fetcher {
    source: Box<dyn ReadAt>,
    size: u64,
    cache: Mutex<Cache>,
}

struct Cache {
    groups: VecDeque<(Span, Slot)>,
    /// How many bytes may still be fetched ahead.
    allowance: u64,
}

impl Fetcher {
    pub fn new(source: Box<dyn ReadAt>) -> io::Result<Self> {
        let cache = Mutex::new(Cache { groups: VecDeque::new(), allowance: MAX_ALLOWANCE });
        Ok(Self { size: source.size()?, source, cache })
    }

    /// A window for reading `entry`, which lies in `group`. An entry that is larger than a group is not fetched ahead.
    pub fn window(&self, entry: Span, group: Span) -> io::Result<Window<'_>> {
        let window = |start, bytes| Window { source: &*self.source, size: self.size, start, bytes };
        if entry.len() > GROUP_LEN {
            return Ok(window(0, Arc::default()));
        }
        let Some(slot) = self.slot(entry, group) else {
            return Ok(window(entry.start(), self.source.read_span(entry)?.into()));
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = match &*slot {
            Some(bytes) => bytes,
            None => slot.insert(self.source.read_span(group)?.into()),
        };
        Ok(window(group.start(), Arc::clone(bytes)))
    }

    /// The place of `group` in the cache, or `None` if `entry` is better fetched alone.
    fn slot(&self, entry: Span, group: Span) -> Option<Slot> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.allowance = MAX_ALLOWANCE.min(cache.allowance + READ_AHEAD_FACTOR * entry.len());
        if let Some((_, slot)) = cache.groups.iter().find(|(cached, _)| *cached == group) {
            return Some(Arc::clone(slot));
        }
        if entry == group {
            return None;
        }
        cache.allowance = cache.allowance.checked_sub(group.len())?;
        let slot = Slot::default();
        cache.groups.push_front((group, Arc::clone(&slot)));
        cache.groups.truncate(CACHED_GROUPS);
        Some(slot)
    }
}
