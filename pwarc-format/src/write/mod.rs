//! Writing a package.

mod coder;
mod copy_shared;
mod find_repeats;
mod ids;
mod manifest_text;
mod new_entry;
mod output;
mod own_blocks;
mod shared_blocks;

use std::io::Write;
use std::time::SystemTime;

use pwarc_core::{ReadAt, time};

use self::coder::Method;
use self::ids::{DuplicateIds, UsedIds};
pub use self::new_entry::{Content, NewEntry, Opened};
use self::output::Output;
pub use self::output::Summary;
use crate::batch::total_size;
use crate::manifest::Manifest;
use crate::{Compression, Entry, Error, ErrorKind, Options, Package, Result};

/// Writes a package to any [`Write`], without seeking. To write a file, use `create`.
///
/// The bytes depend on neither the number of threads nor the memory budget. Every new block is decoded and compared
/// with its input. Ids are kept unique: a second `id` becomes `id~2`, with `originalId` beside it. After an error the
/// writer refuses all further calls.
pub struct Writer<W: Write> {
    output: Output<W>,
    pub(crate) options: Options,
    method: Method,
    /// The most content in one block of version 2. `None` means version 1.
    shared_block: Option<u64>,
    ids: UsedIds,
    has_failed: bool,
}

impl<W: Write> Writer<W> {
    /// Starts a package.
    ///
    /// # Errors
    /// If the codec or level is unknown.
    pub fn new(output: W, compression: &Compression, options: &Options) -> Result<Self> {
        let method = Method::new(&compression.codec, compression.effective_level(), options)?;
        let mut writer = Self {
            output: Output::new(output, Manifest::empty(compression.version() == 2), options)?,
            options: options.clone(),
            method,
            shared_block: compression.shared_block(),
            ids: UsedIds::default(),
            has_failed: false,
        };
        writer.set_created_at(SystemTime::now());
        Ok(writer)
    }

    /// Records this time of packing in place of the present, which makes the bytes reproducible.
    pub fn set_created_at(&mut self, time: SystemTime) {
        self.output.manifest.top_level.set("createdAt", time::format_iso(time::to_millis(time)));
    }

    /// Takes over the time of packing and any unknown top-level fields of `package`, as a rewrite should.
    pub fn inherit<S>(&mut self, package: &Package<S>) {
        let top_level = &mut self.output.manifest.top_level;
        let own_created_at = top_level.remove("createdAt");
        *top_level = package.manifest.top_level.clone();
        if top_level.get("createdAt").is_none()
            && let Some(created_at) = own_created_at
        {
            top_level.set("createdAt", created_at);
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

    /// Compresses `entries` in parallel. Give many at once: in version 2, only the entries of one call share blocks, in
    /// the order given.
    ///
    /// # Errors
    /// If a content cannot be read, shrinks or is over the limit, or the output cannot be written.
    pub fn add<'a>(&mut self, entries: impl IntoIterator<Item = NewEntry<'a>>) -> Result<()> {
        self.encode(entries.into_iter().collect(), DuplicateIds::Rename, &self.options.clone())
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
        let entries = package.own_entries_as_given(entries)?;
        let _plan = package.plan_reading(entries.iter().copied());
        let entries = entries.into_iter().map(|entry| NewEntry::from_package(package, entry));
        self.encode(entries.collect(), DuplicateIds::Keep, &self.options_while_reading(package))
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
        let entries = package.own_entries(entries)?;
        if package.manifest.shared != self.output.manifest.shared {
            return self.recode(package, entries);
        }
        let _plan = package.plan_reading(entries.iter().copied());
        let options = self.options_while_reading(package);
        options.control.begin("copying", total_size(entries.iter().map(|entry| entry.size())));
        let mut entries: Vec<_> = entries.into_iter().map(|entry| (entry, entry.fields())).collect();
        self.ids.claim(entries.iter_mut().map(|(_, fields)| fields), DuplicateIds::Keep);
        self.unless_failed(|writer| {
            if package.manifest.shared {
                copy_shared::copy(&mut writer.output, package, entries, &options)
            } else {
                own_blocks::copy(&mut writer.output, package, entries, &options.control)
            }
        })
    }

    /// Writes the manifest and the footer, flushes, and gives the output back. Without this there is no package.
    ///
    /// # Errors
    /// If an earlier call failed, the manifest is over the limit, or writing fails.
    pub fn finish(mut self) -> Result<(W, Summary)> {
        self.unless_failed(|_| Ok(()))?;
        // Compressing the index needs the most memory, so the ids are freed before it.
        drop(self.ids);
        self.output.finish()
    }

    /// The writer's options, with the part of the memory budget that reading from `package` leaves.
    fn options_while_reading<S: ReadAt>(&self, package: &Package<S>) -> Options {
        let control = self.options.control.clone();
        let memory = control.memory().saturating_sub(package.idle_memory()).max(1);
        self.options.clone().control(&control.with_memory(memory))
    }

    fn encode(&mut self, mut entries: Vec<NewEntry<'_>>, duplicates: DuplicateIds, options: &Options) -> Result<()> {
        self.ids.claim(entries.iter_mut().map(|entry| &mut entry.fields), duplicates);
        options.control.begin("packing", total_size(entries.iter().map(NewEntry::expected_size)));
        self.unless_failed(|writer| match writer.shared_block {
            Some(block_size) => shared_blocks::add(&mut writer.output, entries, block_size, &writer.method, options),
            None => own_blocks::add(&mut writer.output, entries, &writer.method, options),
        })
    }

    /// Runs `step`, unless an earlier one has failed or panicked and may have left half a block in the output.
    fn unless_failed(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.has_failed {
            return Err(Error::new(ErrorKind::Usage, "the writer cannot go on after an error"));
        }
        self.has_failed = true;
        step(self)?;
        self.has_failed = false;
        Ok(())
    }
}
