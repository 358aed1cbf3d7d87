//! Files to entries: which files, under which ids, and in which order.
//!
//! ```
//! use pwarc_core::Control;
//! use pwarc_format::{Compression, Options, Writer};
//! use pwarc_store::pack;
//!
//! let compression = Compression::default();
//! let found = pack::gather(&["src"], None, &Control::new())?;
//! let mut writer = Writer::new(Vec::new(), &compression, &Options::default())?;
//! writer.add(pack::entries(&found.files, &compression))?;
//! assert!(writer.finish()?.1.entries.iter().any(|entry| entry.id() == "lib"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use agent_session::{HEAD_LEN, Identity, identify, is_credential_file};
use pwarc_core::fs::{self, Dir, File, Kind, Stat, is_temporary};
use pwarc_core::{Control, Pipeline, ReadAt, Span};
use pwarc_format::{Compression, NewEntry, Package, Writer};

use crate::kinship::by_kinship;

/// Files are looked at in groups of this many, since handing a job to a thread has a price too.
const GROUP: usize = 64;
const EXCLUDED: &str = "excluded";
const CREDENTIALS: &str = "it holds an agent's keys or login; name the file itself to pack it";

/// A file to pack.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PackFile {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its metadata when it was looked at.
    pub stat: Stat,
    /// Whose session it is, if it is one.
    pub identity: Option<Identity>,
}

impl PackFile {
    /// Looks at the start of the file at `path`, which is absolute.
    ///
    /// # Errors
    /// If it cannot be read, or is not a regular file.
    pub fn inspect(path: PathBuf, control: &Control) -> io::Result<Self> {
        let file = File::open(&path, control)?;
        let stat = file.stat()?;
        Ok(Self { identity: identity_of(file, stat.len, &path)?, stat, path })
    }

    /// The session's own id, or else the file's stem.
    pub fn id(&self) -> String {
        let stem = || self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.identity.as_ref().map(|identity| identity.id.clone()).filter(|id| !id.is_empty()).unwrap_or_else(stem)
    }

    /// Its entry. The writer makes the id unique.
    pub fn entry(&self) -> NewEntry<'static> {
        NewEntry::sized_file(self.id(), self.path.clone(), self.stat.len)
    }
}

fn identity_of(mut content: impl Read, size: u64, path: &Path) -> io::Result<Option<Identity>> {
    let mut head = Vec::with_capacity(size.min(HEAD_LEN as u64) as usize);
    content.by_ref().take(head.capacity() as u64).read_to_end(&mut head)?;
    Ok(identify(&head, path))
}

/// The entries of `files`: in their order for version 1, and with related sessions side by side for version 2.
pub fn entries(files: &[PackFile], compression: &Compression) -> Vec<NewEntry<'static>> {
    if compression.version() == 1 {
        return files.iter().map(PackFile::entry).collect();
    }
    by_kinship(files.iter().map(|file| (file.entry(), file.identity.as_ref())).collect())
}

/// Compresses all of `package` anew into `writer`, which was made with `compression`. Sessions that come to share
/// blocks are ordered as [`entries`] orders them.
///
/// # Errors
/// As for [`Writer::recode`].
pub fn repack<W: Write, S: ReadAt>(
    package: &Package<S>,
    writer: &mut Writer<W>,
    compression: &Compression,
) -> pwarc_format::Result<()> {
    writer.inherit(package);
    if compression.version() == 1 || package.version() > 1 {
        return writer.recode(package, package.entries());
    }
    let mut found = Vec::new();
    package.visit(
        package.entries(),
        |entry| Ok::<_, pwarc_format::Error>(identity_of(package.reader(entry), entry.size(), entry.path().as_ref())?),
        |entry, identity| {
            found.push((entry, identity));
            Ok(())
        },
    )?;
    let sorted = by_kinship(found.iter().map(|(entry, identity)| (*entry, identity.as_ref())).collect());
    writer.recode(package, sorted)
}

/// What [`gather`] found.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Gathered {
    /// The regular files. Those of a folder come before those of its subfolders, each by name.
    pub files: Vec<PackFile>,
    /// Everything else, with the reason in a few words.
    pub skipped: Vec<(PathBuf, &'static str)>,
}

/// Finds every regular file at or below `paths`, whatever its content. Links are followed only in `paths` themselves,
/// and the files in which agents keep their credentials are taken only if `paths` names them.
/// `output` is where the package will go; an earlier package there is not packed into its successor.
///
/// # Errors
/// If anything cannot be read: a package that silently lacked a file would be worse than none. Also if `output` is
/// one of the files and not a package, since writing it would lose that file.
pub fn gather(paths: &[impl AsRef<Path>], output: Option<&Path>, control: &Control) -> io::Result<Gathered> {
    gather_except(paths, &|_| false, output, control)
}

/// Like [`gather`], without the files and folders for whose absolute path `is_excluded` is true.
///
/// # Errors
/// As for [`gather`].
pub fn gather_except(
    paths: &[impl AsRef<Path>],
    is_excluded: &dyn Fn(&Path) -> bool,
    output: Option<&Path>,
    control: &Control,
) -> io::Result<Gathered> {
    let mut walk = Walk { is_excluded, found: Vec::new(), skipped: Vec::new() };
    for path in paths {
        let mut path = std::path::absolute(path)?;
        let real = fs::canonical(&path, control)?.unwrap_or_else(|| path.clone());
        if path.components().any(|part| part == Component::ParentDir) {
            path.clone_from(&real);
        }
        if is_excluded(&path) {
            walk.skipped.push((path, EXCLUDED));
        } else if fs::stat(&path, control)?.is_some_and(|stat| stat.kind == Kind::Dir) {
            walk.folder(&Dir::open(&path, control)?, &real)?;
        } else {
            walk.found.push(path);
        }
    }
    let Walk { mut found, skipped, .. } = walk;
    let mut gathered = Gathered { files: Vec::new(), skipped };
    if paths.len() > 1 {
        let mut seen = HashSet::new();
        found.retain(|path| seen.insert(path.clone()));
        gathered.skipped.retain(|(path, _)| !seen.contains(path));
    }
    let output = output.map(|path| fs::canonical(path, control)).transpose()?.flatten();
    if let Some(output) = output {
        let is_output = |path: &mut PathBuf| {
            path.file_name() == output.file_name()
                && fs::canonical(&path, control).is_ok_and(|real| real.as_ref() == Some(&output))
        };
        for path in found.extract_if(.., is_output) {
            let file = File::open(&path, control)?;
            if !pwarc_format::is_package(&file)? && !starts_like_age(&file)? {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    format!("{} is both an input and the output", path.display()),
                ));
            }
            gathered.skipped.push((path, "the package being written"));
        }
    }
    gathered.files.reserve_exact(found.len());
    let mut found = found.into_iter();
    let next_group = || Some(Vec::from_iter(found.by_ref().take(GROUP))).filter(|group| !group.is_empty());
    Pipeline::new(control).map(
        std::iter::from_fn(next_group),
        |paths| paths.into_iter().map(|path| PackFile::inspect(path, control)).collect::<io::Result<Vec<_>>>(),
        |files| {
            gathered.files.extend(files);
            Ok(())
        },
    )?;
    Ok(gathered)
}

/// Whether `file` is encrypted, as an earlier package at the output may be.
fn starts_like_age(file: &File) -> io::Result<bool> {
    const START: &[u8] = b"age-encryption.org/";
    Ok(file.read_span(Span::first(file.size()?.min(START.len() as u64)))? == START)
}

struct Walk<'a> {
    is_excluded: &'a dyn Fn(&Path) -> bool,
    found: Vec<PathBuf>,
    skipped: Vec<(PathBuf, &'static str)>,
}

impl Walk<'_> {
    /// `real` is the path of `dir` without symbolic links, since an agent's folder may be reached under another name.
    fn folder(&mut self, dir: &Dir, real: &Path) -> io::Result<()> {
        dir.control().check()?;
        let mut entries = dir.entries()?;
        if entries.is_empty() {
            self.skipped.push((dir.path().to_owned(), "an empty folder"));
        }
        // Files come first, so that a session keeps its id when files in its companion folder repeat it.
        entries.sort_by_key(|(_, kind)| *kind);
        for (name, kind) in entries {
            let path = dir.path().join(&name);
            match kind {
                _ if is_temporary(&name) => self.skipped.push((path, "a temporary file of pwarc")),
                _ if (self.is_excluded)(&path) => self.skipped.push((path, EXCLUDED)),
                Kind::File if is_credential_file(&path) || is_credential_file(&real.join(&name)) => {
                    self.skipped.push((path, CREDENTIALS));
                }
                Kind::File => self.found.push(path),
                Kind::Dir => self.folder(&dir.open_dir(&name)?, &real.join(&name))?,
                Kind::Symlink => self.skipped.push((path, "a symbolic link")),
                Kind::Other => self.skipped.push((path, "not a regular file")),
            }
        }
        Ok(())
    }
}
