//! Checking every entry of a package.

use std::io;
use std::ops::Deref;

use pwarc_core::ReadAt;

use super::copy::control_for_entry;
use crate::{Entry, Error, Package, Result};

/// What [`Package::verify`] found. It can be used as the list of its [`damage`](Self::damage).
#[derive(Debug)]
#[must_use = "`verify` succeeds on a damaged package too; ask `is_sound`"]
#[non_exhaustive]
pub struct Verification<'a> {
    /// Each entry that is damaged or has an unknown codec, with what is wrong.
    pub damage: Vec<(&'a Entry, Error)>,
}

impl Verification<'_> {
    /// Whether every entry decodes to its recorded size and hash.
    pub fn is_sound(&self) -> bool {
        self.damage.is_empty()
    }
}

impl<'a> Deref for Verification<'a> {
    type Target = [(&'a Entry, Error)];

    fn deref(&self) -> &Self::Target {
        &self.damage
    }
}

impl<'a> IntoIterator for Verification<'a> {
    type Item = (&'a Entry, Error);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.damage.into_iter()
    }
}

impl<'a, 'b> IntoIterator for &'b Verification<'a> {
    type Item = &'b (&'a Entry, Error);
    type IntoIter = std::slice::Iter<'b, (&'a Entry, Error)>;

    fn into_iter(self) -> Self::IntoIter {
        self.damage.iter()
    }
}

impl<S: ReadAt> Package<S> {
    /// Decodes and hashes every entry, and reports each one that is damaged.
    ///
    /// # Errors
    /// If the source cannot be read, the work is cancelled, or the package's lookup table would lead a reader to other
    /// entries than its index does. Damage is not an error.
    pub fn verify(&self) -> Result<Verification<'_>> {
        if let Some(lookup) = &self.manifest.lookup {
            let checked = lookup.check(self.source(), &self.manifest, &self.options.limits);
            checked.map_err(|error| error.in_package(self.name.as_deref()))?;
        }
        let control = &self.options.control;
        let total = self.manifest.content_len();
        control.begin("verifying", total);
        let decode = |entry| self.copy_to(entry, &mut io::sink(), &control_for_entry(control, entry, total));
        let find_damage = |entry| match decode(entry) {
            Ok(()) => Ok(None),
            Err(error) if error.is_caused_by_the_bytes() => Ok(Some(error)),
            Err(error) => Err(error),
        };
        let mut damage = Vec::new();
        self.visit(self.entries(), find_damage, |entry, error| {
            damage.extend(error.map(|error| (entry, error)));
            Ok(())
        })?;
        Ok(Verification { damage })
    }
}
