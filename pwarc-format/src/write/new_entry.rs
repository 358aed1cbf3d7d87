//! What goes into a package.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pwarc_core::fs::File;
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, ReadAt, names, time};

use crate::entry::{PATH_BYTES, text};
use crate::{Entry, Error, ErrorKind, Package, Result};

/// Where the bytes of a [`NewEntry`] come from. It is opened once, when its turn comes, on any thread.
pub trait Content: Send + Sync {
    /// About how many bytes there will be. This only plans the work.
    fn expected_size(&self) -> u64;

    /// Starts reading.
    ///
    /// # Errors
    /// Any error stops the writer.
    fn open(&self, control: &Control) -> io::Result<Opened<'_>>;
}

/// An opened [`Content`].
pub struct Opened<'a> {
    /// The bytes. Exactly `size` are read, so a file that grows meanwhile is stored as it was when it was opened.
    pub reader: Box<dyn Read + 'a>,
    /// How many bytes to store.
    pub size: u64,
    /// The time to record, if the content knows it.
    pub modified: Option<SystemTime>,
}

/// One file to add to a package.
pub struct NewEntry<'a> {
    pub(super) fields: Object<'a>,
    pub(super) content: Box<dyn Content + 'a>,
}

impl<'a> NewEntry<'a> {
    /// An entry with content of your own kind. `path` is where a restore would put it.
    pub fn new(id: impl Into<String>, path: impl AsRef<Path>, content: impl Content + 'a) -> Self {
        let path = path.as_ref();
        let mut fields = Object::new();
        fields.push("sessionId", id.into());
        fields.push("path", path.to_string_lossy().into_owned());
        // In pi-web's order. The writer fills them in.
        for name in ["offset", "size", "brotliSize", "mtimeMs", "sha256"] {
            fields.push(name, if name == "mtimeMs" { Json::from(0) } else { Json::Null });
        }
        if path.to_str().is_none() {
            fields.push(PATH_BYTES, names::percent_encode(path.as_os_str().as_encoded_bytes(), |_| true));
        }
        Self { fields, content: Box::new(content) }
    }

    /// An entry that holds `bytes`.
    pub fn bytes(id: impl Into<String>, path: impl AsRef<Path>, bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        Self::new(id, path, Bytes(bytes))
    }

    /// An entry that holds the file at `path`, under its absolute path and with its modification time. The file
    /// is only looked at now, and is not kept open.
    ///
    /// # Errors
    /// If the file cannot be opened.
    pub fn file(id: impl Into<String>, path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let size = File::open(&path, &Control::new())?.size()?;
        Ok(Self::sized_file(id, path, size))
    }

    /// Like [`file`](Self::file), for a caller that already has the absolute path and the size.
    pub fn sized_file(id: impl Into<String>, path: PathBuf, expected_size: u64) -> Self {
        Self::new(id, path.clone(), OnDisk { path, expected_size })
    }

    /// An entry of another package, with all its fields, to be decoded and compressed anew.
    pub fn from_package<S: ReadAt>(package: &'a Package<S>, entry: &'a Entry) -> Self {
        Self { fields: entry.fields(), content: Box::new(Packed(package, entry)) }
    }

    /// Records this modification time, unless the content has its own.
    #[must_use]
    pub fn modified(self, time: SystemTime) -> Self {
        self.field("mtimeMs", time::to_millis_f64(time))
    }

    /// Adds a field to the entry's object in the manifest. Every rewrite keeps it, pi-web's too.
    /// The writer has the last word on `offset`, `size`, `brotliSize`, `sha256` and `codec`.
    #[must_use]
    pub fn field(mut self, name: &'a str, value: impl Into<Json<'a>>) -> Self {
        self.fields.set(name, value);
        self
    }
}

/// Opens `content`, and records its time in `fields`.
pub(super) fn open<'a>(
    content: &'a dyn Content,
    fields: &mut Object<'_>,
    options: &crate::Options,
) -> Result<Opened<'a>> {
    let mut opened = content.open(&options.control)?;
    options.limits.entry.check(opened.size)?;
    if let Some(modified) = opened.modified {
        fields.set("mtimeMs", time::to_millis_f64(modified));
    }
    if opened.size == 0 {
        // Nobody else will read it, and a reader may have a check to make.
        opened.reader.read(&mut [0]).map(drop)?;
    }
    Ok(opened)
}

/// Says which entry `error` is about.
pub(super) fn blame(error: impl Into<Error>, fields: &Object<'_>) -> Error {
    let mut error: Error = error.into();
    let name = |field| text(fields, field).map(ToString::to_string).unwrap_or_default();
    if error.reason().kind() == io::ErrorKind::UnexpectedEof {
        error = Error::new(ErrorKind::Changed, format!("{} became shorter while it was read", name("path")));
    }
    error.in_entry(&name("sessionId"))
}

struct Bytes<B>(B);

impl<B: AsRef<[u8]> + Send + Sync> Content for Bytes<B> {
    fn expected_size(&self) -> u64 {
        self.0.as_ref().len() as u64
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened { reader: Box::new(self.0.as_ref()), size: self.expected_size(), modified: None })
    }
}

struct OnDisk {
    path: PathBuf,
    expected_size: u64,
}

impl Content for OnDisk {
    fn expected_size(&self) -> u64 {
        self.expected_size
    }

    fn open(&self, control: &Control) -> io::Result<Opened<'_>> {
        let file = File::open(&self.path, control)?;
        let stat = file.stat()?;
        Ok(Opened { reader: Box::new(file), size: stat.len, modified: Some(stat.modified) })
    }
}

struct Packed<'a, S>(&'a Package<S>, &'a Entry);

impl<S: ReadAt> Content for Packed<'_, S> {
    fn expected_size(&self) -> u64 {
        self.1.size()
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened { reader: Box::new(self.0.reader(self.1)), size: self.1.size(), modified: None })
    }
}
