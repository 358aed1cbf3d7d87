//! Making entries of the streams in a version 1 package that no sound entry covers.

use std::collections::{HashMap, HashSet};

use pwarc_core::json::{Json, Object};
use pwarc_core::{Digest, ReadAt, Span, names};

use super::remains::Record;
use super::scan::{Scanner, Stream};
use crate::fields::{ID, UNVERIFIED, digest, number, parse_record, set_codec, set_content};
use crate::{Entry, Package, Result, frame};

/// Adds an entry to `package` for each stream between its sound entries. A stream gets the record that fits it, or else
/// a made-up one. Gives the ids of the `records` that turn out not to be lost.
pub(super) fn adopt_streams<S: ReadAt>(
    package: &mut Package<S>,
    whole: Span,
    records: &[Record],
    id_of: impl Fn(&[u8]) -> Option<String>,
) -> Result<HashSet<String>> {
    let mut covered = vec![Span::first(frame::HEAD.len() as u64), Span::new(whole.end(), 0)?];
    covered.extend(package.entries().iter().flat_map(|entry| package.byte_ranges(entry)));
    covered.sort_unstable();
    let streams = streams_between(package, &covered)?;
    covered.extend(streams.iter().map(|stream| stream.stored));
    covered.sort_unstable();

    let sound_records: HashSet<_> = package.entries().iter().map(Entry::json).collect();
    let mut not_lost = HashSet::new();
    let mut unused = UnusedRecords::default();
    for record in records.iter().filter(|record| !sound_records.contains(record.text.as_str())) {
        let Ok(fields) = parse_record(&record.text) else { continue };
        if is_inside(&covered, record.offset) {
            // A record inside a block belongs to a package that was packed into this one.
            not_lost.extend(id_in(&fields));
        } else {
            unused.push(fields);
        }
    }

    let mut ids: HashSet<_> = package.entries().iter().map(|entry| entry.id().to_owned()).collect();
    let limits = package.options.limits;
    for stream in streams {
        let fields = match unused.take_for(&stream) {
            Some(fields) => fields,
            // A record with this offset and another hash shows that the stream is damaged. An empty stream is a single
            // byte, which turns up by chance.
            None if unused.has_offset_of(&stream) || stream.size == 0 => continue,
            None => made_up_fields(&stream, id_of(&stream.content_start), &mut ids),
        };
        not_lost.extend(id_in(&fields));
        if package.manifest.parse_entry(&record_for(fields, &stream), whole, &limits).is_err() {
            // The record has also lost a field that the stream cannot supply, such as its path.
            let fields = made_up_fields(&stream, id_of(&stream.content_start), &mut ids);
            package.manifest.parse_entry(&record_for(fields, &stream), whole, &limits)?;
        }
    }
    Ok(not_lost)
}

/// The streams in the gaps between the sorted spans `covered`.
fn streams_between(package: &Package<impl ReadAt>, covered: &[Span]) -> Result<Vec<Stream>> {
    let mut scanner = Scanner::new(package.source(), &package.options)?;
    let mut streams = Vec::new();
    let mut position = 0;
    for span in covered {
        let gap = Span::new(position, span.start().saturating_sub(position))?;
        streams.extend(scanner.streams(gap)?);
        position = span.end().max(position);
    }
    Ok(streams)
}

/// Whether `offset` lies in one of the sorted `spans`.
fn is_inside(spans: &[Span], offset: u64) -> bool {
    let started = &spans[..spans.partition_point(|span| span.start() <= offset)];
    started.last().is_some_and(|span| offset < span.end())
}

/// The records that have not led to a sound entry.
#[derive(Default)]
struct UnusedRecords<'a> {
    /// A record that has been taken leaves an empty object behind.
    records: Vec<Object<'a>>,
    by_offset: HashMap<u64, usize>,
    by_digest: HashMap<Digest, usize>,
}

impl<'a> UnusedRecords<'a> {
    fn push(&mut self, fields: Object<'a>) {
        let index = self.records.len();
        if let Ok(offset) = number(&fields, "offset") {
            self.by_offset.insert(offset, index);
        }
        if let Ok(digest) = digest(&fields) {
            self.by_digest.insert(digest, index);
        }
        self.records.push(fields);
    }

    fn has_offset_of(&self, stream: &Stream) -> bool {
        self.by_offset.contains_key(&stream.stored.start())
    }

    /// The record that describes `stream`, although its offset or a few digits of its hash may be damaged.
    fn take_for(&mut self, stream: &Stream) -> Option<Object<'a>> {
        let fits = |index: &usize| has_nearly_this_digest(&self.records[*index], stream.sha256);
        let at_offset = self.by_offset.get(&stream.stored.start()).copied().filter(fits);
        let index = at_offset.or_else(|| self.by_digest.remove(&stream.sha256).filter(fits))?;
        Some(std::mem::take(&mut self.records[index]))
    }
}

/// Whether the record's hash is `found` but for a few digits. Damage to the block would change nearly all of them.
fn has_nearly_this_digest(fields: &Object<'_>, found: Digest) -> bool {
    let recorded = fields.get("sha256").and_then(Json::as_str_lossy).unwrap_or_default();
    let equal_digits = recorded.bytes().zip(found.to_string().bytes()).filter(|(left, right)| left == right).count();
    equal_digits >= 56
}

fn id_in(fields: &Object<'_>) -> Option<String> {
    fields.get(ID).and_then(Json::as_str_lossy).map(String::from)
}

/// The fields for a stream without a record. It gets `id` unless that is among `used_ids`.
fn made_up_fields(stream: &Stream, id: Option<String>, used_ids: &mut HashSet<String>) -> Object<'static> {
    let unused_id = id.filter(|id| used_ids.insert(id.clone()));
    let id = unused_id.unwrap_or_else(|| format!("salvaged-{}", stream.stored.start()));
    let path = format!("salvaged/{}.jsonl", names::file_name_for(id.as_bytes()));
    Object::new().with(ID, id).with("path", path).with("mtimeMs", 0).with(UNVERIFIED, true)
}

/// The text of `fields`, with the place, size, hash and codec of `stream`.
fn record_for(fields: Object<'_>, stream: &Stream) -> String {
    let mut fields = fields.with("offset", stream.stored.start()).with("brotliSize", stream.stored.len());
    set_content(&mut fields, stream.size, stream.sha256);
    set_codec(&mut fields, &stream.codec);
    Json::from(fields).to_string()
}
