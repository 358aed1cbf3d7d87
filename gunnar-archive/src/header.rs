//! The header and the segment table: their bytes and their rules.

use std::io::Read;

use pwarc_core::names::check_relative;
use pwarc_core::{ByteReader, Span};

use crate::error::{Error, ErrorKind, Result, refuse};

/// The first eight bytes of every archive.
pub const MAGIC: &[u8; 8] = b"GUNNARAF";
/// The one version of the format.
pub const FORMAT_VERSION: u32 = 1;
/// How much of the start of a pack its fingerprint covers.
pub const PREFIX_BYTES: u64 = 65_536;
/// The store's file of pushed git packs, one after another.
pub const PACK: &str = "objects.pack";
/// The store's log of where each push lies in [`PACK`].
pub const JOURNAL: &str = "objects.pack.journal";
/// The store's log of ref updates.
pub const REFS: &str = "refs.log";
/// The repository's file that names its hash function.
pub const OBJECT_FORMAT: &str = "OBJECT_FORMAT";

pub(crate) const TRAILER_LEN: u64 = 32;
const FIXED_LEN: u64 = 72;
/// The length of a table row after its name: an offset, a length and a digest.
const ROW_REST: u64 = 48;
/// The most rows that are read. A valid table has at most four, but reading a few more lets the error name the wrong
/// one.
const MAX_ROWS: u32 = 16;

/// One file in an archive, or the part of it from some offset on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    /// The path below the repository folder, with `/`.
    pub name: String,
    /// The offset in that file where the payload belongs. If it is 0, the payload is the whole file.
    pub from_offset: u64,
    /// The payload's length.
    pub len: u64,
    /// The payload's SHA-256 digest.
    pub sha256: [u8; 32],
}

/// What an archive says about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArchiveHeader {
    /// Always [`FORMAT_VERSION`].
    pub version: u32,
    /// Always 0.
    pub flags: u32,
    /// The pack offset where the archive begins; 0 in a full archive.
    pub from_generation: u64,
    /// The pack offset where it ends, and where the next increment begins.
    pub to_generation: u64,
    /// The SHA-256 digest of the source pack's first `min(to_generation, PREFIX_BYTES)` bytes.
    pub base_prefix_sha256: [u8; 32],
    /// The segments, in the order of their payloads.
    pub segments: Vec<Segment>,
    /// The file offset of the first payload.
    pub payload_start: u64,
}

/// Which of the four files of a store a segment holds. Segments are written in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    ObjectFormat,
    Pack,
    Journal,
    Refs,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::ObjectFormat, Self::Pack, Self::Journal, Self::Refs];
    /// The files that a restore replaces whole. In this order, none refers to something that has not been written yet.
    pub const REPLACED: [Self; 3] = [Self::ObjectFormat, Self::Journal, Self::Refs];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::ObjectFormat => OBJECT_FORMAT,
            Self::Pack => PACK,
            Self::Journal => JOURNAL,
            Self::Refs => REFS,
        }
    }

    /// The file's path below the repository. `store` is the store's folder, or empty if that is the repository.
    pub fn path(self, store: &str) -> String {
        let name = self.file_name();
        if self == Self::ObjectFormat || store.is_empty() { name.to_owned() } else { format!("{store}/{name}") }
    }
}

/// Whether an archive can carry a store in the folder `name`, and restore it on every system.
pub(crate) fn is_store_name(name: &str) -> bool {
    let taken = name.eq_ignore_ascii_case(OBJECT_FORMAT) || pwarc_core::fs::is_temporary(name.as_ref());
    check_relative(name).is_ok() && !name.contains('/') && !taken
}

/// A validated header, and the values derived from it.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub header: ArchiveHeader,
    /// The store's folder, as for [`Role::path`].
    pub store: String,
    /// The role of each segment.
    pub roles: Vec<Role>,
    /// The length that the archive must have.
    pub file_len: u64,
}

impl Table {
    /// Reads exactly the header and the table of the archive called `name`.
    pub fn read(reader: &mut dyn Read, name: &str) -> Result<Self> {
        let fixed = read_up_to(reader, FIXED_LEN)?;
        if (fixed.len() as u64) < FIXED_LEN {
            let len = fixed.len();
            if fixed.starts_with(MAGIC) {
                refuse!(Damaged, "{name} is too short to be an archive: it ends after {len} bytes, inside the header");
            }
            refuse!(NotAnArchive, "{name} is too short to be an archive: it has {len} bytes");
        }
        let mut fixed = ByteReader::new(&fixed);
        if fixed.array()? != *MAGIC {
            refuse!(NotAnArchive, "{name} is not a gunnar repository archive: it does not start with GUNNARAF");
        }
        let version = fixed.u32()?;
        let flags = fixed.u32()?;
        if version != FORMAT_VERSION {
            refuse!(Unsupported, "{name} has format version {version}; only version {FORMAT_VERSION} is known");
        }
        if flags != 0 {
            refuse!(Unsupported, "{name} has the unknown flags {flags:#x}");
        }
        let from_generation = fixed.u64()?;
        let to_generation = fixed.u64()?;
        let base_prefix_sha256 = fixed.array()?;
        let count = fixed.u32()?;
        let reserved = fixed.u32()?;
        if reserved != 0 {
            refuse!(Damaged, "{name} has {reserved} in its reserved field, which must be 0");
        }
        if !(1..=MAX_ROWS).contains(&count) {
            refuse!(Damaged, "{name} has a segment count of {count}; an archive has 1 to 4 segments");
        }
        let segments = (0..count).map(|_| read_row(reader, name)).collect::<Result<_>>()?;
        Self::new(ArchiveHeader::new(from_generation, to_generation, base_prefix_sha256, segments), name)
    }

    /// Validates the segments of `header`. Messages call the archive `name`.
    pub fn new(header: ArchiveHeader, name: &str) -> Result<Self> {
        let from = header.from_generation;
        let to = header.to_generation;
        let mut store = None;
        let mut roles = Vec::new();
        let mut file_len = Some(header.payload_start + TRAILER_LEN);
        for Segment { name: path, from_offset, len, .. } in &header.segments {
            if let Err(error) = check_relative(path) {
                refuse!(Damaged, "{name} has a segment that could land outside the repository: {error}");
            }
            let folder = path.split_once('/').map_or("", |(folder, _)| folder);
            let role = Role::ALL.into_iter().find(|role| role.path(folder) == *path);
            let Some(role) = role.filter(|_| folder.is_empty() || is_store_name(folder)) else {
                refuse!(Damaged, "{name} has the segment {path:?}, which is not a file that archives carry");
            };
            if role != Role::ObjectFormat && *store.get_or_insert(folder) != folder {
                refuse!(Damaged, "{name} has segments in more than one store directory, such as {path:?}");
            }
            if roles.contains(&role) {
                refuse!(Damaged, "{name} has a duplicate segment {path:?}");
            }
            let end = from_offset.checked_add(*len);
            if role == Role::Pack && (*from_offset != from || end != Some(to)) {
                refuse!(
                    Damaged,
                    "{name} contradicts itself: it spans generations {from} to {to}, but its pack segment has \
                     from_offset {from_offset} and len {len}"
                );
            }
            if from == 0 && *from_offset != 0 {
                refuse!(Damaged, "{name} is a full archive, but its segment {path:?} has from_offset {from_offset}");
            }
            roles.push(role);
            // An overflow, of the segment's end or of the sum, leaves `None` and is reported after the loop.
            file_len = file_len.filter(|_| end.is_some()).and_then(|sum| sum.checked_add(*len));
        }
        let Some(store) = store.filter(|_| roles.contains(&Role::Pack)).map(str::to_owned) else {
            refuse!(Damaged, "{name} has no {PACK} segment");
        };
        let Some(file_len) = file_len else { refuse!(Damaged, "{name} has segment lengths that overflow") };
        Ok(Self { header, store, roles, file_len })
    }

    pub fn segments(&self) -> impl Iterator<Item = (Role, &Segment)> {
        self.roles.iter().copied().zip(&self.header.segments)
    }

    pub fn payload_len(&self) -> u64 {
        self.file_len - self.header.payload_start - TRAILER_LEN
    }

    /// The header and the segment table as they are stored.
    pub fn encode(&self) -> Vec<u8> {
        let header = &self.header;
        let mut bytes = MAGIC.to_vec();
        bytes.extend([header.version, header.flags].map(u32::to_le_bytes).as_flattened());
        bytes.extend([header.from_generation, header.to_generation].map(u64::to_le_bytes).as_flattened());
        bytes.extend(header.base_prefix_sha256);
        bytes.extend([header.segments.len() as u32, 0].map(u32::to_le_bytes).as_flattened());
        for segment in &header.segments {
            bytes.extend((segment.name.len() as u16).to_le_bytes());
            bytes.extend(segment.name.as_bytes());
            bytes.extend([segment.from_offset, segment.len].map(u64::to_le_bytes).as_flattened());
            bytes.extend(segment.sha256);
        }
        bytes
    }

    /// Where the payload of `role` lies in the archive, if it has that segment.
    pub fn payload_span(&self, role: Role) -> Option<Span> {
        let mut offset = self.header.payload_start;
        for (found, segment) in self.segments() {
            if found == role {
                return Span::new(offset, segment.len).ok();
            }
            offset += segment.len;
        }
        None
    }

    /// The error for the archive called `name`, if it is shorter than this table says.
    pub fn truncated(&self, name: &str) -> Error {
        let message =
            format!("{name} is truncated: it ends before its trailer digest, which ends at {}", self.file_len);
        Error::new(ErrorKind::Damaged, message)
    }

    /// The error for the archive called `name`, if it is longer than this table says.
    pub fn too_long(&self, name: &str) -> Error {
        let message = format!("{name} has extra bytes: it must end with its trailer digest at {}", self.file_len);
        Error::new(ErrorKind::Damaged, message)
    }
}

impl ArchiveHeader {
    pub(crate) fn new(from: u64, to: u64, base_prefix_sha256: [u8; 32], segments: Vec<Segment>) -> Self {
        let rows: u64 = segments.iter().map(|segment| 2 + segment.name.len() as u64 + ROW_REST).sum();
        Self {
            version: FORMAT_VERSION,
            flags: 0,
            from_generation: from,
            to_generation: to,
            base_prefix_sha256,
            segments,
            payload_start: FIXED_LEN + rows,
        }
    }
}

fn read_row(reader: &mut dyn Read, archive: &str) -> Result<Segment> {
    let mut take = |len: u64| -> Result<Vec<u8>> {
        let bytes = read_up_to(reader, len)?;
        if (bytes.len() as u64) < len {
            refuse!(Damaged, "{archive} is truncated: it ends inside its segment table");
        }
        Ok(bytes)
    };
    let name_len = ByteReader::new(&take(2)?).u16()?.into();
    let row = take(name_len + ROW_REST)?;
    let mut row = ByteReader::new(&row);
    let Ok(name) = str::from_utf8(row.take(name_len)?) else {
        refuse!(Damaged, "{archive} has a segment name that is not UTF-8");
    };
    Ok(Segment { name: name.to_owned(), from_offset: row.u64()?, len: row.u64()?, sha256: row.array()? })
}

/// Reads the next `len` bytes, or fewer at the end of the input. This allocates `len` bytes, so keep it small.
pub(crate) fn read_up_to(reader: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    reader.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}
