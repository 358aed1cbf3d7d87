//! What can still be had from a damaged package.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::BufReader;
use std::sync::Arc;

use pwarc_codec::{Brotli, Codec};
use pwarc_core::json::{Json, Object};
use pwarc_core::{Digest, ReadAt, Span, SpanReader, names};

use crate::entry::{digest, number};
use crate::manifest::{Block, Manifest, items, object, parse_top};
use crate::scan::{self, Scanner, Stream};
use crate::{Entry, Error, ErrorKind, Options, Package, Result, frame};

/// The field that marks an entry which no manifest vouches for.
const UNVERIFIED: &str = "unverified";

/// An entry's object, and where in the file it was found.
type Record = (u64, String);

/// The result of [`Package::salvage`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Salvaged<S> {
    /// The entries that were saved, read from the damaged source. [`Writer::copy`](crate::Writer::copy) makes a sound
    /// package of them. Those that [`Entry::is_unverified`] were found without their record.
    pub package: Package<S>,
    /// Why the manifest could not be used, if it could not. More may then be lost than `lost` knows of.
    pub manifest_error: Option<Error>,
    /// What is wrong with each entry that is known to be lost.
    pub lost: Vec<Error>,
}

impl Entry {
    /// Whether salvage found this entry without its record. Its id and path are then made up, and its hash is that of
    /// what was found: brotli has no checksum of its own, so damage inside it may have gone unnoticed.
    pub fn is_unverified(&self) -> bool {
        self.field(UNVERIFIED) == Some(Json::Bool(true))
    }
}

impl<S: ReadAt> Package<S> {
    /// Finds every entry of `source` that is still whole, with or without its manifest.
    ///
    /// Where the manifest is damaged or gone, its remains are used, and version 1 is searched for brotli and zstd
    /// streams. `name` may tell the id of such a stream from the first 64 KiB of its content.
    ///
    /// # Errors
    /// If `source` cannot be read, or the work is cancelled.
    pub fn salvage(source: S, options: &Options, name: impl Fn(&[u8]) -> Option<String>) -> Result<Salvaged<S>> {
        let (whole, source) = (Span::first(source.size()?), Arc::new(source));
        let mut lost = Vec::new();
        let (manifest, manifest_error, records) = match Manifest::read(&*source, &options.limits) {
            Ok(manifest) => {
                let records = manifest.entries.iter().map(|entry| (whole.end(), entry.json().to_owned())).collect();
                (manifest, None, records)
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                let (mut manifest, records) = remains(&*source, whole, options)?;
                lost.extend(
                    records.iter().filter_map(|(_, record)| manifest.parse_entry(record, whole, &options.limits).err()),
                );
                (manifest, Some(error), records)
            }
        };

        let mut package = Self::assemble(source, manifest, options);
        let mut bad = HashSet::new();
        for (entry, error) in package.verify()? {
            // One that this build cannot decode may be sound, and copying it loses nothing.
            if error.kind() != ErrorKind::UnknownCodec {
                bad.extend(package.entries().element_offset(entry));
                lost.push(error);
            }
        }
        let sound =
            std::mem::take(&mut package.manifest.entries).into_iter().enumerate().filter(|(at, _)| !bad.contains(at));
        package.manifest.entries = sound.map(|(_, entry)| entry).collect();
        if !package.manifest.shared {
            let mended = package.adopt_streams(whole, &records, name)?;
            lost.retain(|error| error.entry().is_none_or(|id| !mended.contains(id)));
        }
        Ok(Salvaged { package, manifest_error, lost })
    }

    /// Adds the streams that no sound entry covers. Gives the ids of the `records` that turn out not to be lost.
    fn adopt_streams(
        &mut self,
        whole: Span,
        records: &[Record],
        name: impl Fn(&[u8]) -> Option<String>,
    ) -> Result<HashSet<String>> {
        let blocks = self.entries().iter().map(|entry| self.manifest.blocks[entry.blocks.start].stored);
        let mut covered: Vec<_> =
            blocks.chain([Span::first(frame::HEAD.len() as u64), Span::new(whole.end(), 0)?]).collect();
        covered.sort_unstable();
        let (mut scanner, mut streams, mut position) = (Scanner::new(&*self.source, &self.options)?, Vec::new(), 0);
        for span in &covered {
            streams.extend(scanner.streams(Span::new(position, span.start().saturating_sub(position))?)?);
            position = span.end().max(position);
        }

        let sound: HashSet<_> = self.entries().iter().map(Entry::json).collect();
        // A record inside a block belongs to a package that was packed into this one.
        covered.extend(streams.iter().map(|stream| stream.stored));
        covered.sort_unstable();
        let is_inner = |at: u64| {
            covered[..covered.partition_point(|span| span.start() <= at)].last().is_some_and(|span| at < span.end())
        };
        let unplaced = records.iter().filter(|(_, record)| !sound.contains(record.as_str()));
        let (inner, own): (Vec<_>, Vec<_>) = unplaced.partition(|(at, _)| is_inner(*at));
        let id_of = |fields: &Object<'_>| fields.get("sessionId").and_then(Json::as_str_lossy).map(String::from);
        let mut mended: HashSet<_> = inner.iter().filter_map(|(_, record)| id_of(&object(record).ok()?)).collect();
        let mut unplaced: Vec<_> = own.iter().filter_map(|(_, record)| object(record).ok()).collect();
        let mut ids: HashSet<_> = self.entries().iter().map(|entry| entry.id().to_owned()).collect();
        let by_offset: HashMap<_, _> =
            unplaced.iter().zip(0..).filter_map(|(fields, at)| Some((number(fields, "offset").ok()?, at))).collect();
        let mut by_digest: HashMap<_, usize> =
            unplaced.iter().zip(0..).filter_map(|(fields, at)| Some((digest(fields).ok()?, at))).collect();
        for stream in streams {
            let claimed = by_offset.get(&stream.stored.start()).copied();
            let fits = |at: &usize| nearly_equal(&unplaced[*at], stream.sha256);
            let record = claimed.filter(fits).or_else(|| by_digest.remove(&stream.sha256).filter(fits));
            let fields = match record {
                Some(at) => std::mem::take(&mut unplaced[at]),
                // A record that disagrees with its block shows damage, and an empty stream arises by chance.
                None if claimed.is_some() || stream.size == 0 => continue,
                None => unrecorded(&stream, name(&stream.head), &mut ids),
            };
            mended.extend(id_of(&fields));
            // A record may have lost more than this can mend.
            if self.manifest.parse_entry(&placed(fields, &stream), whole, &self.options.limits).is_err() {
                let fields = unrecorded(&stream, name(&stream.head), &mut ids);
                self.manifest.parse_entry(&placed(fields, &stream), whole, &self.options.limits)?;
            }
        }
        Ok(mended)
    }
}

/// Whether the record's hash is `found`, but for a few digits. Damage to the block would change nearly all of them.
fn nearly_equal(fields: &Object<'_>, found: Digest) -> bool {
    let recorded = fields.get("sha256").and_then(Json::as_str_lossy).unwrap_or_default();
    recorded.bytes().zip(found.to_string().bytes()).filter(|(a, b)| a == b).count() >= 56
}

fn unrecorded(stream: &Stream, name: Option<String>, ids: &mut HashSet<String>) -> Object<'static> {
    let id = name.filter(|id| ids.insert(id.clone())).unwrap_or_else(|| format!("salvaged-{}", stream.stored.start()));
    let path = format!("salvaged/{}.jsonl", names::file_name_for(id.as_bytes()));
    Object::new().with("sessionId", id).with("path", path).with("mtimeMs", 0).with(UNVERIFIED, true)
}

fn placed(fields: Object<'_>, stream: &Stream) -> String {
    let mut fields = fields.with("offset", stream.stored.start()).with("brotliSize", stream.stored.len());
    crate::write::set_content(&mut fields, stream.size, stream.sha256);
    crate::write::set_codec(&mut fields, &stream.codec);
    Json::from(fields).to_string()
}

/// What is left of a manifest: its blocks, if it is of version 2, and the texts of its entries.
fn remains(source: &impl ReadAt, whole: Span, options: &Options) -> Result<(Manifest, Vec<Record>)> {
    let (mut marks, mut records) = (Vec::new(), Vec::new());
    scan::find_all(source, whole, frame::INDEX_MARK, &options.control, |at, _| marks.push(at))?;
    let (mut blocks, mut seen, mut top) = (BTreeMap::new(), HashSet::new(), Object::new().with("version", 0));
    let (mut decoder, mut last_end) = (Brotli.decoder()?, frame::HEAD.len() as u64);
    for mark in marks {
        let after = whole.split_first(mark + frame::INDEX_MARK.len() as u64)?.1;
        let (input, mut index) = (BufReader::new(SpanReader::new(source, after)), Vec::new());
        let len = scan::decode(&mut *decoder, input, options.limits.manifest.max(), &mut index, &options.control)?;
        let Ok(index) = parse_top(&index) else { continue };
        let list = |name| items(&index, name).into_iter().flatten();
        // A package inside this one brings its own indexes, whose offsets do not fit here.
        let last_block = list("blocks").last().and_then(|item| Block::parse(item, whole).ok());
        if last_block.is_none_or(|block| block.stored.end() != mark) && mark != last_end {
            continue;
        }
        last_end = after.start() + len.unwrap_or(0);
        if let (None, Some(created_at)) = (top.get("createdAt"), index.get("createdAt")) {
            top.set("createdAt", created_at.clone().into_owned());
        }
        for block in list("blocks").filter_map(|item| Block::parse(item, whole).ok()) {
            blocks.entry(block.content.start()).or_insert(block);
        }
        // The partial indexes come first, so they win over a whole one that failed its checksum.
        let place = |item: &str| {
            object(item)
                .ok()
                .map(|fields| ["offset", "size", "sessionId"].map(|name| fields.get(name).map(Json::to_string)))
        };
        records.extend(list("files").filter(|item| seen.insert(place(item))).map(|item| (mark, item.to_owned())));
    }
    let mut manifest = Manifest::empty(!blocks.is_empty() || !records.is_empty(), top);
    for block in blocks.into_values() {
        if block.content.start() >= manifest.content_len() && !block.content.is_empty() {
            manifest.blocks.push(block);
        }
    }
    if !manifest.shared {
        scan::find_all(source, whole, b"{\"sessionId\":", &options.control, |at, bytes| {
            let is_record = |text: &&str| object(text).is_ok_and(|fields| fields.get("brotliSize").is_some());
            records.extend(Json::first_value(bytes).filter(is_record).map(|text| (at, text.to_owned())));
        })?;
    }
    Ok((manifest, records))
}
