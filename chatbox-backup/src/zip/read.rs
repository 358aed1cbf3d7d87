//! Reads entries by the central directory. Its count of entries is not trusted, since Chatbox lets it wrap.

use std::cell::Cell;
use std::io::{self, BufReader};

use pwarc_codec::{Codec, Decoder, Deflate, decode_to_vec};
use pwarc_core::names::check_relative;
use pwarc_core::{ByteReader, Crc32, Limit, ReadAt, Span, SpanReader};
use rawzip::{CompressionMethod, ZipFileHeaderRecord, ZipLocator};

use super::{LOCAL_HEADER_LEN, LOCAL_SIGNATURE, codec_error};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;

/// One record of the central directory.
#[derive(Debug)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    crc: u32,
    deflated: bool,
    packed_size: u64,
    /// From its local header to whatever comes next in the file.
    room: Span,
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

    /// Its content, which is held to its declared size while it is inflated.
    pub fn read(&self, source: &dyn ReadAt) -> Result<Vec<u8>> {
        let (header, _) = self.room.split_first(self.room.len().min(LOCAL_HEADER_LEN + self.name.len() as u64))?;
        let header = source.read_span(header)?;
        let mut fields = ByteReader::at(&header, 26)?;
        let (name_len, extra_len) = (u64::from(fields.u16()?), u64::from(fields.u16()?));
        let name = fields.take(name_len).map(String::from_utf8_lossy);
        if !header.starts_with(&LOCAL_SIGNATURE) || name.as_deref() != Ok(&self.name) {
            return Err(Error::damaged("its local header disagrees with the ZIP directory"));
        }
        let data = self.room.split_first(LOCAL_HEADER_LEN + name_len + extra_len);
        let (data, _) = data.and_then(|(_, rest)| rest.split_first(self.packed_size)).map_err(|_| overlap())?;
        if !self.deflated {
            return Ok(source.read_span(data)?);
        }
        let packed = BufReader::with_capacity(data.len().min(256 << 10) as usize, SpanReader::new(source, data));
        thread_local! {
            /// A new one for each of many tiny entries would riddle the heap with gaps.
            static DECODER: Cell<Option<Box<dyn Decoder>>> = const { Cell::new(None) };
        }
        let mut decoder = DECODER.take().map_or_else(|| Deflate.decoder(), Ok).map_err(codec_error)?;
        let bytes = decode_to_vec(&mut *decoder, packed, self.size);
        DECODER.set(Some(decoder));
        bytes.map_err(codec_error)
    }
}

fn overlap() -> Error {
    Error::damaged("it overlaps the next entry or the ZIP directory")
}

/// The entries in file order, each with a safe name and a place of its own.
pub fn directory(source: &dyn ReadAt) -> Result<Vec<Entry>> {
    let (size, mut buffer) = (source.size()?, vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE]);
    let located = ZipLocator::new().locate_in_reader(Adapter(source), &mut buffer, size);
    let zip = located.map_err(|(_, error)| zip_error(error))?;
    if zip.end_offset() != size {
        return Err(Error::damaged("the file does not end where its ZIP directory does"));
    }
    let (mut records, mut entries) = (zip.entries(&mut buffer), Vec::new());
    while let Some(record) = records.next_entry().map_err(zip_error)? {
        limits::DIRECTORY_RECORDS.check(entries.len() as u64 + 1)?;
        let name = String::from_utf8_lossy(record.file_path().as_bytes()).into_owned();
        entries.push(entry(&record, &name).map_err(|error| error.in_entry(&name))?);
    }
    unwrap_offsets(&mut entries)?;
    entries.sort_by_key(|entry| entry.room.start());
    let mut next = zip.directory_offset();
    for entry in entries.iter_mut().rev() {
        if entry.room.end() > next {
            return Err(overlap().in_entry(&entry.name));
        }
        entry.room = Span::new(entry.room.start(), next - entry.room.start())?;
        next = entry.room.start();
    }
    Ok(entries)
}

/// Past 4 GiB Chatbox keeps only the low 32 bits of each offset. It lists its entries in file order, so each starts at
/// the first such place after the one before.
fn unwrap_offsets(entries: &mut [Entry]) -> Result<()> {
    const WRAP: u64 = 1 << 32;
    // rawzip takes what the directory's own offset lost for a prefix of the file, and adds it to every entry's.
    if entries.first().is_some_and(|first| first.room.start() >= WRAP && first.room.start() % WRAP == 0) {
        let mut end = 0u64;
        for entry in entries {
            let start = end.saturating_add(entry.room.start().wrapping_sub(end) % WRAP);
            entry.room = Span::new(start, entry.room.len())?;
            end = entry.room.end();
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
    let (size, packed_size) = (record.uncompressed_size_hint(), record.compressed_size_hint());
    if !deflated && size != packed_size {
        return Err(Error::damaged(format_args!("it is stored in {packed_size} bytes, but its size is {size}")));
    }
    let room = Span::new(record.local_header_offset(), packed_size.saturating_add(LOCAL_HEADER_LEN))?;
    Ok(Entry { name: name.to_owned(), size, crc: record.crc32(), deflated, packed_size, room })
}

fn zip_error(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) if error.kind() != io::ErrorKind::UnexpectedEof => error.into(),
        rawzip::ErrorKind::MissingEndOfCentralDirectory => {
            Error::damaged("the ZIP directory is missing: the file is truncated")
        }
        kind => Error::damaged(format_args!("the ZIP directory is damaged or truncated: {kind}")),
    }
}

struct Adapter<'a>(&'a dyn ReadAt);

impl rawzip::ReaderAt for Adapter<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}
