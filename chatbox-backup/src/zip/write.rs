//! Writes ZIP records without seeking, in the form that both of Chatbox's importers accept.
//!
//! The released importer reads the file from its start, and takes every `PK\3\4` outside the data of an entry for a new
//! entry. So the sizes are written in the local headers, and the directory must not hold that signature where it would
//! do harm.

use std::io::{BufWriter, Write};

use pwarc_codec::{Codec, Decoder, Deflate, Encoder, encode_checked};
use pwarc_core::{Control, Crc32, Digest, Limit};

use super::{LOCAL_HEADER_LEN, LOCAL_SIGNATURE, codec_error};
use crate::error::Result;
use crate::limits;

const LEVEL: i32 = 5;
/// How many bytes of a large entry are deflated as a trial, to tell whether the whole is worth deflating.
const SAMPLE: usize = 8 << 10;
/// The most entries that need no ZIP64 end record.
pub const CLASSIC_ENTRIES: usize = 65_534;
/// The released importer recurses once for each entry in a 2 MiB read, and overflows its stack on thousands of tiny
/// entries. So entries are padded to this average length.
const AVERAGE_ENTRY: u64 = 1200;
/// How many bytes the entries may fall short of that average before padding starts. Any 2 MiB then holds fewer than
/// 2,000 entries.
const SHORTFALL_ALLOWED: u64 = 200 * AVERAGE_ENTRY;
/// The id of the extra field that Android's tools pad with.
const PADDING_ID: u16 = 0xD935;
const DIRECTORY_HEADER_LEN: u64 = 46;

/// The content of an entry, ready to be written.
#[derive(Debug)]
pub struct Packed {
    pub size: u64,
    pub checksum: Digest,
    crc: u32,
    deflated: bool,
    bytes: Vec<u8>,
}

/// Compresses entries on one thread.
#[derive(Default)]
pub struct Packer(Option<(Box<dyn Encoder>, Box<dyn Decoder>)>);

impl Packer {
    /// Packs JSON. If its CRC happens to equal the signature of a local header, a space is added to change the CRC.
    pub fn json(&mut self, mut json: Vec<u8>, control: &Control) -> Result<Packed> {
        let mut crc = Crc32::of(&json);
        if crc.to_le_bytes() == LOCAL_SIGNATURE {
            json.push(b' ');
            crc = Crc32::of(&json);
        }
        self.pack(json, crc, limits::JSON_ENTRY, true, control)
    }

    /// Packs an image or attachment. It is only deflated if that makes it smaller, which is rare for an image.
    pub fn resource(&mut self, bytes: Vec<u8>, control: &Control) -> Result<Packed> {
        let shrinks = match bytes[bytes.len() / 2..].get(..SAMPLE) {
            Some(sample) => self.deflate(sample, control)?.len() < SAMPLE * 49 / 50,
            None => true,
        };
        let crc = Crc32::of(&bytes);
        self.pack(bytes, crc, limits::RESOURCE_ENTRY, shrinks, control)
    }

    fn pack(&mut self, bytes: Vec<u8>, crc: u32, limit: Limit, try_deflate: bool, control: &Control) -> Result<Packed> {
        let size = limit.check(bytes.len() as u64)?;
        let checksum = Digest::of(&bytes);
        let smaller = try_deflate.then(|| self.deflate(&bytes, control)).transpose()?;
        let smaller = smaller.filter(|deflated| deflated.len() < bytes.len());
        Ok(Packed { size, checksum, crc, deflated: smaller.is_some(), bytes: smaller.unwrap_or(bytes) })
    }

    fn deflate(&mut self, bytes: &[u8], control: &Control) -> Result<Vec<u8>> {
        let (encoder, decoder) = match &mut self.0 {
            Some(pair) => pair,
            none => {
                none.insert((Deflate.encoder(LEVEL).map_err(codec_error)?, Deflate.decoder().map_err(codec_error)?))
            }
        };
        encode_checked(&mut **encoder, &mut **decoder, bytes, &control.without_progress()).map_err(codec_error)
    }
}

/// Appends entries, then the directory.
pub struct ZipWriter<W: Write> {
    out: BufWriter<W>,
    /// The DOS time and date of every entry.
    stamp: [u8; 4],
    offset: u64,
    /// The uncompressed size of the entries so far.
    content: u64,
    /// How many bytes the recent entries are short of [`AVERAGE_ENTRY`] each.
    shortfall: u64,
    entries: usize,
    directory: Record,
    /// The entries whose directory records will hold the signature. They are written last.
    held_back: Vec<(String, Packed)>,
}

impl<W: Write> ZipWriter<W> {
    /// `time` is the time of every entry, in the form that [`pwarc_core::time::format_iso`] writes.
    pub fn new(out: W, time: &str) -> Self {
        let part = |offset: usize, len: usize| {
            time.get(offset..offset + len).and_then(|part| part.parse().ok()).unwrap_or(1u32)
        };
        let date = part(0, 4).saturating_sub(1980).min(127) << 9 | part(5, 2) << 5 | part(8, 2);
        Self {
            out: BufWriter::with_capacity(256 << 10, out),
            stamp: (date << 16 | part(11, 2) << 11 | part(14, 2) << 5).to_le_bytes(),
            offset: 0,
            content: 0,
            shortfall: 0,
            entries: 0,
            directory: Record::default(),
            held_back: Vec::new(),
        }
    }

    /// Adds an entry. `name` must be ASCII and a safe relative path.
    pub fn add(&mut self, name: &str, entry: Packed) -> Result<()> {
        if self.offset > 0 && self.common_fields(name, &entry).windows(4).any(|bytes| bytes == LOCAL_SIGNATURE) {
            self.held_back.push((name.to_owned(), entry));
            return Ok(());
        }
        self.write(name, &entry)
    }

    /// Writes the last entry and the directory. Returns the number of entries and the size of the file.
    pub fn finish(mut self, name: &str, last: &Packed) -> Result<(usize, u64)> {
        // The importer takes a signature in the directory for a local header, but ignores it if its name would run past
        // the end of the file. It finds the length of that name where the directory has the low half of the entry's
        // offset. So these entries go last, after enough padding to make that number large.
        let held_back = std::mem::take(&mut self.held_back);
        if !held_back.is_empty() {
            let names = held_back.iter().map(|(name, _)| name.len()).chain([name.len()]);
            let after = names.map(|len| DIRECTORY_HEADER_LEN + len as u64).sum::<u64>() + 128;
            self.put(&vec![0; after.min(0xFFFF).saturating_sub(self.offset & 0xFFFF) as usize])?;
        }
        held_back.iter().try_for_each(|(name, entry)| self.write(name, entry))?;
        self.write(name, last)?;

        let start = self.offset;
        let directory = std::mem::take(&mut self.directory).0;
        let count = self.entries as u64;
        let len = directory.len() as u64;
        self.put(&directory)?;
        let mut end = Record::default();
        if self.entries > CLASSIC_ENTRIES {
            end.bytes(b"PK\x06\x06").u64(44).u16(45).u16(45).u64(0).u64(count).u64(count).u64(len).u64(start);
            end.bytes(b"PK\x06\x07").u32(0).u64(self.offset).u32(1);
        }
        let count = count.min(0xFFFF) as u16;
        end.bytes(b"PK\x05\x06").u32(0).u16(count).u16(count).u32(len).u32(start).u16(0);
        self.put(&end.0)?;
        self.out.flush()?;
        Ok((self.entries, self.offset))
    }

    /// The fields that the local header and the directory record share, from the version needed to the length of the
    /// name.
    fn common_fields(&self, name: &str, entry: &Packed) -> Vec<u8> {
        let mut fields = Record::default();
        fields.u16(20).u16(0).u16(if entry.deflated { 8 } else { 0 }).bytes(&self.stamp);
        fields.u32(entry.crc.into()).u32(entry.bytes.len() as u64).u32(entry.size).u16(name.len() as u16);
        fields.0
    }

    fn write(&mut self, name: &str, entry: &Packed) -> Result<()> {
        const MADE_ON_UNIX: u16 = 3 << 8 | 20;
        const PRIVATE_FILE: u64 = 0o100_600 << 16;
        self.entries = limits::ENTRIES.check_len(self.entries as u64 + 1)?;
        self.content = limits::TOTAL.add(self.content, entry.size)?;
        let padding = self.padding(LOCAL_HEADER_LEN + (name.len() + entry.bytes.len()) as u64);
        let common = self.common_fields(name, entry);
        self.directory.bytes(b"PK\x01\x02").u16(MADE_ON_UNIX).bytes(&common).u64(0).u32(PRIVATE_FILE).u32(self.offset);
        self.directory.bytes(name.as_bytes());

        let mut header = Record::default();
        header.bytes(&LOCAL_SIGNATURE).bytes(&common).u16(padding).bytes(name.as_bytes());
        if padding > 0 {
            header.u16(PADDING_ID).u16(padding - 4).bytes(&vec![0; usize::from(padding - 4)]);
        }
        self.put(&header.0)?;
        self.put(&entry.bytes)
    }

    /// The length of the padding for an entry that is `len` bytes long without it.
    fn padding(&mut self, len: u64) -> u16 {
        const SMALLEST_FIELD: u64 = 6;
        let shortfall = (self.shortfall + AVERAGE_ENTRY).saturating_sub(len);
        let mut padding = shortfall.checked_sub(SHORTFALL_ALLOWED).map_or(0, |excess| excess.max(SMALLEST_FIELD));
        // The offset of the next entry is written to the directory, so it must not equal the signature either.
        if self.offset + len + padding == u64::from(u32::from_le_bytes(LOCAL_SIGNATURE)) {
            padding += SMALLEST_FIELD;
        }
        self.shortfall = shortfall.saturating_sub(padding);
        padding as u16
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.offset = limits::ARCHIVE.add(self.offset, bytes.len() as u64)?;
        Ok(self.out.write_all(bytes)?)
    }
}

/// A record of little-endian fields. The limits of the format keep every value within its field.
#[derive(Default)]
struct Record(Vec<u8>);

impl Record {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes()[..4])
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::zip::read::directory;

    #[test]
    fn no_offset_spells_the_signature() {
        let mut zip = ZipWriter::new(Vec::new(), "2026-08-01T12:00:00.000Z");
        zip.offset = 0x0403_4B50 - 2000;
        assert_eq!((zip.padding(1999), zip.padding(2000)), (0, 6));
    }

    #[test]
    fn more_entries_than_sixteen_bits_count_are_all_read_back() {
        let mut bytes = Vec::new();
        let mut zip = ZipWriter::new(&mut bytes, "2026-08-01T12:00:00.000Z");
        let empty = || Packed { size: 0, checksum: [0; 32].into(), crc: 0, deflated: false, bytes: Vec::new() };
        (0..CLASSIC_ENTRIES + 2).for_each(|number| zip.add(&number.to_string(), empty()).unwrap());
        assert_eq!(zip.finish("last", &empty()).unwrap().0, 65_537);
        assert_eq!(directory(&bytes).unwrap().len(), 65_537);

        // The same as Chatbox writes it: no ZIP64 records, and a count that has wrapped to 1.
        let end = bytes.len() - 22;
        bytes[end + 8..end + 12].copy_from_slice(&[1, 0, 1, 0]);
        bytes.drain(end - 76..end);
        assert_eq!(directory(&bytes).unwrap().len(), 65_537);
    }
}
