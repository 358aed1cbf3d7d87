//! Reads entries by the central directory. Its count of entries is not trusted, since Chatbox lets it wrap.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader};

use pwarc_codec::{Codec, Decoder, Deflate, decode_to_vec};
use pwarc_core::names::check_relative;
use pwarc_core::{ByteReader, Crc32, Limit, ReadAt, Span, SpanReader};
use rawzip::{CompressionMethod, ZipFileHeaderRecord, ZipLocator};

use super::fetch::{Fetcher, GROUP_LEN, Window};
use super::{LOCAL_HEADER_LEN, LOCAL_SIGNATURE, codec_error};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;

/// The most bytes that one read of the directory, or of a large deflated entry, asks for.
const LARGE_READ: u64 = 2 << 20;

/// One record of the central directory.
#[derive(Debug)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    pub(super) crc: u32,
    pub(super) deflated: bool,
    pub(super) packed_size: u64,
    /// The bytes from its local header up to whatever comes next in the file.
    pub span: Span,
    /// The adjacent entries that are fetched together with it.
    pub(super) group: Span,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.name.ends_with('/')
    }

    pub fn crc_matches(&self, bytes: &[u8]) -> bool {
        Crc32::of(bytes) == self.crc
    }

    /// Checks its declared size, before anything is inflated.
    pub fn check_size(&self, limit: Limit) -> Result<()> {
        limit.check(self.size)?;
        if self.size > limits::RATIO_FROM {
            limits::RATIO.check(self.size.div_ceil(self.packed_size.max(1)))?;
        }
        Ok(())
    }

    /// Fetches and inflates its content.
    pub fn fetch(&self, fetcher: &Fetcher) -> Result<Vec<u8>> {
        self.read(&fetcher.window(self.span, self.group)?)
    }

    /// Its content. Inflating stops with an error as soon as it passes the declared size.
    pub fn read(&self, window: &Window<'_>) -> Result<Vec<u8>> {
        let data = self.locate_data(window)?;
        if !self.deflated {
            return Ok(window.read_span(data)?);
        }
        match window.slice(data) {
            Some(packed) => inflate(packed, self.size),
            None => {
                let capacity = data.len().min(LARGE_READ) as usize;
                inflate(BufReader::with_capacity(capacity, SpanReader::new(window, data)), self.size)
            }
        }
    }

    /// Checks the local header, and returns the bytes that follow it.
    fn locate_data(&self, source: &dyn ReadAt) -> Result<Span> {
        let header_len = self.span.len().min(LOCAL_HEADER_LEN + self.name.len() as u64);
        let header = source.read_span(self.span.split_first(header_len)?.0)?;
        let mut fields = ByteReader::at(&header, 26)?;
        let name_len = u64::from(fields.u16()?);
        let extra_len = u64::from(fields.u16()?);
        let name = fields.take(name_len).map(String::from_utf8_lossy);
        if !header.starts_with(&LOCAL_SIGNATURE) || name.as_deref() != Ok(&self.name) {
            return Err(Error::damaged("its local header disagrees with the ZIP directory"));
        }
        let (_, rest) = self.span.split_first(LOCAL_HEADER_LEN + name_len + extra_len).map_err(|_| overlap())?;
        let (data, _) = rest.split_first(self.packed_size).map_err(|_| overlap())?;
        Ok(data)
    }
}

fn inflate(packed: impl BufRead, size: u64) -> Result<Vec<u8>> {
    thread_local! {
        /// Each thread reuses its decoder, because a new one for each of many tiny entries fragments the heap.
        static DECODER: Cell<Option<Box<dyn Decoder>>> = const { Cell::new(None) };
    }
    let mut decoder = DECODER.take().map_or_else(|| Deflate.decoder(), Ok).map_err(codec_error)?;
    let bytes = decode_to_vec(&mut *decoder, packed, size);
    DECODER.set(Some(decoder));
    bytes.map_err(codec_error)
}

/// Gives each of `entries`, which are in file order, the group that it is fetched with.
pub fn assign_groups(mut entries: &mut [Entry]) -> Result<()> {
    while let Some(start) = entries.first().map(|first| first.span.start()) {
        let count = entries.partition_point(|entry| entry.span.end() - start <= GROUP_LEN).max(1);
        let (members, rest) = entries.split_at_mut(count);
        let group = Span::new(start, members[count - 1].span.end() - start)?;
        members.iter_mut().for_each(|entry| entry.group = group);
        entries = rest;
    }
    Ok(())
}

fn overlap() -> Error {
    Error::damaged("it overlaps the next entry or the ZIP directory")
}

/// The entries in file order, after checking that their names are safe and that they do not overlap.
pub fn directory(source: &dyn ReadAt) -> Result<Vec<Entry>> {
    let adapter = Adapter { source, failure: Cell::new(None) };
    let entries = read_directory(&adapter);
    adapter.failure.take().map_or(entries, |failure| Err(failure.into()))
}

fn read_directory(adapter: &Adapter<'_>) -> Result<Vec<Entry>> {
    let size = adapter.source.size()?;
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let located = ZipLocator::new().locate_in_reader(adapter, &mut buffer, size);
    let zip = located.map_err(|(_, error)| zip_error(error))?;
    if zip.end_offset() != size {
        return Err(Error::damaged("the file does not end where its ZIP directory does"));
    }
    let directory_len = size.saturating_sub(zip.directory_offset());
    buffer.resize(buffer.len().max(directory_len.min(LARGE_READ) as usize), 0);
    let mut records = zip.entries(&mut buffer);
    let mut entries = Vec::new();
    while let Some(record) = records.next_entry().map_err(zip_error)? {
        limits::DIRECTORY_RECORDS.check(entries.len() as u64 + 1)?;
        let name = String::from_utf8_lossy(record.file_path().as_bytes()).into_owned();
        entries.push(entry(&record, &name).map_err(|error| error.in_entry(&name))?);
    }
    unwrap_offsets(&mut entries)?;
    entries.sort_by_key(|entry| entry.span.start());
    let mut next = zip.directory_offset();
    for entry in entries.iter_mut().rev() {
        if entry.span.end() > next {
            return Err(overlap().in_entry(&entry.name));
        }
        entry.span = Span::new(entry.span.start(), next - entry.span.start())?;
        next = entry.span.start();
    }
    assign_groups(&mut entries)?;
    Ok(entries)
}

/// Restores offsets past 4 GiB, of which Chatbox writes only the low 32 bits. It lists its entries in file order, so each
/// entry starts at the first offset after the previous entry that has those low bits.
fn unwrap_offsets(entries: &mut [Entry]) -> Result<()> {
    const WRAP: u64 = 1 << 32;
    // The offset of the directory has wrapped too. rawzip takes the missing multiple of 4 GiB for data before the
    // archive, and adds it to the offset of every entry.
    if entries.first().is_some_and(|first| first.span.start() >= WRAP && first.span.start() % WRAP == 0) {
        let mut end = 0u64;
        for entry in entries {
            let start = end.saturating_add(entry.span.start().wrapping_sub(end) % WRAP);
            entry.span = Span::new(start, entry.span.len())?;
            end = entry.span.end();
        }
    }
    Ok(())
}

fn entry(record: &ZipFileHeaderRecord<'_>, name: &str) -> Result<Entry> {
    check_relative(name.strip_suffix('/').unwrap_or(name)).map_err(Error::damaged)?;
    limits::PATH_UNITS.check(name.encode_utf16().count() as u64)?;
    let method = record.compression_method();
    let deflated = method == CompressionMethod::new(8);
    if record.flags().is_encrypted() {
        return Err(Error::new(ErrorKind::Unsupported, "it is encrypted"));
    }
    if !deflated && method != CompressionMethod::new(0) {
        let reason = format_args!("its compression method is {method}; only stored and deflate are supported");
        return Err(Error::new(ErrorKind::Unsupported, reason));
    }
    let size = record.uncompressed_size_hint();
    let packed_size = record.compressed_size_hint();
    if !deflated && size != packed_size {
        return Err(Error::damaged(format_args!("it is stored in {packed_size} bytes, but its size is {size}")));
    }
    let span = Span::new(record.local_header_offset(), packed_size.saturating_add(LOCAL_HEADER_LEN))?;
    Ok(Entry { name: name.to_owned(), size, crc: record.crc32(), deflated, packed_size, span, group: span })
}

fn zip_error(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::MissingEndOfCentralDirectory => {
            Error::damaged("the ZIP directory is missing: the file is truncated")
        }
        kind => Error::damaged(format_args!("the ZIP directory is damaged or truncated: {kind}")),
    }
}

/// Gives rawzip a source, and keeps the error of a failed read. rawzip would take some of those for damage.
struct Adapter<'a> {
    source: &'a dyn ReadAt,
    failure: Cell<Option<io::Error>>,
}

impl rawzip::ReaderAt for Adapter<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.source.read_at(buffer, offset).map_err(|error| {
            let kind = error.kind();
            self.failure.set(Some(error));
            kind.into()
        })
    }
}
