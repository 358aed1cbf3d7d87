//! A virtual file made of ranges of other files. It lets a restore check its result before it writes anything.

use std::io;
use std::sync::Arc;

use pwarc_core::fs::File;
use pwarc_core::{Control, Digest, ReadAt, Span, SpanReader};

use crate::error::Result;
use crate::header::PREFIX_BYTES;

/// How many bytes are compared at once.
const CHUNK: u64 = 1 << 20;

/// Ranges of sources, read one after another. A view has a fixed length, so a view of an append-only file is a
/// snapshot.
#[derive(Clone, Default)]
pub(crate) struct View {
    pieces: Vec<Piece>,
}

#[derive(Clone)]
struct Piece {
    /// Where it lies in the view.
    start: u64,
    end: u64,
    /// `None` for bytes that are in an archive that was not given.
    source: Option<Arc<dyn ReadAt>>,
    /// Where it starts in the source.
    offset: u64,
}

impl View {
    pub fn new(source: Arc<dyn ReadAt>, span: Span) -> Self {
        Self { pieces: vec![Piece { start: 0, end: span.len(), source: Some(source), offset: span.start() }] }
    }

    /// The bytes that `file` has now.
    pub fn of_file(file: File) -> Result<Self> {
        let span = Span::first(file.size()?);
        Ok(Self::new(Arc::new(file), span))
    }

    /// `len` bytes that cannot be read: the part of a pack below a chain that has no full archive.
    pub fn unknown(len: u64) -> Self {
        Self { pieces: vec![Piece { start: 0, end: len, source: None, offset: 0 }] }
    }

    pub fn len(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.end)
    }

    /// Whether all of `span` can be read.
    pub fn has(&self, span: Span) -> bool {
        span.end() <= self.len()
            && self.slice(span.start(), span.end()).pieces.iter().all(|piece| piece.source.is_some())
    }

    /// The bytes `start..end`, or as many of them as the view has.
    pub fn slice(&self, start: u64, end: u64) -> Self {
        let touched = self.pieces_from(start).iter().take_while(|piece| piece.start < end && start < end);
        let cut = |piece: &Piece| Piece {
            start: piece.start.saturating_sub(start),
            end: piece.end.min(end) - start,
            source: piece.source.clone(),
            offset: piece.offset + start.saturating_sub(piece.start),
        };
        Self { pieces: touched.map(cut).collect() }
    }

    pub fn append(&mut self, more: Self) {
        let len = self.len();
        let moved = |piece: Piece| Piece { start: piece.start + len, end: piece.end + len, ..piece };
        self.pieces.extend(more.pieces.into_iter().filter(|piece| piece.start < piece.end).map(moved));
    }

    pub fn reader(&self) -> SpanReader<&Self> {
        SpanReader::new(self, Span::first(self.len()))
    }

    /// The first `len` bytes, or all if there are fewer.
    pub fn head(&self, len: u64) -> Result<Vec<u8>> {
        Ok(self.read_span(Span::first(self.len().min(len)))?)
    }

    /// The `base_prefix_sha256` of an archive of this pack that ends at `generation`.
    pub fn fingerprint(&self, generation: u64) -> Result<[u8; 32]> {
        Ok(Digest::of(&self.head(generation.min(PREFIX_BYTES))?).into())
    }

    pub fn starts_with(&self, prefix: &Self, control: &Control) -> Result<bool> {
        if prefix.len() > self.len() {
            return Ok(false);
        }
        for span in Span::first(prefix.len()).chunks(CHUNK) {
            control.check()?;
            if self.read_span(span)? != prefix.read_span(span)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn equals(&self, other: &Self, control: &Control) -> Result<bool> {
        Ok(self.len() == other.len() && self.starts_with(other, control)?)
    }

    /// The piece that holds `offset`, and those after it.
    fn pieces_from(&self, offset: u64) -> &[Piece] {
        &self.pieces[self.pieces.partition_point(|piece| piece.end <= offset)..]
    }
}

impl ReadAt for View {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Some(piece) = self.pieces_from(offset).first() else { return Ok(0) };
        let source = piece.source.as_ref().ok_or_else(|| io::Error::other("the bytes lie in an earlier archive"))?;
        let len = (piece.end - offset).min(buffer.len() as u64) as usize;
        match source.read_at(&mut buffer[..len], piece.offset + (offset - piece.start))? {
            0 if len > 0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "a file shrank while it was being read")),
            read => Ok(read),
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.len())
    }
}
