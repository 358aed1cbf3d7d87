//! Brings live files into packages, unless a sound copy is there already.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use pwarc_core::fs::{Dir, Existing, File, Stamp, optional};
use pwarc_core::{Control, Digest, Pipeline};

use super::plan::Work;
use crate::catalog::Catalog;
use crate::content::{copy, digest_of_start, whole_file};
use crate::entry_fields::new_entry;
use crate::error::{Error, Problem, Result};
use crate::file_row::{Check, FileRow, Origin};
use crate::kinship::by_kinship;
use crate::layout::{PackageContents, package_name};
use crate::pack::PackFile;
use crate::package::only_damage;
use crate::session::{Archived, Session, Standing};
use crate::store::Store;

/// pi-web's limits for one package. A larger file gets a package of its own.
const MAX_FILES: usize = 200;
const MAX_BYTES: u64 = 50 << 20;
/// How many packages are written at once, so that no thread waits while one of them ends or is synced.
const PACKAGES_AT_ONCE: usize = 3;
/// Originals are removed in rounds of about this size. Each round costs a few syncs, and frees its space.
const ROUND_BYTES: u64 = 256 << 20;

/// A live file that has to be in a package.
struct Wanted<'a> {
    file: &'a FileRow,
    session: &'a Session,
    origin: Origin,
    /// Whether the original is to be removed. Only then must it not change meanwhile.
    will_be_removed: bool,
}

/// The archived copy of a live file. It is synced, and this pass has read it back.
pub struct ArchivedCopy {
    pub row: Arc<FileRow>,
    /// Whether this pass made it.
    pub is_new: bool,
}

/// What a pass has in packages so far.
#[derive(Default)]
pub struct Copies {
    by_path: HashMap<OsString, ArchivedCopy>,
    /// The name and size of each new package.
    pub packages: Vec<(String, u64)>,
    pub problems: Vec<Problem>,
}

impl Copies {
    pub fn get(&self, live: &FileRow) -> Option<&ArchivedCopy> {
        self.by_path.get(live.path.as_os_str())
    }

    /// The live `session` as it is in the archive.
    pub fn archived_form(&self, session: &Session) -> Session {
        let mut session = Session { has_archived_copy: false, standing: Standing::Alone, ..session.clone() };
        let files = &mut session.files;
        let ancestors = files.ancestors.iter_mut().map(|ancestor| &mut ancestor.file);
        for file in files.earlier.iter_mut().chain(&mut files.subagents).chain([&mut files.latest]).chain(ancestors) {
            if let Some(copy) = self.get(file).filter(|_| !file.is_archived()) {
                *file = copy.row.clone();
            }
        }
        session.size = session.files.own().map(|file| file.size).fold(0, u64::saturating_add);
        let archived = |stored: &crate::file_row::Stored| Archived {
            package: stored.package.clone(),
            sha256: stored.sha256,
            damage: None,
        };
        session.archived = session.files.latest.stored().map(archived);
        session
    }
}

/// One new package, or none if all the files that were meant for it have changed.
#[derive(Default)]
struct Packed<'a> {
    package: Option<(String, u64)>,
    copies: Vec<(&'a FileRow, ArchivedCopy)>,
    problem: Option<Problem>,
}

pub struct Copier<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub work: &'a Work,
    pub control: &'a Control,
}

impl<'a> Copier<'a> {
    /// Adds a copy of each file of the work to `copies`, and calls `end_round` from time to time and at the end.
    /// A file that is to be removed and changes meanwhile gets no copy.
    pub fn copy_all(&self, copies: &mut Copies, mut end_round: impl FnMut(&Copies) -> Result<()>) -> Result<()> {
        let (mut round, uncopied) = self.find_sound_copies(self.wanted())?;
        if !uncopied.is_empty() {
            Dir::create(self.store.layout.packages(), self.control)?;
            self.control.begin("archiving", uncopied.iter().map(|wanted| wanted.file.size).sum());
        }
        let mut finish = |round: Vec<(&FileRow, ArchivedCopy)>, copies: &mut Copies| {
            copies.problems.extend(self.drop_superseded(&round)?);
            copies.by_path.extend(round.into_iter().map(|(live, copy)| (live.path.clone().into_os_string(), copy)));
            end_round(copies)
        };
        let few_threads = self.control.clone().with_threads(self.control.threads().min(PACKAGES_AT_ONCE));
        let groups = into_packages(uncopied);
        // The packages that are written at once share the memory budget.
        let at_once = few_threads.threads().min(groups.len()).max(1);
        let each = self.control.without_progress().with_memory(self.control.memory() / at_once as u64);
        let mut round_bytes = 0;
        let outcome = Pipeline::new(&few_threads).jobs(groups).run(
            |group| self.pack(group, &each),
            |packed| {
                copies.packages.extend(packed.package);
                copies.problems.extend(packed.problem);
                round_bytes += packed.copies.iter().map(|(live, _)| live.size).sum::<u64>();
                round.extend(packed.copies);
                if round_bytes < ROUND_BYTES {
                    return Ok(());
                }
                round_bytes = 0;
                finish(std::mem::take(&mut round), copies)
            },
        );
        self.control.check()?;
        // The last round is finished after an error too. If the disk is full, that makes room for the next try.
        outcome.and(finish(round, copies))
    }

    fn wanted(&self) -> Vec<Wanted<'a>> {
        let mut wanted = Vec::new();
        for job in &self.work.jobs {
            wanted.extend(job.files().map(|file| self.want(file, &job.session, !self.work.rules.keep)));
        }
        for session in &self.work.needed {
            wanted.extend(session.files.own().map(|file| self.want(file, session, false)));
        }
        wanted
    }

    fn want(&self, file: &'a FileRow, session: &'a Session, will_be_removed: bool) -> Wanted<'a> {
        // A copy that takes the place of a backup is a backup too.
        let kept = self.work.rules.keep || self.catalog.archived_at(file).iter().any(|copy| copy.is_kept());
        let mut origin = Origin { kept, ..Origin::default() };
        if file.companion.is_none() {
            origin.home = self.store.home.to_str().map(str::to_owned);
            // Some agents that are only copied name the project in a file beside the session, which is not stored.
            let is_copy_only = session.agent.is_some_and(|agent| !agent.files().profile().allows_removal);
            origin.project =
                session.cwd.clone().filter(|project| is_copy_only || file.content.cwd.as_ref() != Some(project));
            origin.name = self.catalog.name_of(file).map(str::to_owned);
        }
        Wanted { file, session, origin, will_be_removed }
    }

    /// Splits `wanted` into the files that have a sound copy, each with that copy, and the others.
    #[expect(clippy::type_complexity, reason = "the two lists have no meaning as one value")]
    fn find_sound_copies(
        &self,
        wanted: Vec<Wanted<'a>>,
    ) -> Result<(Vec<(&'a FileRow, ArchivedCopy)>, Vec<Wanted<'a>>)> {
        let (may_have_copy, mut uncopied): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|wanted| self.usable_copies(wanted).next().is_some());
        let mut unchecked = Vec::new();
        // Each file is hashed, since an edit can keep both its length and its time.
        let hash = |wanted: Wanted<'a>| {
            Ok::<_, Error>((digest_if_unchanged(wanted.file, wanted.file.size, self.control)?, wanted))
        };
        Pipeline::new(self.control).jobs(may_have_copy).run(hash, |(digest, wanted)| {
            let equal = self.usable_copies(&wanted).find(|copy| digest.is_some() && copy.sha256() == digest).cloned();
            match equal {
                Some(copy) => unchecked.push((wanted, copy)),
                None => uncopied.push(wanted),
            }
            Ok(())
        })?;

        // A copy may have rotted since it was catalogued, and now is the last chance to store the original again.
        let rows: Vec<_> = unchecked.iter().map(|(_, copy)| &**copy).collect();
        let outcomes =
            self.store.read_archived(&rows, self.control, |_, bytes| copy(bytes, &mut io::sink(), self.control))?;
        let mut sound = Vec::new();
        for ((wanted, row), outcome) in unchecked.into_iter().zip(outcomes) {
            match outcome {
                Ok(_) => sound.push((wanted.file, ArchivedCopy { row, is_new: false })),
                Err(_) => uncopied.push(wanted),
            }
        }
        Ok((sound, uncopied))
    }

    /// The archived copies that would do for `wanted` if they had its bytes.
    fn usable_copies<'w>(&'w self, wanted: &'w Wanted<'_>) -> impl Iterator<Item = &'w Arc<FileRow>> {
        // Only the latest version of a companion file is restored, so no other can stand for it.
        let most = if wanted.file.companion.is_some() { 1 } else { usize::MAX };
        self.catalog.archived_at(wanted.file).iter().take(most).filter(|copy| {
            let says_the_same = |origin: &Origin| {
                origin.kept == wanted.origin.kept
                    && origin.project == wanted.origin.project
                    && origin.name == wanted.origin.name
            };
            let is_usable = |stored: &crate::file_row::Stored| {
                stored.damage.is_none() && stored.check != Check::Failed && says_the_same(&stored.origin)
            };
            copy.size == wanted.file.size && copy.stored().is_some_and(is_usable)
        })
    }

    /// Writes one package. A file that must not change and does is left out.
    fn pack(&self, mut group: Vec<Wanted<'a>>, control: &Control) -> Result<Packed<'a>> {
        let size = group.iter().map(|wanted| wanted.file.size).sum();
        if self.work.compression.version() > 1 {
            let identify = |wanted: &Wanted<'_>| optional(PackFile::inspect(wanted.file.path.clone(), control));
            let inspected = group.iter().map(identify).collect::<io::Result<Vec<_>>>()?;
            let identities = inspected.iter().map(|file| file.as_ref()?.identity.as_ref());
            group = by_kinship(group.into_iter().zip(identities).collect());
        }
        let mut packed = Packed::default();
        while let Some(oldest) = group.iter().min_by_key(|wanted| wanted.session.last_activity) {
            let name = package_name(contents_of(oldest), oldest.session.last_activity)?;
            let path = self.store.layout.packages().join(&name);
            let options = self.store.package_options(control);
            let mut spoilt = Vec::new();
            let written = pwarc_format::create(path, Existing::Refuse, &self.work.compression, &options, |writer| {
                let added = writer.add(group.iter().map(|wanted| new_entry(wanted.file, &wanted.origin)));
                for (index, wanted) in group.iter().enumerate() {
                    // A file that stays may grow, and is stored as far as it had got. But if the writer has failed, the
                    // cause may be a file that has shrunk or gone, so then all are looked at.
                    if (wanted.will_be_removed || added.is_err()) && open_unchanged(wanted.file, control)?.is_none() {
                        spoilt.push(index);
                    }
                }
                added.and(if spoilt.is_empty() { Ok(()) } else { Err(io::Error::other("a session changed").into()) })
            });
            if spoilt.is_empty() {
                packed = self.describe_package(name, written?.package_size, &group, control)?;
                break;
            }
            spoilt.into_iter().rev().for_each(|index| drop(group.remove(index)));
        }
        self.control.advance(size)?;
        Ok(packed)
    }

    /// Protects and catalogues the new package `name`, which holds `group`.
    fn describe_package(&self, name: String, size: u64, group: &[Wanted<'a>], control: &Control) -> Result<Packed<'a>> {
        let package = self.store.open_package(&name.as_str().into(), control)?;
        let mut rows = Vec::new();
        let mut is_as_catalogued = true;
        for (entry, Wanted { file, .. }) in package.rows().into_iter().zip(group) {
            is_as_catalogued &= entry.size == file.size && (entry.mtime_ms - file.mtime_ms).abs() < 0.001;
            rows.push(FileRow { size: entry.size, mtime_ms: entry.mtime_ms, place: entry.place, ..(*file).clone() });
        }
        if is_as_catalogued {
            self.store.adopt(&package, rows.clone(), control);
        }
        // Without its parity the package is still sound, and the next pass makes up for it.
        let problem = match self.store.protect(&name, control) {
            Ok(()) => None,
            Err(error) => {
                Some(Problem { path: self.store.layout.packages().join(&name), error: error.unless_cancelled()? })
            }
        };
        let copies = group
            .iter()
            .zip(rows)
            .map(|(wanted, row)| (wanted.file, ArchivedCopy { row: Arc::new(row), is_new: true }));
        Ok(Packed { package: Some((name, size)), copies: copies.collect(), problem })
    }

    /// Drops the earlier copies whose bytes are the start of those in `round`, or all of them.
    fn drop_superseded(&self, round: &[(&FileRow, ArchivedCopy)]) -> Result<Vec<Problem>> {
        let mut superseded = Vec::new();
        for (live, ArchivedCopy { row: new, .. }) in round {
            let earlier =
                self.catalog.archived_at(live).iter().filter(|old| old.key() != new.key() && old.id == new.id);
            for old in earlier.filter(|old| old.size <= new.size) {
                let start =
                    if old.size == new.size { new.sha256() } else { self.digest_of_start(live, new, old.size)? };
                if start == old.sha256() {
                    superseded.push(&**old);
                }
            }
        }
        only_damage(self.store.drop_entries(superseded, self.control)?)
    }

    /// The digest of the first `len` bytes of `copy`. They are read from its `live` original, which is quicker, unless
    /// that has changed.
    fn digest_of_start(&self, live: &FileRow, copy: &FileRow, len: u64) -> Result<Option<Digest>> {
        match digest_if_unchanged(live, len, self.control)? {
            Some(digest) => Ok(Some(digest)),
            None => digest_of_start(self.store.open_file(copy, self.control)?.bytes()?, len, self.control).map(Some),
        }
    }
}

fn contents_of<'a>(wanted: &Wanted<'a>) -> PackageContents<'a> {
    let Wanted { file, session, .. } = wanted;
    PackageContents { are_companions: file.companion.is_some(), agent: session.agent, project: session.cwd.as_deref() }
}

/// Deals `files` into packages, oldest first. The largest packages come first, so that all threads end together.
fn into_packages(mut files: Vec<Wanted<'_>>) -> Vec<Vec<Wanted<'_>>> {
    files.sort_by_key(|wanted| wanted.session.last_activity);
    let mut projects = BTreeMap::<_, Vec<(u64, Vec<_>)>>::new();
    for wanted in files {
        let size = wanted.file.size;
        let packages = projects.entry(contents_of(&wanted)).or_default();
        match packages.last_mut() {
            // It goes in front, so that the package being filled stays the last.
            _ if size > MAX_BYTES => packages.insert(0, (size, vec![wanted])),
            Some((bytes, package)) if package.len() < MAX_FILES && *bytes + size <= MAX_BYTES => {
                *bytes += size;
                package.push(wanted);
            }
            _ => packages.push((size, vec![wanted])),
        }
    }
    let mut packages: Vec<_> = projects.into_values().flatten().collect();
    packages.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    packages.into_iter().map(|(_, package)| package).collect()
}

/// Opens the `live` file, unless it has changed or gone since it was catalogued.
fn open_unchanged(live: &FileRow, control: &Control) -> io::Result<Option<File>> {
    let Some(file) = optional(File::open(&live.path, control))? else { return Ok(None) };
    Ok((Some(Stamp::of(&file.stat()?)) == live.stamp()).then_some(file))
}

/// The digest of the first `len` bytes of the `live` file, if it stays as it was catalogued while they are read.
fn digest_if_unchanged(live: &FileRow, len: u64, control: &Control) -> Result<Option<Digest>> {
    let Some(file) = open_unchanged(live, control)? else { return Ok(None) };
    let digest = digest_of_start(whole_file(&file)?, len, control)?;
    Ok((Some(Stamp::of(&file.stat()?)) == live.stamp()).then_some(digest))
}
