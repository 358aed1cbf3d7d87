//! What goes into a package.

use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use percent_encoding::{AsciiSet, percent_encode};
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, ReadAt, time};

use crate::fields::{ID, PATH_BYTES, text_or_empty};
use crate::{Entry, Error, ErrorKind, Options, Package, Result};

/// The ASCII bytes that are percent-encoded in a path that is not Unicode. All other bytes always are.
const ENCODED_IN_PATH: &AsciiSet = &AsciiSet::EMPTY.add(b'%');

/// Where the bytes of a [`NewEntry`] come from. It is opened once, when its turn comes, on any thread.
pub trait Content: Send + Sync {
    /// About how many bytes there will be. The writer uses this only to plan its work.
    fn expected_size(&self) -> u64;

    /// Starts reading.
    ///
    /// # Errors
    /// Any error stops the writer.
    fn open(&self, control: &Control) -> io::Result<Opened<'_>>;
}

/// An opened [`Content`].
pub struct Opened<'a> {
    pub(super) reader: Box<dyn Read + 'a>,
    pub(super) size: u64,
    modified: Option<SystemTime>,
}

impl<'a> Opened<'a> {
    /// The first `size` bytes of `reader`. No more are read, so a file that grows is stored as it was when opened.
    pub fn new(reader: impl Read + 'a, size: u64) -> Self {
        Self { reader: Box::new(reader), size, modified: None }
    }

    /// Records `time` as the entry's modification time.
    #[must_use]
    pub fn modified(self, time: SystemTime) -> Self {
        Self { modified: Some(time), ..self }
    }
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
        let id = (ID.into(), Json::from(id.into()));
        let lossy_path = ("path".into(), Json::from(path.to_string_lossy().into_owned()));
        let mut fields = Object::from_iter([id, lossy_path]);
        if path.to_str().is_none() {
            fields.push(PATH_BYTES, percent_encode(path.as_os_str().as_encoded_bytes(), ENCODED_IN_PATH).to_string());
        }
        Self { fields, content: Box::new(content) }
    }

    /// An entry that holds `bytes`.
    pub fn bytes(id: impl Into<String>, path: impl AsRef<Path>, bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        Self::new(id, path, BytesContent(bytes))
    }

    /// An entry of another package, with all its fields, to be decoded and compressed anew.
    pub fn from_package<S: ReadAt>(package: &'a Package<S>, entry: &'a Entry) -> Self {
        Self { fields: entry.fields(), content: Box::new(PackedContent { package, entry }) }
    }

    /// Records this modification time, unless the content has its own.
    #[must_use]
    pub fn modified(self, time: SystemTime) -> Self {
        self.field("mtimeMs", time::to_millis_f64(time))
    }

    /// Adds a field to the entry's object in the manifest. Every rewrite keeps it, even one by pi-web.
    /// The writer overwrites `offset`, `size`, `brotliSize`, `sha256` and `codec`.
    #[must_use]
    pub fn field(mut self, name: &'a str, value: impl Into<Json<'a>>) -> Self {
        complete(&mut self.fields);
        self.fields.set(name, value);
        self
    }

    pub(super) fn expected_size(&self) -> u64 {
        self.content.expected_size()
    }
}

/// Gives `fields` a place for everything that the writer sets, in the order in which pi-web writes them. A new entry
/// waits for its turn without these, because they would take most of the memory of a long list of entries.
fn complete(fields: &mut Object<'_>) {
    if fields.get("sha256").is_some() {
        return;
    }
    let names = [ID, "path", "offset", "size", "brotliSize", "mtimeMs", "sha256"];
    let places = Object::from_iter(names.map(|name| (name.into(), Json::Null))).with("mtimeMs", 0);
    for (name, value) in std::mem::replace(fields, places) {
        fields.set(name, value);
    }
}

/// Opens `content`, checks its size against the limit, and records its time in `fields`.
pub(super) fn open<'a>(content: &'a dyn Content, fields: &mut Object<'_>, options: &Options) -> Result<Opened<'a>> {
    complete(fields);
    let mut opened = content.open(&options.control)?;
    options.limits.entry.check(opened.size)?;
    if let Some(modified) = opened.modified {
        fields.set("mtimeMs", time::to_millis_f64(modified));
    }
    if opened.size == 0 {
        // Empty content is read once all the same, so that a reader which checks a hash can report a mismatch.
        opened.reader.read(&mut [0]).map(drop)?;
    }
    Ok(opened)
}

/// Says that `error` is about the entry with these `fields`.
pub(super) fn about_entry(error: impl Into<Error>, fields: &Object<'_>) -> Error {
    let mut error: Error = error.into();
    // Content that ends early is a file that shrank. The exception is an error that already names an entry: that comes
    // from reading another package, whose source has failed.
    if error.io_kind() == Some(io::ErrorKind::UnexpectedEof) && error.entry().is_none() {
        let path = text_or_empty(fields, "path");
        error = Error::new(ErrorKind::Changed, format!("{path} became shorter while it was read"));
    }
    error.in_entry(&text_or_empty(fields, ID))
}

struct BytesContent<B>(B);

impl<B: AsRef<[u8]> + Send + Sync> Content for BytesContent<B> {
    fn expected_size(&self) -> u64 {
        self.0.as_ref().len() as u64
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened::new(self.0.as_ref(), self.expected_size()))
    }
}

struct PackedContent<'a, S> {
    package: &'a Package<S>,
    entry: &'a Entry,
}

impl<S: ReadAt> Content for PackedContent<'_, S> {
    fn expected_size(&self) -> u64 {
        self.entry.size()
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened::new(self.package.reader(self.entry), self.entry.size()))
    }
}
