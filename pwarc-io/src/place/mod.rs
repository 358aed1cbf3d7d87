//! One small interface to a folder or a bucket: put if absent, read in ranges, list and delete.
//!
//! Folders always work. `s3://`, `gs://`, `az://` and, for reading, `http(s)://` need the feature `object-storage`.
//! Every call blocks, so in async code make it from a blocking thread.
//!
//! ```
//! use pwarc_io::place::{Place, Settings};
//! use pwarc_io::{Control, ReadAt, Span};
//!
//! # let folder = tempfile::tempdir()?;
//! # let address = folder.path();
//! let place = Place::open(address, &Settings::from_vars(std::env::vars_os()), &Control::new())?;
//! place.put_new("data/first", b"whole or not at all")?;
//! assert_eq!(place.get("data/first")?.read_span(Span::first(5))?, b"whole");
//! assert_eq!(place.list("data")?[0].name, "data/first");
//! # Ok::<(), pwarc_io::Error>(())
//! ```

mod address;
mod backend;
#[cfg(feature = "object-storage")]
mod bucket;
mod folder;
mod settings;

use std::ffi::OsStr;
use std::sync::Arc;
use std::{fmt, io};

use pwarc_core::fs::Existing;
use pwarc_core::names::check_relative;
use pwarc_core::{Control, ReadAt};

pub use self::address::{display_name, is_url};
pub use self::backend::Listed;
use self::backend::{Backend, Stored, same_bytes};
use self::folder::Folder;
pub use self::settings::Settings;
use crate::{Error, ErrorKind, Result};

/// A call to a [`Place`] that is about to be made, with the name that it is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Writing an object.
    Put(&'a str),
    /// Opening an object, or reading a range of it.
    Get(&'a str),
    /// Listing the objects below a name.
    List(&'a str),
    /// Deleting an object.
    Delete(&'a str),
}

type Hook = Arc<dyn Fn(Request<'_>) -> io::Result<()> + Send + Sync>;

/// A folder, or a bucket with a prefix, that holds objects under `/`-separated names. Clones share their connections.
///
/// It prints as its address, without any credential.
#[derive(Clone)]
pub struct Place {
    backend: Arc<dyn Backend>,
    name: String,
    hook: Hook,
}

impl Place {
    /// Opens the folder or URL `address`. Nothing is read, made or contacted yet.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] for a URL that cannot be used, and [`ErrorKind::Credentials`] if `settings` leads to no
    /// credentials for it. A cloud machine's metadata service is never asked for any.
    pub fn open(address: impl AsRef<OsStr>, settings: &Settings, control: &Control) -> Result<Self> {
        let address = address.as_ref();
        let name = display_name(address);
        let backend = match is_url(address) {
            true => open_url(&address.to_string_lossy(), settings, control).map_err(|error| error.about(&name))?,
            false => Arc::new(Folder::new(address.as_ref(), control)),
        };
        Ok(Self { backend, name, hook: Arc::new(|_| Ok(())) })
    }

    /// Opens the place that holds the one object at `url`, and gives that object's name in it.
    ///
    /// # Errors
    /// As for [`open`](Self::open), or if `url` names no object.
    pub fn containing(url: &str, settings: &Settings, control: &Control) -> Result<(Self, String)> {
        let (parent, name) = address::split_last(url).map_err(|error| error.about(display_name(url)))?;
        Ok((Self::open(parent, settings, control)?, name))
    }

    /// Shows each call to `hook` first, whose error takes the place of the call. Tests use it to count or fail calls.
    #[must_use]
    pub fn with_hook(self, hook: impl Fn(Request<'_>) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { hook: Arc::new(hook), ..self }
    }

    /// Writes `bytes` as `name` if that is free. If it already holds these very bytes that is a success too, so that
    /// interrupted work can be run again.
    ///
    /// # Errors
    /// As for [`put`](Self::put).
    pub fn put_new(&self, name: &str, bytes: &[u8]) -> Result<()> {
        match self.put(name, bytes, Existing::Refuse) {
            Err(error) if error.kind() == ErrorKind::Exists && same_bytes(&self.get(name)?, &bytes)? => Ok(()),
            result => result,
        }
    }

    /// Writes `bytes` as `name`, in place of any object of that name.
    ///
    /// # Errors
    /// As for [`put`](Self::put).
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.put(name, bytes, Existing::Replace)
    }

    /// Writes all of `content` as `name`, in bounded memory. The object appears whole or not at all, and has been read
    /// back when this returns.
    ///
    /// # Errors
    /// [`ErrorKind::Exists`] if the name is taken and `existing` refuses that, and those of reading and writing.
    pub fn put(&self, name: &str, content: &(impl ReadAt + ?Sized), existing: Existing) -> Result<()> {
        self.begin(Request::Put(name), name)?;
        self.backend.put(name, &content, existing).map_err(|error| error.about(self.address_of(name)))
    }

    /// Opens an object for reading. In a bucket that takes one request, which also fetches the object's end.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if there is none, and those of reading.
    pub fn get(&self, name: &str) -> Result<Object> {
        self.begin(Request::Get(name), name)?;
        let address = self.address_of(name);
        let stored = self.backend.get(name).map_err(|error| error.about(&address))?;
        Ok(Object { stored, name: name.to_owned(), address, hook: self.hook.clone() })
    }

    /// Whether there is an object called `name`.
    ///
    /// # Errors
    /// If that cannot be found out.
    pub fn exists(&self, name: &str) -> Result<bool> {
        self.begin(Request::Get(name), name)?;
        self.backend.exists(name).map_err(|error| error.about(self.address_of(name)))
    }

    /// Every object below the folder `prefix`, or all of them for `""`, sorted by name.
    ///
    /// # Errors
    /// If they cannot be listed. A folder that does not exist is empty, as it is in a bucket.
    pub fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let prefix = prefix.trim_end_matches('/');
        self.begin(Request::List(prefix), if prefix.is_empty() { "all" } else { prefix })?;
        let mut listed = self.backend.list(prefix).map_err(|error| error.about(self.address_of(prefix)))?;
        listed.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(listed)
    }

    /// Deletes an object. One that is already gone is no error.
    ///
    /// # Errors
    /// If it cannot be deleted.
    pub fn delete(&self, name: &str) -> Result<()> {
        self.begin(Request::Delete(name), name)?;
        match self.backend.delete(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(|error| error.about(self.address_of(name))),
        }
    }

    /// Whether objects can be written, which they cannot over plain HTTP.
    pub fn is_writable(&self) -> bool {
        !address::is_web(&self.name)
    }

    fn begin(&self, request: Request<'_>, name: &str) -> Result<()> {
        check_relative(name).map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))?;
        Ok((self.hook)(request)?)
    }

    fn address_of(&self, name: &str) -> String {
        format!("{}/{name}", self.name.trim_end_matches('/'))
    }
}

#[cfg(feature = "object-storage")]
fn open_url(url: &str, settings: &Settings, control: &Control) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(bucket::Bucket::open(url, settings, control)?))
}

#[cfg(not(feature = "object-storage"))]
fn open_url(_: &str, _: &Settings, _: &Control) -> Result<Arc<dyn Backend>> {
    Err(Error::new(ErrorKind::Invalid, "this program was built without object storage"))
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Place").field(&self.name).finish()
    }
}

/// One version of an object. If the object is replaced meanwhile, a read gives the old bytes or fails with
/// [`ErrorKind::Changed`], and never gives the new ones.
pub struct Object {
    stored: Box<dyn Stored>,
    name: String,
    address: String,
    hook: Hook,
}

impl Object {
    /// Says that most of the object is about to be read in order. A bucket then fetches 8 MiB a request, ahead of the
    /// reader. Otherwise it fetches exactly what each read asks for.
    #[must_use]
    pub fn with_read_ahead(mut self) -> Self {
        self.stored.read_ahead();
        self
    }

    /// Checks that the place still holds this version, before it is replaced.
    ///
    /// # Errors
    /// [`ErrorKind::Changed`] if it does not.
    pub fn ensure_current(&self) -> Result<()> {
        (self.hook)(Request::Get(&self.name))?;
        self.stored.ensure_current().map_err(|error| error.about(&self.address))
    }
}

impl ReadAt for Object {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        (self.hook)(Request::Get(&self.name))?;
        self.stored.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.stored.size()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.address).finish()
    }
}
