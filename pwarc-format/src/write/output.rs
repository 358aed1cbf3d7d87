//! The bytes of a package as they go out, and the manifest that grows with them.

use std::io::{self, BufRead, BufWriter, Write};
use std::sync::Arc;

use pwarc_codec::{Brotli, Codec, encode_stream_checked};
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, Crc32, HashWriter, ReadAt, Span};

use super::manifest_text::ManifestText;
use crate::frame::IndexPlace;
use crate::lookup::{self, Lookup};
use crate::manifest::{Block, Manifest};
use crate::options::RECORD;
use crate::{Entry, Limits, Options, Package, Result, frame};

/// Blocks are copied in steps of this size, which stay in the processor's cache between the write and the checksum.
const COPY_STEP: usize = 256 << 10;

/// An index of more bytes than this gets `LARGE_INDEX_LEVEL`. It is mostly ids and digests, which that quicker level packs
/// as well as the default one does, in less time and memory.
const LARGE_INDEX: u64 = 8 << 20;
const LARGE_INDEX_LEVEL: i32 = 2;

/// What a finished package holds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The entries. Those of one [`Writer::add`](crate::Writer::add) are in the order given.
    pub entries: Vec<Entry>,
    /// Their size before compression.
    pub content_size: u64,
    /// The size of the whole package.
    pub package_size: u64,
    /// The CRC-32 of the whole package, for checking a copy that is read back.
    pub crc: u32,
}

/// The fields of a version 2 entry, and where its content starts in the joined contents.
pub(super) struct PlacedEntry<'a> {
    pub fields: Object<'a>,
    pub start: u64,
}

pub(super) struct Output<W: Write> {
    /// It counts the bytes for the offsets, and takes their checksum for the read-back.
    pub writer: HashWriter<BufWriter<W>, Crc32>,
    pub manifest: Manifest,
    limits: Limits,
    /// The indexes of version 2 are always brotli, from the caller's encoder for that if there is one.
    index_codec: Arc<dyn Codec>,
    /// How many blocks the partial indexes have listed.
    indexed_blocks: usize,
    /// How many entries the partial indexes have listed.
    indexed_entries: usize,
    /// The rows of the lookup table, one for each partial index.
    lookup_table: Vec<u8>,
}

impl<W: Write> Output<W> {
    pub fn new(output: W, manifest: Manifest, options: &Options) -> Result<Self> {
        let mut writer = HashWriter::with(BufWriter::with_capacity(64 << 10, output), Crc32::new());
        writer.write_all(frame::HEAD)?;
        let index_codec = options.registry.get(Brotli.name()).unwrap_or_else(|_| Arc::new(Brotli));
        Ok(Self {
            writer,
            manifest,
            limits: options.limits,
            index_codec,
            indexed_blocks: 0,
            indexed_entries: 0,
            lookup_table: Vec::new(),
        })
    }

    /// The offset of the next byte.
    pub fn position(&self) -> u64 {
        self.writer.written()
    }

    /// What has been written since the offset `start`.
    pub fn written_since(&self, start: u64) -> Result<Span> {
        Ok(Span::new(start, self.position() - start)?)
    }

    /// Writes `bytes`, and says where they are.
    pub fn write(&mut self, bytes: &[u8]) -> Result<Span> {
        let start = self.position();
        self.writer.write_all(bytes)?;
        self.written_since(start)
    }

    /// Copies a block of `package` as it is, and says where it is now.
    pub fn copy_block(&mut self, package: &Package<impl ReadAt>, block: &Block, control: &Control) -> Result<Span> {
        let start = self.position();
        let mut input = package.fetcher.block(block.stored);
        while let bytes @ [_, ..] = input.fill_buf()? {
            let len = bytes.len().min(COPY_STEP);
            self.writer.write_all(&bytes[..len])?;
            input.consume(len);
            control.check()?;
        }
        control.advance(block.content.len())?;
        self.written_since(start)
    }

    /// Adds a version 1 entry, whose block has been written at `stored`.
    pub fn push_own_entry(&mut self, mut fields: Object<'_>, stored: Span) -> Result<()> {
        fields.set("offset", stored.start());
        fields.set("brotliSize", stored.len());
        self.push_entry(&fields)
    }

    /// Adds a version 2 block, which has been written at `stored` and holds the next `size` bytes of content.
    pub fn push_shared_block(&mut self, stored: Span, size: u64, codec: &Arc<str>, level: Option<i32>) -> Result<()> {
        let content = Span::new(self.manifest.content_len(), size)?;
        self.manifest.blocks.push(Block { stored, content, codec: codec.clone(), level, reach: 0 });
        Ok(())
    }

    /// Adds a version 2 entry, whose blocks have been added.
    pub fn push_shared_entry(&mut self, entry: PlacedEntry<'_>) -> Result<()> {
        let PlacedEntry { mut fields, start } = entry;
        fields.set("offset", start);
        fields.retain(|name, _| name != "brotliSize" && name != "codec");
        self.push_entry(&fields)
    }

    /// Adds the entries that end in the last version 2 block, and writes a partial index of everything that no earlier
    /// one lists. Salvage reads the partial indexes when the end of the package is lost.
    pub fn end_shared_block(&mut self, entries: Vec<PlacedEntry<'_>>) -> Result<()> {
        for entry in entries {
            self.push_shared_entry(entry)?;
        }
        let place = self.write_index(self.indexed_blocks, self.indexed_entries)?;
        lookup::push_row(&mut self.lookup_table, &place, &self.manifest.entries[self.indexed_entries..]);
        self.indexed_blocks = self.manifest.blocks.len();
        self.indexed_entries = self.manifest.entries.len();
        Ok(())
    }

    fn push_entry(&mut self, fields: &Object<'_>) -> Result<()> {
        let mut record = String::with_capacity(512);
        fields.write(&mut record);
        RECORD.check(record.len() as u64)?;
        self.manifest.push_entry(&record, fields, Span::first(self.position()), &self.limits)
    }

    /// Writes an index that starts at the given block and entry.
    fn write_index(&mut self, first_block: usize, first_entry: usize) -> Result<IndexPlace> {
        self.write(frame::INDEX_MARK)?;
        let start = self.position();
        let mut text = ManifestText::new(&self.manifest, first_block, first_entry);
        let size = self.limits.manifest.check(text.size)?;
        let level = if size > LARGE_INDEX { LARGE_INDEX_LEVEL } else { self.index_codec.levels().default };
        let mut encoder = self.index_codec.encoder(level)?;
        let mut decoder = Brotli.decoder()?;
        let control = Control::new().with_threads(1);
        let sha256 = encode_stream_checked(&mut *encoder, &mut *decoder, &mut text, size, &mut self.writer, &control)?;
        Ok(IndexPlace { stored: self.written_since(start)?, size, sha256 })
    }

    /// Writes the whole index of version 2, and the lookup table if there are many entries. Gives the manifest.
    fn end_shared_package(&mut self) -> Result<String> {
        let needs_lookup = self.manifest.entries.len() >= lookup::FEWEST_ENTRIES;
        if needs_lookup && self.indexed_entries < self.manifest.entries.len() {
            // Empty entries that were copied after the last block are in no partial index yet.
            self.end_shared_block(Vec::new())?;
        }
        let index = self.write_index(0, 0)?;
        let mut manifest = Object::new().with("version", 2).with("index", index.describe());
        if needs_lookup {
            let table = std::mem::take(&mut self.lookup_table);
            manifest.push("lookup", Lookup::describe(self.write(&table)?, &table));
        }
        Ok(Json::from(manifest).to_string())
    }

    pub fn finish(mut self) -> Result<(W, Summary)> {
        let manifest = match self.manifest.shared {
            true => self.end_shared_package()?,
            false => io::read_to_string(ManifestText::new(&self.manifest, 0, 0))?,
        };
        let footer = frame::footer(&manifest, &self.limits)?;
        self.write(manifest.as_bytes())?;
        self.write(&footer)?;
        self.writer.flush()?;
        let summary = Summary {
            content_size: self.manifest.content_len(),
            package_size: self.position(),
            crc: self.writer.hasher().finish(),
            entries: self.manifest.entries,
        };
        let output = self.writer.into_inner().into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok((output, summary))
    }
}
