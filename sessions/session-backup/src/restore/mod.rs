//! Restoring: fetching what this machine lacks of some sessions, and handing it to the store.

pub(crate) mod fetch;

use std::collections::{BTreeMap, HashMap, HashSet};

use pwarc_core::fs::Dir;
use pwarc_core::ids::Purpose;
use pwarc_core::{Control, ReadAt, Span, SpanReader};
use pwarc_store::transfer::{FileReader, Incoming, LocalFile, Projects};
use pwarc_store::{Failure, Filter, RestoreOptions, Restored};

use self::fetch::Staging;
use crate::check::missing_full_indexes;
use crate::contents::{Contents, Copy};
use crate::error::{Error, Result};
use crate::index::{About, FileRecord, SessionKey, lineage, matching_pieces};
use crate::keys::Key;
use crate::memory::{self, MemoryFile};
use crate::settings;
use crate::state::StateFolder;
use crate::vault::Vault;

/// Which sessions to restore, and where their projects are.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    ids: Vec<String>,
    all: Option<Filter>,
    limit: Option<usize>,
    older_versions: bool,
    options: RestoreOptions,
}

impl Selection {
    /// The sessions with these ids or starts of ids. They become live, even if they were archived.
    pub fn ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: ids.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Every session that `filter` accepts. Those that were archived stay archived.
    pub fn all(filter: Filter) -> Self {
        Self { all: Some(filter), ..Self::default() }
    }

    /// Takes only the latest `limit` of the sessions that the filter accepts.
    #[must_use]
    pub fn limit(self, limit: impl Into<Option<usize>>) -> Self {
        Self { limit: limit.into(), ..self }
    }

    /// Also brings the versions of their files from before those were rewritten or shortened, as archived copies.
    #[must_use]
    pub fn older_versions(self, older_versions: bool) -> Self {
        Self { older_versions, ..self }
    }

    /// How the store is to place them, such as where the projects are on this machine.
    #[must_use]
    pub fn options(self, options: RestoreOptions) -> Self {
        Self { options, ..self }
    }
}

/// The answer to [`Vault::restore`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The sessions that are live now, each with the command that resumes it.
    pub restored: Vec<Restored>,
    /// How many sessions were fetched and stay archived, as they were.
    pub archived: usize,
    /// How many sessions this machine had already.
    pub unchanged: usize,
    /// The fetched copies that could not be made live, such as one that went on both here and elsewhere. Each is
    /// archived in the store under the key in its failure.
    pub not_placed: Vec<Failure>,
    /// The ids of the sessions of which a further version was fetched, which stays archived in the store.
    pub other_versions: Vec<String>,
    /// The ids of the sessions that have older versions in the backup, which were not asked for.
    pub have_older_versions: Vec<String>,
    /// The files of memory folders that were written.
    pub memory: Vec<MemoryFile>,
    /// The ids that name no session, the files that could not be fetched, and the indexes that could not be read.
    pub failed: Vec<Error>,
}

/// A session to restore.
struct Wanted<'a> {
    copies: &'a [Copy],
    /// Whether the caller named it.
    is_named: bool,
    /// What this machine has of it.
    local: Vec<LocalFile>,
    /// What has been fetched of it, and where that is staged.
    fetched: Vec<(&'a FileRecord, Span)>,
}

impl<'a> Wanted<'a> {
    fn about(&self) -> &'a About {
        &self.copies[0].record.about
    }

    /// Whether a local or fetched file starts with all of `file`.
    fn has(&self, file: &FileRecord, staged: &dyn ReadAt, reader: &mut FileReader<'_>) -> Result<bool> {
        for (_, span) in
            self.fetched.iter().filter(|(other, span)| other.lineage() == file.lineage() && span.len() >= file.size())
        {
            if matching_pieces(&file.pieces, SpanReader::new(staged, *span))? == file.pieces.len() {
                return Ok(true);
            }
        }
        let may_hold_it = |local: &&LocalFile| {
            lineage(&local.label.id, &local.label.path) == file.lineage() && local.size() >= file.size()
        };
        for local in self.local.iter().filter(may_hold_it) {
            let mut compare = || match file.pieces[..] {
                [only] if local.archived_digest() == Some(only.sha256) => Ok(true),
                _ => Ok::<_, Error>(
                    matching_pieces(&file.pieces, reader.open(local)?.bytes_from(0)?)? == file.pieces.len(),
                ),
            };
            // A local file that cannot be read is no reason not to fetch a sound one.
            if compare().or_else(|error| error.unless_cancelled().map(|_| false))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// One restore.
struct Restorer<'a> {
    vault: &'a Vault<'a>,
    key: &'a Key,
    control: &'a Control,
    wanted: Vec<Wanted<'a>>,
    staging: Staging,
    report: RestoreReport,
}

/// The files of one copy of a session that are to be fetched together.
struct Batch<'a> {
    /// The position of the session among those that are wanted.
    session: usize,
    files: Vec<&'a FileRecord>,
    /// Whether it is the copy that was active last.
    is_latest: bool,
}

impl Vault<'_> {
    /// Fetches the selected sessions, with those that they continue and their projects' memory folders, and puts them
    /// where their agents resume them. Only what this machine lacks is fetched. A local file that is the start of the
    /// fetched one is caught up unless it is open, and no other content is ever replaced. After an error or a kill, run
    /// it again.
    ///
    /// # Errors
    /// [`Key`](crate::ErrorKind::Key) for another key, and those of reading the place and writing the store. What
    /// concerns one session is in the report.
    pub fn restore(&self, key: &Key, selection: &Selection, control: &Control) -> Result<RestoreReport> {
        let mut contents = self.contents(key, control)?;
        let mut report = RestoreReport { failed: std::mem::take(&mut contents.problems), ..RestoreReport::default() };
        if selection.all.is_some() {
            report.failed.extend(missing_full_indexes(&self.objects.list_indexes()?));
        }
        let projects = self.store.projects(&selection.options, control)?;
        let mut chosen = choose(&contents, selection, &projects, &mut report);
        let memory_folders = memory::choose(&contents, &mut chosen, selection.all.as_ref(), &projects);

        let ids: HashSet<_> = chosen.keys().map(|(id, _)| &**id).collect();
        let local = self.store.inventory(|id| ids.contains(id), &[], control)?.sessions;
        let mut local: HashMap<_, _> =
            local.into_iter().map(|local| ((local.session.id, local.session.agent), local.files)).collect();
        let want = |(key, is_named): (&SessionKey, &bool)| {
            let copies = &contents.sessions[key];
            let local = local.remove(&(key.0.clone(), copies[0].record.about.agent())).unwrap_or_default();
            Wanted { copies, is_named: *is_named, local, fetched: Vec::new() }
        };
        let wanted = chosen.iter().map(want).collect();
        let mut staging = Staging::new(&Dir::create(settings::folder(self.store.environment()), control)?)?;
        memory::restore(self, &memory_folders, &projects, &mut staging, key, &mut report, control)?;
        Restorer { vault: self, key, control, wanted, staging, report }.run(selection)
    }
}

/// The sessions that `selection` asks for and those that they need, each with whether it was named.
fn choose(
    contents: &Contents,
    selection: &Selection,
    projects: &Projects<'_>,
    report: &mut RestoreReport,
) -> BTreeMap<SessionKey, bool> {
    let mut chosen = BTreeMap::new();
    for typed in &selection.ids {
        match contents.resolve(typed, Purpose::Read) {
            Ok(id) => chosen.extend(contents.with_id(id).map(|copies| (copies[0].record.about.key(), true))),
            Err(error) => report.failed.push(error),
        }
    }
    if let Some(filter) = &selection.all {
        let latest = contents.sessions.values().map(|copies| &copies[0]);
        let mut accepted: Vec<_> =
            latest.filter(|copy| !copy.record.about.memory && projects.accepts(filter, copy.remote())).collect();
        accepted.sort_by_key(|copy| std::cmp::Reverse(copy.record.about.activity));
        chosen.extend(
            accepted.iter().take(selection.limit.unwrap_or(usize::MAX)).map(|copy| (copy.record.about.key(), false)),
        );
    }
    let mut unvisited: Vec<_> = chosen.keys().cloned().collect();
    while let Some(key) = unvisited.pop() {
        for id in contents.sessions[&key].iter().flat_map(|copy| &copy.record.about.needs) {
            let needed = (id.clone(), key.1.clone());
            if contents.sessions.contains_key(&needed) && !chosen.contains_key(&needed) {
                chosen.insert(needed.clone(), false);
                unvisited.push(needed);
            }
        }
    }
    chosen
}

impl<'a> Restorer<'a> {
    fn run(mut self, selection: &Selection) -> Result<RestoreReport> {
        let store = self.vault.store;
        let most_copies = self.wanted.iter().map(|wanted| wanted.copies.len()).max().unwrap_or(0);
        // The copies of other machines are mostly the start of the latest one, and are then not fetched at all.
        let mut incoming = Vec::new();
        for rank in 0..most_copies {
            let batches =
                self.batches(rank == 0, |wanted| wanted.copies.get(rank).map(current_files).unwrap_or_default())?;
            incoming.extend(self.fetch(batches)?);
        }
        self.report.unchanged =
            self.wanted.iter().filter(|wanted| wanted.fetched.is_empty() && !wanted.local.is_empty()).count();
        self.remember_fetched()?;
        store.import(&incoming, self.staging.source()?, self.control)?;
        drop(incoming);
        self.hide_new_sessions()?;

        let ids: Vec<_> = self.wanted.iter().map(|wanted| &*wanted.about().id).collect();
        let is_here = |wanted: &&Wanted<'_>| wanted.is_named && !(wanted.local.is_empty() && wanted.fetched.is_empty());
        let named: Vec<_> = self.wanted.iter().filter(is_here).map(|wanted| &*wanted.about().id).collect();
        // The staged files are in the store now, and their space is needed for the live ones.
        self.staging = Staging::new(&Dir::open(settings::folder(store.environment()), self.control)?)?;
        let placed = store.restore_imported(&ids, &named, &selection.options, self.control)?;
        self.report.restored = placed.restored;
        self.report.not_placed = placed.failed;

        // Older versions come last, so that the store cannot prefer one of them to the current one.
        self.wanted.iter_mut().for_each(|wanted| wanted.fetched.clear());
        if selection.older_versions {
            let batches = self.batches(false, |wanted| older_files(wanted.copies))?;
            let incoming = self.fetch(batches)?;
            store.import(&incoming, self.staging.source()?, self.control)?;
        } else {
            let with_older = self.wanted.iter().filter(|wanted| !older_files(wanted.copies).is_empty());
            self.report.have_older_versions = with_older.map(|wanted| wanted.about().id.clone()).collect();
        }
        self.report.other_versions.sort();
        self.report.other_versions.dedup();
        Ok(self.report)
    }

    /// For each session, the files that `pick` gives, unless all of them are here already. A session is fetched whole,
    /// because the store can place only a whole one.
    fn batches(
        &mut self,
        is_latest: bool,
        pick: impl Fn(&Wanted<'a>) -> Vec<&'a FileRecord>,
    ) -> Result<Vec<Batch<'a>>> {
        let mut reader = self.vault.store.file_reader(self.control);
        let staged = self.staging.source()?;
        let mut batches = Vec::new();
        for (session, wanted) in self.wanted.iter().enumerate() {
            self.control.check()?;
            let mut files = pick(wanted);
            let mut lacking = Vec::new();
            for file in &files {
                // Another machine's companion files would take the place of those of the latest copy.
                let is_of_use = is_latest || file.companion_of.is_none();
                if is_of_use && !wanted.has(file, staged, &mut reader)? {
                    lacking.push(*file);
                }
            }
            if !lacking.is_empty() {
                files = if is_latest { files } else { lacking };
                batches.push(Batch { session, files, is_latest });
            }
        }
        Ok(batches)
    }

    /// Fetches `batches`, and gives what is to be imported.
    fn fetch(&mut self, batches: Vec<Batch<'a>>) -> Result<Vec<Incoming>> {
        let files: Vec<_> = batches.iter().flat_map(|batch| batch.files.iter().copied()).collect();
        let mut outcomes = self.staging.fetch(self.vault, &files, self.key, self.control)?.into_iter();
        let mut incoming = Vec::new();
        for batch in batches {
            let wanted = &mut self.wanted[batch.session];
            let about = wanted.about();
            let mut fetched = Vec::new();
            let mut is_whole = true;
            for (file, outcome) in batch.files.into_iter().zip(outcomes.by_ref()) {
                match outcome {
                    Ok(span) => fetched.push((file, span)),
                    Err(error) => {
                        is_whole &= file.companion_of.is_some();
                        self.report.failed.push(error);
                    }
                }
            }
            // An agent could take what is left of a session for the whole, so that stays archived.
            let becomes_live = batch.is_latest && is_whole && (wanted.is_named || !about.archived);
            if fetched.iter().any(|(file, _)| file.companion_of.is_none()) {
                match batch.is_latest {
                    true => self.report.archived += usize::from(!becomes_live),
                    false => self.report.other_versions.push(about.id.clone()),
                }
            }
            let live: HashSet<_> =
                fetched.iter().filter(|(file, _)| !file.archived).map(|(file, _)| file.lineage()).collect();
            incoming.extend(fetched.iter().map(|(file, span)| Incoming {
                label: file.label(),
                agent: about.agent(),
                modified: file.modified,
                becomes_live: becomes_live && !(file.archived && live.contains(&file.lineage())),
                span: *span,
            }));
            wanted.fetched.extend(fetched);
        }
        Ok(incoming)
    }

    /// Tells this machine's next backup which pieces the place has of the fetched files, so that it stores none again.
    fn remember_fetched(&self) -> Result<()> {
        if self.wanted.iter().all(|wanted| wanted.fetched.is_empty()) {
            return Ok(());
        }
        let folder = StateFolder::lock(self.vault.store.environment(), self.control)?;
        let mut state = folder.read(&self.vault.settings)?;
        for wanted in self.wanted.iter().filter(|wanted| !wanted.fetched.is_empty()) {
            let session = state.sessions.entry(wanted.about().key()).or_default();
            if session.files.is_empty() {
                session.about = wanted.about().clone();
            }
            session.fetched = wanted.fetched.iter().map(|(file, _)| (*file).clone()).collect();
        }
        folder.write(&state)
    }

    /// Hides the sessions that are new to this machine and were hidden where they came from.
    fn hide_new_sessions(&self) -> Result<()> {
        let is_new = |wanted: &&Wanted<'_>| {
            wanted.local.is_empty() && wanted.fetched.iter().any(|(file, _)| file.id == wanted.about().id)
        };
        let hidden = self.wanted.iter().filter(is_new).map(Wanted::about).filter(|about| about.hidden);
        let ids: Vec<_> = hidden.map(|about| &about.id).collect();
        if !ids.is_empty() {
            self.vault.store.set_hidden(&ids, true, self.control)?;
        }
        Ok(())
    }
}

/// The files of `copy` that a restore brings. An archived file is left out if it only repeats a live one.
fn current_files(copy: &Copy) -> Vec<&FileRecord> {
    let live: HashMap<_, _> =
        copy.current_files().filter(|file| !file.archived).map(|file| (file.lineage(), file)).collect();
    let is_repeated = |file: &FileRecord| {
        let repeats = |live: &&FileRecord| file.companion_of.is_some() || live.pieces.starts_with(&file.pieces);
        file.archived && live.get(&file.lineage()).is_some_and(repeats)
    };
    copy.current_files().filter(|file| !is_repeated(file)).collect()
}

/// The versions of a session's own files that others have taken the place of, each once.
fn older_files(copies: &[Copy]) -> Vec<&FileRecord> {
    let mut files: Vec<&FileRecord> = Vec::new();
    for file in
        copies.iter().flat_map(|copy| &copy.record.files).filter(|file| file.superseded && file.companion_of.is_none())
    {
        if files.iter().all(|other| other.pieces != file.pieces) {
            files.push(file);
        }
    }
    files
}
