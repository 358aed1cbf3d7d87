//! Writing a package.

mod coder;
mod file;
mod ids;
mod new_entry;
mod output;
mod own_blocks;
mod shared_blocks;

use std::io::Write;
use std::time::SystemTime;

use pwarc_core::json::Object;
use pwarc_core::{ReadAt, time};

use self::coder::Method;
pub use self::file::{create, remove, rewrite};
use self::ids::{Ids, Twins};
pub use self::new_entry::{Content, NewEntry, Opened};
use self::output::Output;
pub(crate) use self::output::{set_codec, set_content};
use crate::manifest::Manifest;
use crate::{Compression, Entry, Error, ErrorKind, Options, Package, Result};

/// What a finished package holds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// Its entries. Those of one [`Writer::add`] are in the order given.
    pub entries: Vec<Entry>,
    /// Their size before compression.
    pub content_size: u64,
    /// The size of the whole package.
    pub package_size: u64,
    /// The checksum of the whole package, for the read-back.
    crc: u32,
}

/// Writes a package to any [`Write`], without seeking. To write a file, use [`create`].
///
/// The bytes do not depend on the number of threads. Every new block is decoded and compared before it counts. Ids are
/// kept unique: a second `id` becomes `id~2`, with `originalId` beside it. After an error the writer takes no more.
pub struct Writer<W: Write> {
    output: Output<W>,
    options: Options,
    method: Method,
    shared_block: Option<u64>,
    ids: Ids,
    failed: bool,
}

impl<W: Write> Writer<W> {
    /// Starts a package.
    ///
    /// # Errors
    /// If the codec or level is unknown.
    pub fn new(output: W, compression: &Compression, options: &Options) -> Result<Self> {
        let method = Method::new(&compression.codec, compression.level, options)?;
        let manifest = Manifest::empty(compression.shared_block.is_some(), Object::new().with("version", 0));
        let output = Output::new(output, manifest, options)?;
        let (options, shared_block) = (options.clone(), compression.shared_block);
        let mut writer = Self { output, options, method, shared_block, ids: Ids::default(), failed: false };
        writer.set_created_at(SystemTime::now());
        Ok(writer)
    }

    /// Records this time of packing in place of the present, which makes the bytes reproducible.
    pub fn set_created_at(&mut self, time: SystemTime) {
        self.output.manifest.top.set("createdAt", time::format_iso(time::to_millis(time)));
    }

    /// Takes over the time of packing and any unknown top-level fields of `package`, as a rewrite should.
    pub fn inherit<S>(&mut self, package: &Package<S>) {
        let created_at = self.output.manifest.top.remove("createdAt");
        self.output.manifest.top = package.manifest.top.clone();
        if let (None, Some(created_at)) = (package.manifest.top.get("createdAt"), created_at) {
            self.output.manifest.top.set("createdAt", created_at);
        }
    }

    /// Compresses what is added from now on with another codec, at `level` or its default.
    ///
    /// # Errors
    /// If the codec or level is unknown.
    pub fn set_codec(&mut self, codec: &str, level: Option<i32>) -> Result<()> {
        self.method = Method::new(codec, level, &self.options)?;
        Ok(())
    }

    /// Compresses `entries` in parallel. Give many at once: in version 2, only those of one call share blocks, in
    /// this order.
    ///
    /// # Errors
    /// If a content cannot be read, shrinks or is over the limit, or the output cannot be written.
    pub fn add<'a>(&mut self, entries: impl IntoIterator<Item = NewEntry<'a>>) -> Result<()> {
        self.encode(entries.into_iter().collect(), Twins::Rename)
    }

    /// Decodes `entries` of `package` and compresses them anew, in the order given. Their ids and fields are kept.
    ///
    /// # Errors
    /// If one is damaged, and as for [`add`](Self::add).
    pub fn recode<'a, S: ReadAt>(
        &mut self,
        package: &'a Package<S>,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<()> {
        let entries = package.own_as_given(entries)?.into_iter().map(|entry| NewEntry::from_package(package, entry));
        self.encode(entries.collect(), Twins::Keep)
    }

    /// Copies `entries` of `package` with their blocks as they are, whatever the codec, and without checking them.
    /// Only a block that also holds other entries, or is of the other version, is compressed anew.
    ///
    /// # Errors
    /// If reading or writing fails, or a block that has to be compressed anew is damaged.
    pub fn copy<'a, S: ReadAt>(
        &mut self,
        package: &'a Package<S>,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<()> {
        if package.manifest.shared != self.output.manifest.shared {
            return self.recode(package, package.own(entries)?);
        }
        let mut entries: Vec<_> = package.own(entries)?.into_iter().map(|entry| (entry, entry.fields())).collect();
        self.ids.claim(entries.iter_mut().map(|(_, fields)| fields), Twins::Keep);
        self.options.control.begin("copying", total(entries.iter().map(|(entry, _)| entry.size())));
        self.attempt(|Self { output, options, .. }| {
            if package.manifest.shared {
                return shared_blocks::copy(output, package, entries, options);
            }
            entries.into_iter().try_for_each(|(entry, fields)| {
                let stored =
                    output.copy(package.source(), &package.manifest.blocks[entry.blocks.start], &options.control)?;
                output.push_own(fields, stored)
            })
        })
    }

    /// Writes the manifest and the footer, flushes, and gives the output back. Without this there is no package.
    ///
    /// # Errors
    /// If an earlier call failed, the manifest is over the limit, or writing fails.
    pub fn finish(mut self) -> Result<(W, Summary)> {
        self.attempt(|_| Ok(()))?;
        self.output.finish()
    }

    fn encode(&mut self, mut entries: Vec<NewEntry<'_>>, twins: Twins) -> Result<()> {
        self.ids.claim(entries.iter_mut().map(|entry| &mut entry.fields), twins);
        self.options.control.begin("packing", total(entries.iter().map(|entry| entry.content.expected_size())));
        self.attempt(|Self { output, options, method, shared_block, .. }| match *shared_block {
            Some(block_size) => shared_blocks::add(output, entries, block_size, method, options),
            None => own_blocks::add(output, entries, method, options),
        })
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(Error::new(ErrorKind::Usage, "the writer cannot go on after an error"));
        }
        step(self)?;
        self.failed = false;
        Ok(())
    }
}

fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}
