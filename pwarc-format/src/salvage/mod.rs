//! Saving what is still whole in a damaged package.
//!
//! Salvage first takes the manifest, or else what `remains` can find of it, and keeps the entries that pass their hash.
//! In version 1, `scan` then searches the other bytes for compressed streams, and `adopt` makes entries of those.

mod adopt;
mod remains;
mod scan;

use std::collections::HashSet;

use pwarc_core::{ReadAt, Span};

use self::remains::Record;
use crate::manifest::Manifest;
use crate::{Error, ErrorKind, Options, Package, Result};

/// The result of [`Package::salvage`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Salvaged<S> {
    /// The entries that were saved, read from the damaged source. [`Writer::copy`](crate::Writer::copy) makes a sound
    /// package of them. See [`Entry::is_unverified`](crate::Entry::is_unverified) for those found without a record.
    pub package: Package<S>,
    /// Why the manifest could not be used, if it could not. More entries may then be lost than `lost` lists.
    pub manifest_error: Option<Error>,
    /// What is wrong with each entry that is known to be lost.
    pub lost: Vec<Error>,
}

impl<S: ReadAt> Package<S> {
    /// Finds every entry of `source` that is still whole, with or without its manifest.
    ///
    /// Where the manifest is damaged or gone, its remains are used, and version 1 is searched for the streams of every
    /// codec that [can be recognised](pwarc_codec::Codec::recognition). `id_of` may tell the id of such a stream from
    /// the first 64 KiB of its content.
    ///
    /// # Errors
    /// If `source` cannot be read, or the work is cancelled. A failed read never counts an entry as lost.
    /// The search also reads the damaged parts, so a source that checks its own bytes should give zeros for those.
    pub fn salvage(source: S, options: &Options, id_of: impl Fn(&[u8]) -> Option<String>) -> Result<Salvaged<S>> {
        let whole = Span::first(source.size()?);
        let mut lost = Vec::new();
        let mut manifest_error = None;
        let (manifest, records) = match Manifest::read(&source, &options.limits) {
            Ok(manifest) => {
                let texts = manifest.entries.iter().map(|entry| entry.json().to_owned());
                let records = texts.map(|text| Record { offset: whole.end(), text }).collect();
                (manifest, records)
            }
            Err(error) if error.is_caused_by_the_bytes() => {
                manifest_error = Some(error);
                let (mut manifest, records) = remains::find(&source, whole, options)?;
                for record in &records {
                    lost.extend(manifest.parse_entry(&record.text, whole, &options.limits).err());
                }
                (manifest, records)
            }
            Err(error) => return Err(error),
        };

        let mut package = Self::with_manifest(source, manifest, options);
        lost.extend(package.drop_damaged_entries()?);
        if !package.manifest.shared {
            let not_lost = adopt::adopt_streams(&mut package, whole, &records, id_of)?;
            lost.retain(|error| error.entry().is_none_or(|id| !not_lost.contains(id)));
        }
        Ok(Salvaged { package, manifest_error, lost })
    }

    /// Takes the damaged entries out of the manifest, and says what is wrong with each.
    fn drop_damaged_entries(&mut self) -> Result<Vec<Error>> {
        let mut positions = HashSet::new();
        let mut errors = Vec::new();
        for (entry, error) in self.verify()? {
            // An entry with an unknown codec may well be sound, and copying it loses nothing.
            if error.kind() != ErrorKind::UnknownCodec {
                positions.extend(self.entries().element_offset(entry));
                errors.push(error);
            }
        }
        let entries = std::mem::take(&mut self.manifest.entries).into_iter().enumerate();
        self.manifest.entries =
            entries.filter(|(index, _)| !positions.contains(index)).map(|(_, entry)| entry).collect();
        Ok(errors)
    }
}
