//! Reading one archive from front to back, and checking its digests on the way.

use std::io::{BufReader, Read};
use std::sync::Arc;
use std::{cmp, fmt};

use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::archive::{Archive, Source, UNNAMED};
use crate::error::{Result, refuse};
use crate::header::{PREFIX_BYTES, Role, TRAILER_LEN, Table, read_up_to};
use crate::payload::{self, Digests};
use crate::view::View;

/// Small parts of a caller's source that lie side by side are fetched together, in reads of up to this size.
const READ_TOGETHER: u64 = 1 << 20;

/// One archive to [`restore`](crate::restore): an [`Archive`], or a stream that can be read only once.
pub struct Input<'a> {
    pub(crate) name: String,
    pub(crate) table: Table,
    body: Body<'a>,
    /// For each [`Role`], the start of its payload, if [`read`](Self::read) kept that in memory.
    cached: [Arc<Vec<u8>>; 4],
}

enum Body<'a> {
    Source(Source),
    Stream(Box<dyn Read + 'a>),
}

impl<'a> Input<'a> {
    /// Reads the header from a pipe or socket that holds one archive.
    ///
    /// # Errors
    /// If it cannot be read, is not an archive, or breaks a rule of the header.
    pub fn from_reader(mut reader: impl Read + 'a) -> Result<Self> {
        let table = Table::read(&mut reader, UNNAMED)?;
        let body = Body::Stream(Box::new(reader));
        Ok(Self { name: UNNAMED.to_owned(), table, body, cached: Default::default() })
    }

    /// Sets what later messages call the archive.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.body, Body::Stream(_))
    }

    /// The payload of `role`. `None` if the archive has no such segment, or is a stream.
    pub(crate) fn payload(&self, role: Role) -> Result<Option<View>> {
        let source: Arc<dyn ReadAt> = match &self.body {
            Body::Source(Source::File(file)) => file.clone(),
            Body::Source(Source::Custom(source)) => source.clone(),
            Body::Stream(_) => return Ok(None),
        };
        let Some(span) = self.table.payload_span(role) else { return Ok(None) };
        let cached = &self.cached[role as usize];
        let cached_len = cached.len() as u64;
        let (_, uncached) = span.split_first(cached_len)?;
        let mut payload = View::default();
        payload.append(View::new(cached.clone(), Span::first(cached_len)));
        payload.append(View::new(source, uncached));
        Ok(Some(payload))
    }

    /// Passes every payload byte to `sink`, and checks the digests. The bytes are unverified until this returns `Ok`.
    ///
    /// Later checks need the logs and the start of the pack again. From a caller's source they are kept in memory
    /// while `cache_budget` lasts, so that they are fetched only once.
    pub(crate) fn read(
        &mut self,
        sink: &mut dyn FnMut(Role, &[u8]) -> Result<()>,
        cache_budget: &mut u64,
        control: &Control,
    ) -> Result<()> {
        let cache_lens = self.cache_lens(cache_budget);
        let Self { name, table, body, cached } = self;
        let mut caching_sink = |role: Role, bytes: &[u8]| {
            let cache = Arc::make_mut(&mut cached[role as usize]);
            let wanted = cache_lens[role as usize] - cache.len();
            cache.extend_from_slice(&bytes[..wanted.min(bytes.len())]);
            sink(role, bytes)
        };
        let mut reader = body.reader(table)?;
        let Some(digests) = payload::digest_all(table, &mut reader, &mut caching_sink, control)? else {
            return Err(table.truncated(name));
        };
        // Asking for one byte more shows whether anything follows the trailer.
        let trailer = read_up_to(&mut reader, TRAILER_LEN + 1)?;
        match (trailer.len() as u64).cmp(&TRAILER_LEN) {
            cmp::Ordering::Less => Err(table.truncated(name)),
            cmp::Ordering::Equal => check_digests(name, table, &trailer, &digests),
            cmp::Ordering::Greater => Err(table.too_long(name)),
        }
    }

    /// How many bytes of each role's payload to keep in memory. They are taken from `budget`.
    fn cache_lens(&self, budget: &mut u64) -> [usize; 4] {
        let mut lens = [0; 4];
        if !matches!(self.body, Body::Source(Source::Custom(_))) {
            return lens;
        }
        for (role, segment) in self.table.segments() {
            let needed = if role == Role::Pack { PREFIX_BYTES.saturating_sub(segment.from_offset) } else { u64::MAX };
            let len = segment.len.min(needed).min(*budget);
            *budget -= len;
            lens[role as usize] = len as usize;
        }
        lens
    }
}

impl Body<'_> {
    /// A reader of everything after the segment table: the payloads and the trailer.
    fn reader(&mut self, table: &Table) -> Result<Box<dyn Read + '_>> {
        let (_, rest) = Span::first(table.file_len).split_first(table.header.payload_start)?;
        Ok(match self {
            Self::Stream(reader) => Box::new(reader),
            Self::Source(Source::File(file)) => Box::new(SpanReader::new(file.open()?, rest)),
            Self::Source(Source::Custom(source)) => {
                // A large pack is read in large pieces anyway, and a buffer would only copy it once more.
                let large_pack = table.payload_span(Role::Pack).filter(|pack| pack.len() > READ_TOGETHER);
                let (direct, buffered) = rest.split_first(large_pack.map_or(0, |pack| pack.end() - rest.start()))?;
                let capacity = buffered.len().min(READ_TOGETHER) as usize;
                let buffered = BufReader::with_capacity(capacity, SpanReader::new(&*source, buffered));
                Box::new(SpanReader::new(&*source, direct).chain(buffered))
            }
        })
    }
}

/// Compares the digests that were `computed` with the stored ones, and names every mismatch.
fn check_digests(name: &str, table: &Table, trailer: &[u8], computed: &Digests) -> Result<()> {
    let mut faults = Vec::new();
    if trailer != computed.trailer.as_bytes() {
        faults.push("it fails its trailer digest".to_owned());
    }
    for (segment, digest) in table.header.segments.iter().zip(&computed.segments) {
        if segment.sha256 != *digest.as_bytes() {
            faults.push(format!("segment {} does not match its digest", segment.name.escape_debug()));
        }
    }
    if !faults.is_empty() {
        refuse!(Damaged, "{name} is damaged: {}", faults.join("; "));
    }
    Ok(())
}

impl From<Archive> for Input<'_> {
    fn from(archive: Archive) -> Self {
        let Archive { name, table, source } = archive;
        Self { name, table, body: Body::Source(source), cached: Default::default() }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).field("header", &self.table.header).finish_non_exhaustive()
    }
}
