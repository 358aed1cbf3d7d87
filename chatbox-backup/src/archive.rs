//! A ZIP backup: the container's entries, matched against the manifest.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use pwarc_core::{Digest, ReadAt};

use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::manifest::{self, Descriptor, Manifest};
use crate::zip::read::{Entry, directory};

pub struct Archive {
    source: Box<dyn ReadAt>,
    entries: HashSet<ByPath>,
    pub manifest: Manifest,
    /// It has folder entries, a wrapping folder or the notes of a file manager, none of which Chatbox accepts.
    pub zipped_again: bool,
}

/// An entry that is found by the path that the manifest uses, without a second copy of its name.
struct ByPath {
    entry: Entry,
    wrapper_len: usize,
}

impl ByPath {
    fn path(&self) -> &str {
        &self.entry.name[self.wrapper_len..]
    }
}

impl Borrow<str> for ByPath {
    fn borrow(&self) -> &str {
        self.path()
    }
}

impl Hash for ByPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path().hash(state);
    }
}

impl PartialEq for ByPath {
    fn eq(&self, other: &Self) -> bool {
        self.path() == other.path()
    }
}

impl Eq for ByPath {}

/// What macOS and Windows add to a folder or to a ZIP file of it.
fn is_clutter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.split('/').any(|segment| segment == "__MACOSX")
        || name.starts_with("._")
        || [".DS_Store", "Thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

impl Archive {
    /// An entry that is missing or of another size is reported when it is needed, so the rest can be rescued.
    pub fn open(source: Box<dyn ReadAt>) -> Result<Self> {
        let all = directory(&*source)?;
        let (records, wrapper) = (all.len(), wrapping_folder(&all)?);
        let mut entries = HashSet::with_capacity(records);
        for entry in all.into_iter().filter(|entry| !entry.is_folder()) {
            let is_json = entry.name.ends_with(".json") && !entry.name.contains("resources/");
            let limit = if is_json { limits::JSON_ENTRY } else { limits::RESOURCE_ENTRY };
            entry.check_size(limit).map_err(|error| error.in_entry(&entry.name))?;
            if !entry.name.starts_with(&wrapper) {
                if is_clutter(&entry.name) {
                    continue;
                }
                return Err(unlisted(&entry));
            }
            if let Some(twin) = entries.replace(ByPath { entry, wrapper_len: wrapper.len() }) {
                return Err(Error::damaged("duplicate ZIP entry").in_entry(twin.entry.name));
            }
        }

        let index = entries.take(manifest::PATH).ok_or_else(no_manifest)?.entry;
        let manifest = Manifest::parse(&read_manifest(&index, &*source).map_err(|error| error.in_entry(&index.name))?)?;
        let listed: HashSet<&str> = manifest.files().map(|file| file.path.as_str()).collect();
        let strays =
            entries.extract_if(|found| !listed.contains(found.path())).filter(|found| !is_clutter(found.path()));
        if let Some(stray) = strays.min_by(|a, b| a.path().cmp(b.path())) {
            return Err(unlisted(&stray.entry));
        }
        let total = limits::TOTAL.check(index.size + entries.iter().map(|found| found.entry.size).sum::<u64>())?;
        if total > limits::RATIO_FROM {
            limits::RATIO.check(total.div_ceil(source.size()?.max(1)))?;
        }
        let zipped_again = !wrapper.is_empty() || records != entries.len() + 1;
        Ok(Self { source, entries, manifest, zipped_again })
    }

    /// The ZIP entry that `file` describes.
    pub fn entry(&self, file: &Descriptor) -> Result<&Entry> {
        let problem = match self.entries.get(file.path.as_str()).map(|found| &found.entry) {
            Some(entry) if entry.size == file.size => return Ok(entry),
            Some(entry) => format!("size mismatch: it has {} bytes, and the manifest says {}", entry.size, file.size),
            None => "the manifest lists this entry, but it is missing".to_owned(),
        };
        Err(Error::damaged(problem).in_entry(&file.path))
    }

    /// The bytes of `file`, checked against its size and checksum.
    pub fn read(&self, file: &Descriptor) -> Result<Vec<u8>> {
        let bytes = self.entry(file)?.read(&*self.source).map_err(|error| error.in_entry(&file.path))?;
        let found = Digest::of(&bytes);
        if found != file.checksum {
            let reason =
                format_args!("checksum mismatch: its SHA-256 is {found}, and the manifest says {}", file.checksum);
            return Err(Error::damaged(reason).in_entry(&file.path));
        }
        Ok(bytes)
    }
}

/// The manifest is the one entry that only its CRC protects.
fn read_manifest(entry: &Entry, source: &dyn ReadAt) -> Result<Vec<u8>> {
    entry.check_size(limits::JSON_ENTRY)?;
    let bytes = entry.read(source)?;
    if entry.crc_matches(&bytes) { Ok(bytes) } else { Err(Error::damaged("checksum mismatch: its CRC-32 is wrong")) }
}

/// The folder that holds the manifest, with its slash. It is empty unless the backup was zipped again.
fn wrapping_folder(entries: &[Entry]) -> Result<String> {
    let folders = entries.iter().filter_map(|entry| entry.name.strip_suffix(manifest::PATH));
    let near_the_top = folders.filter(|folder| folder.is_empty() || folder.find('/') == Some(folder.len() - 1));
    near_the_top.min_by_key(|folder| folder.len()).map(str::to_owned).ok_or_else(no_manifest)
}

fn no_manifest() -> Error {
    Error::new(ErrorKind::NotABackup, "manifest.json is missing, so this ZIP file is not a Chatbox backup")
}

fn unlisted(entry: &Entry) -> Error {
    Error::damaged("this entry is not listed in the manifest").in_entry(&entry.name)
}
