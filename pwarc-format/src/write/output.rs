//! The bytes of a package as they go out, and the manifest that grows with them.

use std::io::{self, BufWriter, Write};

use pwarc_codec::{Brotli, Codec, DEFAULT_CODEC, encode_checked};
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, Crc32, Digest, HashWriter, ReadAt, Span};

use crate::manifest::{Block, Manifest};
use crate::options::RECORD;
use crate::{Limits, Options, Result, Summary, frame};

/// Blocks are copied in steps that stay in the processor's cache.
const COPY_STEP: u64 = 256 << 10;

pub(super) struct Output<W: Write> {
    /// Counted and checksummed, for the offsets and the read-back.
    pub out: HashWriter<BufWriter<W>, Crc32>,
    pub manifest: Manifest,
    limits: Limits,
    index_codec: std::sync::Arc<dyn Codec>,
    /// How many blocks and entries the partial indexes have described.
    described: (usize, usize),
}

/// Records the size and digest of an entry's content.
pub(crate) fn set_content(fields: &mut Object<'_>, size: u64, sha256: Digest) {
    fields.set("size", size);
    fields.set("sha256", sha256.to_string());
}

/// Records the codec of a version 1 entry, in the form that pi-web reads where that is possible.
pub(crate) fn set_codec(fields: &mut Object<'_>, codec: &str) {
    if codec == DEFAULT_CODEC {
        fields.remove("codec");
    } else {
        fields.set("codec", codec.to_owned());
    }
}

impl<W: Write> Output<W> {
    pub fn new(out: W, manifest: Manifest, options: &Options) -> Result<Self> {
        let mut out = HashWriter::with(BufWriter::with_capacity(64 << 10, out), Crc32::new());
        out.write_all(frame::HEAD)?;
        let index_codec = options.registry.get(Brotli.name()).unwrap_or_else(|_| std::sync::Arc::new(Brotli));
        Ok(Self { out, manifest, limits: options.limits, index_codec, described: (0, 0) })
    }

    /// What has been written since position `start`.
    pub fn since(&self, start: u64) -> Result<Span> {
        Ok(Span::first(self.out.written()).split_first(start)?.1)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<Span> {
        let start = self.out.written();
        self.out.write_all(bytes)?;
        self.since(start)
    }

    /// Copies a block as it is.
    pub fn copy(&mut self, source: &impl ReadAt, block: &Block, control: &Control) -> Result<Span> {
        let start = self.out.written();
        let mut buffer = vec![0; block.stored.len().min(COPY_STEP) as usize];
        for span in block.stored.chunks(COPY_STEP) {
            let bytes = &mut buffer[..span.len() as usize];
            source.read_exact_at(bytes, span.start())?;
            self.out.write_all(bytes)?;
            control.check()?;
        }
        control.advance(block.content.len())?;
        self.since(start)
    }

    /// Adds a version 1 entry, whose block has been written.
    pub fn push_own(&mut self, mut fields: Object<'_>, stored: Span) -> Result<()> {
        fields.set("offset", stored.start());
        fields.set("brotliSize", stored.len());
        self.push(&fields)
    }

    /// Adds a version 2 entry, whose content starts at `start` and whose blocks have been added.
    pub fn push_shared(&mut self, mut fields: Object<'_>, start: u64) -> Result<()> {
        fields.set("offset", start);
        fields.retain(|name, _| name != "brotliSize" && name != "codec");
        self.push(&fields)
    }

    fn push(&mut self, fields: &Object<'_>) -> Result<()> {
        let mut json = String::with_capacity(512);
        fields.write(&mut json);
        RECORD.check(json.len() as u64)?;
        self.manifest.push_entry(&json, fields, Span::first(self.out.written()), &self.limits)
    }

    /// Writes an index of what no partial index has described yet. Salvage reads these when the manifest is gone.
    pub fn describe_new(&mut self) -> Result<()> {
        let (blocks, entries) = self.described;
        self.described = (self.manifest.blocks.len(), self.manifest.entries.len());
        self.write_index(&self.manifest.to_json(blocks, entries)).map(drop)
    }

    fn write_index(&mut self, index: &str) -> Result<Span> {
        self.limits.manifest.check(index.len() as u64)?;
        let (mut encoder, mut decoder) = (self.index_codec.encoder(Brotli.levels().default)?, Brotli.decoder()?);
        let stream = encode_checked(&mut *encoder, &mut *decoder, index.as_bytes(), &Control::new().with_threads(1))?;
        self.write(frame::INDEX_MARK)?;
        self.write(&stream)
    }

    pub fn finish(mut self) -> Result<(W, Summary)> {
        let mut manifest = self.manifest.to_json(0, 0);
        if self.manifest.shared {
            let index = frame::describe_index(self.write_index(&manifest)?, &manifest);
            manifest = Json::from(Object::new().with("version", 2).with("index", index)).to_string();
        }
        let footer = frame::footer(&manifest, &self.limits)?;
        self.write(manifest.as_bytes())?;
        self.write(&footer)?;
        self.out.flush()?;
        let summary = Summary {
            content_size: self.manifest.content_len(),
            package_size: self.out.written(),
            crc: self.out.hasher().finish(),
            entries: self.manifest.entries,
        };
        Ok((self.out.into_inner().into_inner().map_err(io::IntoInnerError::into_error)?, summary))
    }
}
