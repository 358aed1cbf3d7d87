//! An archive that is being read.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatbox_backup::DetachedFile;
use pwarc_core::fs::{self, File};
use pwarc_core::{ReadAt, Span};
use pwarc_format::PackageFile;
use pwarc_io::encryption::{Decrypted, Recipients, is_encrypted};
use pwarc_io::place::{Object, display_name, is_url};

use crate::{Context, Result};

/// How the caller is going to read an archive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A few parts of it, so a remote one is fetched exactly as far as it is read.
    Parts,
    /// All of it in order, so a remote one is fetched ahead of the reader.
    Whole,
    /// All of it, as one of any number, so a local one is not kept open between reads.
    OneOfMany,
    /// Whatever is left of it, so the damaged parts of an encrypted one read as zeros.
    Salvage,
}

/// Where the stored bytes come from.
#[derive(Clone)]
pub(crate) enum Origin {
    File(Arc<PackageFile>),
    Detached(Arc<DetachedFile>),
    Remote(Arc<Object>),
}

#[derive(Clone)]
pub(crate) enum Encryption {
    None,
    /// It is encrypted for these keys, and no others.
    For(Recipients),
    /// It is also encrypted for keys that we cannot know.
    ForOthersToo,
}

/// The bytes of an archive, which are its plain text if it is encrypted. Clones are cheap.
#[derive(Clone)]
pub struct Source {
    /// What messages call it. It holds no credential.
    pub name: String,
    address: PathBuf,
    pub(crate) origin: Origin,
    pub(crate) encryption: Encryption,
    access: Access,
    bytes: Arc<dyn ReadAt>,
}

impl Source {
    /// Opens the file or URL `address`, and decrypts it if it is encrypted.
    ///
    /// # Errors
    /// If it cannot be opened, or is encrypted for none of the keys of `context`.
    pub fn open(address: &Path, access: Access, context: &Context) -> Result<Self> {
        Self::open_stored(address, access, context)?.decrypt(context)
    }

    /// Opens the bytes at `address` as they are stored.
    pub(crate) fn open_stored(address: &Path, access: Access, context: &Context) -> Result<Self> {
        let control = &context.control;
        let origin = match context.remote(address)? {
            Some((place, name)) if access == Access::Parts => Origin::Remote(Arc::new(place.get(&name)?)),
            Some((place, name)) => Origin::Remote(Arc::new(place.get(&name)?.with_read_ahead())),
            None if matches!(access, Access::OneOfMany | Access::Salvage) => {
                Origin::Detached(Arc::new(DetachedFile::open(address, control)?))
            }
            None => Origin::File(Arc::new(PackageFile::new(File::open(address, control)?, control)?)),
        };
        let bytes: Arc<dyn ReadAt> = match &origin {
            Origin::File(file) => file.clone(),
            Origin::Detached(file) => file.clone(),
            Origin::Remote(object) => object.clone(),
        };
        let name = display_name(address);
        Ok(Self { name, address: address.to_owned(), origin, encryption: Encryption::None, access, bytes })
    }

    /// Gives the plain text of stored bytes that are encrypted, and any others as they are.
    fn decrypt(self, context: &Context) -> Result<Self> {
        if self.is_remote_package()? || !is_encrypted(&self.bytes)? {
            return Ok(self);
        }
        let identity = context.identity()?;
        let mut plain = Decrypted::new(self.bytes, &identity).map_err(|error| error.about(&self.name))?;
        if self.access == Access::Salvage {
            plain = plain.with_damage_as_zeros();
        }
        let encryption = plain.recipients().map_or(Encryption::ForOthersToo, Encryption::For);
        Ok(Self { encryption, bytes: Arc::new(plain), ..self })
    }

    /// Whether `address` names the file or URL that it is read from.
    ///
    /// # Errors
    /// If a path cannot be looked at.
    pub fn is_at(&self, address: &Path, context: &Context) -> Result<bool> {
        if is_url(address) || is_url(&self.address) {
            return Ok(address == self.address);
        }
        let real = fs::canonical(address, &context.control)?;
        Ok(real.is_some() && real == fs::canonical(&self.address, &context.control)?)
    }

    /// Whether it is a local file that is read as it is stored.
    pub fn is_plain_file(&self) -> bool {
        !matches!(self.origin, Origin::Remote(_)) && matches!(self.encryption, Encryption::None)
    }

    /// Whether it is remote and ends with a package's footer. Its end is at hand, while its start would cost a request.
    fn is_remote_package(&self) -> io::Result<bool> {
        let size = self.size()?;
        if !matches!(self.origin, Origin::Remote(_)) || size < 8 {
            return Ok(false);
        }
        let mut footer = [0; 8];
        self.read_exact_at(&mut footer, size - 8)?;
        let manifest_len = u32::from_le_bytes([footer[0], footer[1], footer[2], footer[3]]);
        Ok(footer.ends_with(b"WARC") && u64::from(manifest_len) < size)
    }
}

impl ReadAt for Source {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_span(&self, span: Span) -> io::Result<Vec<u8>> {
        self.bytes.read_span(span)
    }
}
