//! Finding missing and damaged objects, and mending them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use pwarc_core::{Control, Digest, Pipeline};

use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::forget::forgotten_entries;
use crate::index::Piece;
use crate::keys::Key;
use crate::layout::{Name, Position, Role};
use crate::objects::{open, parity_of};
use crate::state::StateFolder;
use crate::vault::Vault;

/// The memory for checking one object: the object, its mended copy and its parity.
const MEMORY_PER_OBJECT: u64 = 96 << 20;
const MEMORY: u64 = 300 << 20;

/// The answer to [`Vault::check`].
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct CheckReport {
    /// How many objects were read, without their parity.
    pub objects: usize,
    /// Their size together.
    pub bytes: u64,
    /// The objects that were damaged and are whole again, and the parity that was made anew.
    pub mended: Vec<String>,
    /// What is missing, forged or beyond repair.
    pub damage: Vec<Error>,
    /// The ids of the sessions that cannot be restored whole. A machine that still has one stores it again with its
    /// next backup, once it has run this check.
    pub incomplete: Vec<String>,
    /// Whether data of a forgotten session is left, because forgetting was cut short or a backup ran beside it.
    pub holds_forgotten: bool,
}

impl CheckReport {
    /// Whether nothing is wrong that was not mended.
    pub fn is_sound(&self) -> bool {
        self.damage.is_empty() && self.incomplete.is_empty() && !self.holds_forgotten
    }
}

/// What checking one object has shown.
#[derive(Default)]
struct Checked {
    report: CheckReport,
    /// The pieces that can be read from it.
    pieces: Vec<(Digest, Digest)>,
}

impl Vault<'_> {
    /// Reads every object, mends from its parity each that is damaged, renews missing or damaged parity, and checks
    /// that every piece that an index names is there. It is safe beside a running backup.
    ///
    /// # Errors
    /// [`Key`](crate::ErrorKind::Key) for another key, and a failed read. Damage is in the report.
    pub fn check(&self, key: &Key, control: &Control) -> Result<CheckReport> {
        let head = StateFolder::lock(self.store.environment(), control)?.read(&self.settings)?.head;
        // The indexes are read first, so that every pack that they name is there before the packs are listed.
        let mut contents = self.contents(key, control)?;
        let mut report = CheckReport { damage: std::mem::take(&mut contents.problems), ..CheckReport::default() };
        report.holds_forgotten = contents.indexes.iter().any(|(_, names_forgotten)| *names_forgotten);
        let mut unseen: HashSet<_> = all_pieces(&contents).map(|(_, piece)| (piece.pack, piece.sha256)).collect();

        let names = self.objects.list_all()?;
        report.damage.extend(missing_full_indexes(&names));
        let lost_index = head.map(|head| head.latest).filter(|written| !has_reached(&contents, written));
        report.damage.extend(lost_index.iter().map(|position| {
            Error::damaged(
                format_args!("index {position}"),
                "this machine's latest is missing or damaged; back up again",
            )
        }));

        control.begin("checking", names.len() as u64);
        let bounded = control.clone().with_memory(MEMORY.min(control.memory()));
        let check_one = |name: &Name| self.check_object(name, key, &contents, &bounded.shared_among(control.threads()));
        Pipeline::new(&bounded).memory_per_worker(MEMORY_PER_OBJECT).jobs(&names).run(check_one, |checked| {
            for piece in &checked.pieces {
                unseen.remove(piece);
            }
            report.add(checked.report);
            Ok(control.advance(1)?)
        })?;

        let is_lost = |piece: &Piece| unseen.contains(&(piece.pack, piece.sha256));
        let lost: BTreeSet<_> =
            all_pieces(&contents).filter(|(_, piece)| is_lost(piece)).map(|(id, piece)| (id, piece.pack)).collect();
        let present: HashSet<_> = names.iter().filter_map(Name::original_pack).collect();
        let lost_packs: BTreeSet<_> = lost.iter().map(|(_, pack)| *pack).collect();
        let missing = lost_packs.iter().filter(|pack| !present.contains(pack));
        report.damage.extend(missing.map(|pack| Error::damaged(Name::pack(*pack), "it is missing")));
        report.incomplete = lost.iter().map(|(id, _)| (*id).to_owned()).collect();
        report.incomplete.dedup();
        report.damage.sort_by_key(Error::to_string);
        report.damage.dedup_by_key(|error| error.to_string());
        if !lost_packs.is_empty() || lost_index.is_some() {
            let folder = StateFolder::lock(self.store.environment(), control)?;
            let mut state = folder.read(&self.settings)?;
            state.lost_packs.extend(lost_packs.iter().map(Digest::to_string));
            // The next backup does not find an index of this number, and so writes a full one.
            if let Some(head) = state.head.as_mut().filter(|head| Some(&head.latest) == lost_index.as_ref()) {
                head.latest.number += 1;
            }
            folder.write(&state)?;
        }
        Ok(report)
    }

    fn check_object(&self, name: &Name, key: &Key, contents: &Contents, control: &Control) -> Result<Checked> {
        let mut checked = Checked::default();
        let report = &mut checked.report;
        let mut bytes = match self.objects.fetch(&name.to_string()) {
            // A forget has deleted it since it was listed.
            Err(error) if error.is_missing() => return Ok(checked),
            Err(error) => {
                report.damage.push(error.if_damage()?);
                return Ok(checked);
            }
            Ok(bytes) => bytes,
        };
        report.objects = 1;
        report.bytes = bytes.len() as u64;
        let mut is_sound = Digest::of(&bytes) == name.digest;
        if !is_sound {
            match self.objects.mend(name, &bytes, control) {
                Ok(mended) => {
                    self.put_right(&name.to_string(), &mended, report)?;
                    bytes = mended;
                    is_sound = true;
                }
                Err(error) => report.damage.push(error.if_damage()?),
            }
        }
        if is_sound {
            self.check_parity(name, &bytes, report, control)?;
        }
        let Some(original) = name.original_pack() else { return Ok(checked) };
        let read_pieces = || {
            let package = open(name, Arc::new(bytes), &key.identity, control)?;
            // The index signs the digest of a pack, which vouches for all of it. Any other has to be decoded.
            let verification = if is_sound && name.role == Role::Pack { None } else { Some(package.verify()?) };
            let damaged: HashSet<_> =
                verification.iter().flat_map(|found| &found.damage).map(|(entry, _)| entry.sha256()).collect();
            let digests =
                package.entries().iter().map(|entry| entry.sha256()).filter(|digest| !damaged.contains(digest));
            let holds_forgotten = !forgotten_entries(&package, &contents.forgotten).is_empty();
            Ok::<_, Error>((digests.map(|digest| (original, digest)).collect(), holds_forgotten))
        };
        match read_pieces() {
            Ok(found) => (checked.pieces, report.holds_forgotten) = found,
            Err(error) => report.damage.extend(Some(error.if_damage()?).filter(|_| is_sound)),
        }
        Ok(checked)
    }

    fn check_parity(&self, name: &Name, bytes: &[u8], report: &mut CheckReport, control: &Control) -> Result<()> {
        let stored = match self.objects.fetch(&name.parity()) {
            Ok(stored) => stored,
            Err(error) if error.is_missing() => Vec::new(),
            Err(error) => error.if_damage().map(|_| Vec::new())?,
        };
        let is_sound = pwarc_io::parity::Parity::new(stored)
            .is_ok_and(|parity| !parity.is_damaged() && parity.file_digest() == name.digest);
        if is_sound { Ok(()) } else { self.put_right(&name.parity(), &parity_of(bytes, control)?, report) }
    }

    /// Replaces a damaged object by its true bytes. A place that refuses that does not stop the check.
    fn put_right(&self, name: &str, bytes: &[u8], report: &mut CheckReport) -> Result<()> {
        match self.objects.place.replace(name, bytes) {
            Ok(()) => report.mended.push(name.to_owned()),
            Err(error) => {
                let cause = Error::from(error).unless_cancelled()?;
                report
                    .damage
                    .push(Error::damaged(name, format_args!("it can be repaired, but writing it failed: {cause}")));
            }
        }
        Ok(())
    }
}

impl CheckReport {
    fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.bytes += other.bytes;
        self.mended.extend(other.mended);
        self.damage.extend(other.damage);
        self.holds_forgotten |= other.holds_forgotten;
    }
}

/// Whether an index could be read that is at `position` or later in the same stream.
fn has_reached(contents: &Contents, position: &Position) -> bool {
    let mut read = contents.indexes.iter().filter_map(|(name, _)| name.index());
    read.any(|id| id.position.is_at_or_after(position))
}

/// An error for each full index that changes among `names` build on, unless it or a later full one is there.
pub(crate) fn missing_full_indexes(names: &[Name]) -> Vec<Error> {
    let indexes = || names.iter().filter_map(Name::index);
    let full: Vec<_> = indexes().filter(|id| id.base.is_none()).map(|id| &id.position).collect();
    let bases: BTreeSet<_> = indexes().filter_map(|id| id.base.as_ref()).collect();
    let missing = bases.into_iter().filter(|base| !full.iter().any(|other| other.is_at_or_after(base)));
    missing.map(|base| Error::damaged(format_args!("index/full-{base}"), "it is missing")).collect()
}

/// Every piece that an index names, with the id of its session.
fn all_pieces(contents: &Contents) -> impl Iterator<Item = (&str, &Piece)> {
    contents.sessions.iter().flat_map(|((id, _), copies)| {
        copies.iter().flat_map(|copy| &copy.record.files).flat_map(|file| &file.pieces).map(move |piece| (&**id, piece))
    })
}
