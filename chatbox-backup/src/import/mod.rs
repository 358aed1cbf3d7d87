//! Imports a backup into a store.
//!
//! Every entry is read once: it is checked, rewritten for the store, and staged in a [`Transaction`]. Only when the
//! whole backup has proved sound is that committed.

mod chats;
mod index;
mod keys;
mod tokens;

use std::fmt;
use std::sync::Arc;

pub use index::Attachment;
use pwarc_core::Control;
use pwarc_core::json::{Object, Text};
use pwarc_core::names::printable;

use self::keys::KeyPlan;
use self::tokens::Renewal;
use crate::error::Result;
use crate::{Backup, Change, Store, Transaction, Warning, collections, data, json, persona, secrets};

type Indexer = dyn Fn(Attachment<'_, '_>) -> Result<(), String> + Send + Sync;

/// How [`import`] treats what the store has already.
#[derive(Clone, Default)]
pub struct ImportOptions {
    replace: bool,
    dry_run: bool,
    time: Option<i64>,
    indexer: Option<Arc<Indexer>>,
}

impl ImportOptions {
    /// The default, with which the store loses no message, copilot, memory or part of its persona.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces a chat that has the same id, the persona, and the lists of copilots and memories, as Chatbox does.
    #[must_use]
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Checks and reports everything, and writes nothing.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Uses this as the current time, in milliseconds since 1970. It is given to chats of a legacy backup that have
    /// none.
    #[must_use]
    pub fn at_time(self, millis: i64) -> Self {
        Self { time: Some(millis), ..self }
    }

    /// After the commit, calls `index` for each imported attachment that the app searches by an index. What it changes
    /// in the attachment is saved. If it fails, the attachment is set to `inline` and a warning says why.
    #[must_use]
    pub fn rebuild_indexes(
        self,
        index: impl Fn(Attachment<'_, '_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { indexer: Some(Arc::new(index)), ..self }
    }
}

impl fmt::Debug for ImportOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("ImportOptions");
        options.field("replace", &self.replace).field("dry_run", &self.dry_run).finish_non_exhaustive()
    }
}

/// What an import did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// Chats that the store lacked.
    pub added: usize,
    /// Chats that took the place of the store's version.
    pub replaced: usize,
    /// Chats that were added beside the store's version, because each has messages that the other lacks.
    pub diverged: usize,
    /// Chats whose every message the store had.
    pub unchanged: usize,
    /// Blobs that were written.
    pub blobs: usize,
    /// Storage keys that got another name, because the store has other content under theirs.
    pub renamed_keys: usize,
    /// References that were removed, because the backup lacks their content.
    pub pruned: usize,
    /// The paths of the store's credentials that were dropped, because the backup gives them another host. They are
    /// safe to print on a terminal.
    pub dropped_keys: Vec<String>,
    /// What was left out: data of an unknown kind, and the names, settings and other fields that gave way to those of
    /// another version. These are sentences that are safe on a terminal.
    pub remarks: Vec<String>,
    /// The attachments that could not be indexed.
    pub warnings: Vec<Warning>,
}

/// The inputs and options of one import.
struct Job<'a> {
    backup: &'a Backup,
    store: &'a dyn Store,
    transaction: &'a dyn Transaction,
    options: &'a ImportOptions,
    control: &'a Control,
    /// `None` for a legacy backup, which is older than the tokens.
    renewal: Option<Renewal>,
}

/// Imports all of `backup` into `store`, or nothing.
///
/// A chat that the store has is merged as by [`merge`](crate::merge), with the store as the earlier backup. No blob is
/// overwritten. Settings are replaced, but the store keeps each credential whose host stays the same.
///
/// # Errors
/// If the backup is damaged, if the store fails, or on cancellation. The store is then as it was.
pub fn import(backup: &Backup, store: &dyn Store, options: &ImportOptions, control: &Control) -> Result<Imported> {
    backup.check_complete()?;
    let mut values = backup.data(Err)?;
    let mut report = Imported::default();
    let unknown = values.iter().map(|(key, _)| key).filter(|key| !data::is_known(key));
    let unknown = unknown.chain(backup.legacy().into_iter().flat_map(|legacy| &legacy.unknown_keys));
    report.remarks.extend(data::remark_on_unknown(unknown, "which cannot be merged with the store's"));
    values.retain(|key, _| data::is_known(key));
    let renewal = backup.manifest().map(|_| Renewal::of(&mut values)).transpose()?;
    let transaction = if options.dry_run { Box::new(Discard) } else { store.transaction()? };
    let job = Job { backup, store, transaction: &*transaction, options, control, renewal };

    let blobs: u64 = (0..backup.content_count()).map(|index| backup.content(index).size).sum();
    control.begin("importing", blobs + backup.chats().map(|chat| chat.size).sum::<u64>());
    let keys = job.stage_blobs(&mut report)?;
    let indexed = job.stage_chats(&keys, &mut report)?;
    job.stage_values(values, &keys, &mut report)?;

    control.check()?;
    transaction.commit()?;
    if let Some(indexer) = options.indexer.as_deref().filter(|_| !options.dry_run && !indexed.is_empty()) {
        report.warnings = index::rebuild(store, &indexed, indexer, control);
    }
    Ok(report)
}

impl Job<'_> {
    fn stage_values(&self, values: Object<'static>, keys: &KeyPlan<'_>, report: &mut Imported) -> Result<()> {
        for (key, mut value) in values {
            report.pruned += keys.rewrite(data::walk(&key), &mut value, |_| false);
            let stored = self.store.value(&key)?;
            let held = match stored.as_deref().map(json::parse_owned) {
                // Writing over a value that cannot be read would lose whatever could still be rescued from it.
                Some(Err(error)) if !self.options.replace => {
                    return Err(error.context("the store's own value cannot be read").in_entry(&key));
                }
                held => held.and_then(Result::ok).unwrap_or_default(),
            };
            if key == *data::PERSONA && !self.options.replace {
                let incoming = std::mem::replace(&mut value, held);
                persona::unite(&mut value, &incoming);
            } else if !data::is_collection(&key) {
                report.dropped_keys.extend(places_in(&key, secrets::keep::keep(&held, &mut value)));
            } else if !self.options.replace {
                let incoming = std::mem::replace(&mut value, held);
                report.remarks.extend(collections::unite(&key, &mut value, &incoming, "the backup"));
            }
            if let Some(renewal) = &self.renewal {
                renewal.apply(&key, &mut value);
            }
            let json = Some(json::to_bytes(&value, 0));
            if json != stored {
                self.transaction.stage(Change::Value { key, json })?;
            }
        }
        Ok(())
    }
}

/// Prefixes each of `places` with the store key that it lies in, and makes it safe on a terminal.
fn places_in(key: &Text<'_>, places: Vec<String>) -> impl Iterator<Item = String> {
    places.into_iter().map(move |place| printable(&format!("{key}.{place}")).into_owned())
}

/// The transaction of a dry run.
struct Discard;

impl Transaction for Discard {
    fn stage(&self, _: Change) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
