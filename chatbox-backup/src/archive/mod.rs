//! A ZIP backup: the container's entries, matched against the manifest.

mod salvage;

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use pwarc_core::{Digest, ReadAt};

use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::manifest::{self, Descriptor, Manifest};
use crate::zip::fetch::{Fetcher, Window};
use crate::zip::read::{Entry, directory};

/// An open ZIP backup.
pub struct Archive {
    fetcher: Fetcher,
    pub contents: Contents,
}

/// What a ZIP backup holds, and where.
pub struct Contents {
    entries: HashSet<ByPath>,
    pub manifest: Manifest,
    /// What a user should know about the file, in sentences.
    pub remarks: Vec<String>,
}

/// An entry that is looked up by its path in the manifest: its name without the wrapping folder.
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

/// Whether `path` is one of the files that macOS and Windows add to a folder, or to a ZIP file of it.
fn is_clutter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.split('/').any(|segment| segment == "__MACOSX")
        || name.starts_with("._")
        || [".DS_Store", "Thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

impl Contents {
    /// Reads the directory and the manifest. An entry that is missing or of another size is only reported when it is
    /// read, so that the others can be rescued.
    pub fn read(source: &Window<'_>) -> Result<Self> {
        let all = directory(source)?;
        let records = all.len();
        let wrapper = wrapping_folder(&all)?;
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
            if let Some(duplicate) = entries.replace(ByPath { entry, wrapper_len: wrapper.len() }) {
                return Err(Error::damaged("duplicate ZIP entry").in_entry(duplicate.entry.name));
            }
        }

        let index = entries.take(manifest::PATH).ok_or_else(no_manifest)?.entry;
        let manifest = Manifest::parse(&read_manifest(&index, source).map_err(|error| error.in_entry(&index.name))?)?;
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
        let mut remarks = Vec::new();
        // Chatbox accepts no wrapping folder, no folder entries and no files of a file manager.
        if !wrapper.is_empty() || records != entries.len() + 1 {
            remarks
                .push("this backup was unzipped and zipped again, so Chatbox refuses it until it is converted".into());
        }
        Ok(Self { entries, manifest, remarks })
    }
}

impl Archive {
    pub fn new(source: Box<dyn ReadAt>, contents: Contents) -> Result<Self> {
        Ok(Self { fetcher: Fetcher::new(source)?, contents })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.contents.manifest
    }

    /// The ZIP entry that `file` describes.
    pub fn entry(&self, file: &Descriptor) -> Result<&Entry> {
        let problem = match self.contents.entries.get(file.path.as_str()).map(|found| &found.entry) {
            Some(entry) if entry.size == file.size => return Ok(entry),
            Some(entry) => format!("size mismatch: it has {} bytes, and the manifest says {}", entry.size, file.size),
            None => "the manifest lists this entry, but it is missing".to_owned(),
        };
        Err(Error::damaged(problem).in_entry(&file.path))
    }

    /// The bytes of `file`, checked against its size and checksum.
    pub fn read(&self, file: &Descriptor) -> Result<Vec<u8>> {
        let bytes = self.entry(file)?.fetch(&self.fetcher).map_err(|error| error.in_entry(&file.path))?;
        let found = Digest::of(&bytes);
        if found != file.checksum {
            let reason =
                format_args!("checksum mismatch: its SHA-256 is {found}, and the manifest says {}", file.checksum);
            return Err(Error::damaged(reason).in_entry(&file.path));
        }
        Ok(bytes)
    }
}

/// The manifest has no SHA-256, so it is the one entry whose CRC has to be right.
fn read_manifest(entry: &Entry, source: &Window<'_>) -> Result<Vec<u8>> {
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
