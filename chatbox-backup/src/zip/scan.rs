//! Finds the whole entries of a ZIP file without its directory, which is the first thing that a cut takes away.

use std::collections::HashMap;

use pwarc_core::{ByteReader, Control, ReadAt, Span};

use super::fetch::Window;
use super::read::{Entry, assign_groups};
use super::{LOCAL_HEADER_LEN, LOCAL_SIGNATURE};
use crate::error::Result;
use crate::limits;

const CHUNK_LEN: u64 = 4 << 20;
/// The length of a data descriptor without its signature: the CRC and two sizes.
const DESCRIPTOR_LEN: u64 = 12;
/// The flag of an entry whose sizes follow its data, as in every file that Chatbox writes.
const HAS_DESCRIPTOR: u16 = 1 << 3;
/// Content can look like a data descriptor. At most this many candidates are tried for one entry.
const MAX_CANDIDATES: usize = 8;

/// What a local header or a data descriptor says about the data of an entry.
#[derive(Clone, Copy)]
struct Sizes {
    crc: u32,
    packed: u64,
    unpacked: u64,
}

impl Sizes {
    fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        let mut fields = ByteReader::at(bytes, offset).ok()?;
        Some(Self { crc: fields.u32().ok()?, packed: fields.u32().ok()?.into(), unpacked: fields.u32().ok()?.into() })
    }
}

/// Everything in a file that looks like the start or the end of an entry.
#[derive(Default)]
struct Marks {
    headers: Vec<u64>,
    /// The data descriptors, by the offset at which their data would start.
    descriptors: HashMap<u64, Vec<Sizes>>,
}

/// The entries whose content matches their CRC, in file order. `visit` sees each of them with its content.
///
/// `may_hold_zip` tells from a name whether the entry could be a ZIP file itself, such as an attached backup. If such an
/// entry is broken, the entries inside it are not taken for those of the outer file.
pub fn whole_entries(
    source: &Window<'_>,
    control: &Control,
    may_hold_zip: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&Entry, &[u8]),
) -> Result<Vec<Entry>> {
    let marks = find_marks(source, control)?;
    let mut entries = Vec::new();
    let mut next_free = 0;
    let mut total = 0;
    for &offset in &marks.headers {
        control.check()?;
        if offset < next_free {
            continue;
        }
        let Some(header) = LocalHeader::read(source, offset)? else { continue };
        let candidates = header.candidates(&marks)?;
        if may_hold_zip(&header.name) {
            next_free = candidates.first().map_or(u64::MAX, |entry| entry.span.end());
        }
        for entry in candidates {
            if entry.span.end() > source.size()? || entry.check_size(limits::RESOURCE_ENTRY).is_err() {
                continue;
            }
            total = limits::TOTAL.add(total, entry.size)?;
            match entry.read(source) {
                Ok(content) if entry.crc_matches(&content) => {
                    visit(&entry, &content);
                    next_free = entry.span.end();
                    entries.push(entry);
                    break;
                }
                Err(failure) if !failure.is_damage() => return Err(failure),
                _ => {}
            }
        }
    }
    assign_groups(&mut entries)?;
    Ok(entries)
}

/// Searches the whole file once.
fn find_marks(source: &dyn ReadAt, control: &Control) -> Result<Marks> {
    let size = source.size()?;
    let mut marks = Marks::default();
    control.begin("searching for whole entries", size);
    for chunk in Span::first(size).chunks(CHUNK_LEN) {
        // A descriptor can lie just before or after a signature, so the bytes around the chunk are read too.
        let start = chunk.start().saturating_sub(DESCRIPTOR_LEN);
        let end = size.min(chunk.end() + 4 + DESCRIPTOR_LEN);
        let bytes = source.read_span(Span::new(start, end - start)?)?;
        for position in memchr::memmem::find_iter(&bytes, b"PK") {
            let offset = start + position as u64;
            if !(chunk.start()..chunk.end()).contains(&offset) {
                continue;
            }
            let sizes_at = |offset: u64| Sizes::parse(&bytes, offset.checked_sub(start)?);
            let signature = bytes.get(position..position + 4).unwrap_or_default();
            if signature == b"PK\x07\x08" {
                marks.add_descriptor(offset, sizes_at(offset + 4));
            } else if signature == LOCAL_SIGNATURE || signature == b"PK\x01\x02" {
                // A descriptor without a signature ends where the next header starts.
                let data_end = offset.saturating_sub(DESCRIPTOR_LEN);
                marks.add_descriptor(data_end, sizes_at(data_end));
                marks.headers.extend((signature == LOCAL_SIGNATURE).then_some(offset));
            }
            limits::DIRECTORY_RECORDS.check(marks.headers.len().max(marks.descriptors.len() / 4) as u64)?;
        }
        control.advance(chunk.len())?;
    }
    Ok(marks)
}

impl Marks {
    fn add_descriptor(&mut self, data_end: u64, sizes: Option<Sizes>) {
        let Some(sizes) = sizes else { return };
        let Some(data_start) = data_end.checked_sub(sizes.packed) else { return };
        let candidates = self.descriptors.entry(data_start).or_default();
        if candidates.len() < MAX_CANDIDATES {
            candidates.push(sizes);
        }
    }
}

struct LocalHeader {
    offset: u64,
    data_start: u64,
    name: String,
    deflated: bool,
    /// `None` if they are in a data descriptor.
    sizes: Option<Sizes>,
}

impl LocalHeader {
    /// `None` if the file ends inside the header, or its name is too long for a backup.
    fn read(source: &dyn ReadAt, offset: u64) -> Result<Option<Self>> {
        let len = (source.size()? - offset).min(LOCAL_HEADER_LEN + limits::PATH_UNITS.max());
        Ok(Self::parse(&source.read_span(Span::new(offset, len)?)?, offset))
    }

    fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        let field = |offset| ByteReader::at(bytes, offset).ok()?.u16().ok();
        let name_len = u64::from(field(26)?);
        let extra_len = u64::from(field(28)?);
        let name = ByteReader::at(bytes, LOCAL_HEADER_LEN).ok()?.take(name_len).ok()?;
        let has_descriptor = field(6)? & HAS_DESCRIPTOR != 0;
        Some(Self {
            offset,
            data_start: offset + LOCAL_HEADER_LEN + name_len + extra_len,
            name: String::from_utf8_lossy(name).into_owned(),
            deflated: field(8)? == 8,
            sizes: Sizes::parse(bytes, 14).filter(|_| !has_descriptor),
        })
    }

    /// The entries that this header could start. The longest comes first, since the others lie inside its content.
    fn candidates(&self, marks: &Marks) -> Result<Vec<Entry>> {
        let all = match &self.sizes {
            Some(sizes) => std::slice::from_ref(sizes),
            None => marks.descriptors.get(&self.data_start).map_or(&[][..], Vec::as_slice),
        };
        let entry = |sizes: &Sizes| {
            let span = Span::new(self.offset, self.data_start - self.offset + sizes.packed)?;
            Ok(Entry {
                name: self.name.clone(),
                size: sizes.unpacked,
                crc: sizes.crc,
                deflated: self.deflated,
                packed_size: sizes.packed,
                span,
                group: span,
            })
        };
        all.iter().rev().filter(|sizes| self.deflated || sizes.packed == sizes.unpacked).map(entry).collect()
    }
}
