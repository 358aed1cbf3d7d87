//! Carrying sessions to another machine: all their files on the way out, and the way back in.
//!
//! Files come in as archived copies, so that the store's own restore decides where they go and what they may replace.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::places::Environment;
use agent_session::{Agent, is_credential_file};
use pwarc_core::fs::{self, Dir, Existing, File, random_hex};
use pwarc_core::time::from_millis;
use pwarc_core::{Control, Digest, ReadAt, Span, SpanReader};
use pwarc_format::{Compression, Content as EntryContent, NewEntry, Opened};

use crate::catalog::Catalog;
use crate::companions::LiveCompanions;
use crate::entry_fields::{with_companion, with_origin};
use crate::error::{Error, Problem, Result};
use crate::file_row::{Check, Companion, Content, Extent, FileRow, Origin, Place, Stored};
use crate::filter::Filter;
use crate::layout::{PackageContents, package_name};
use crate::package::Package;
use crate::restore::{Kept, Placer, RestoreOptions, RestoreReport};
use crate::session::{Archived, Files, Session, Standing};
use crate::store::Store;

/// Ends the name of a package whose files are on their way to being live.
const IN_TRANSIT: &str = ".fetched.pwarc";
/// pi-web's limits for one package.
const MAX_FILES: usize = 200;
const MAX_BYTES: u64 = 50 << 20;

/// What another machine has to know about a file to take it in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Label {
    /// The id of the session or subagent in it. A companion file has its session's id, a slash and its path in the folder.
    pub id: String,
    /// Its path on the machine that it comes from.
    pub path: String,
    /// For a companion file, the path of its session's file there.
    pub companion_of: Option<String>,
    /// The home folder of that machine.
    pub home: Option<String>,
    /// Its project there.
    pub project: Option<String>,
    /// The name that the agent keeps for its session outside the file.
    pub name: Option<String>,
}

/// A live or archived file of this machine. Read it with a [`FileReader`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LocalFile {
    /// What it is.
    pub label: Label,
    row: Arc<FileRow>,
}

impl LocalFile {
    /// Its length when it was listed.
    pub fn size(&self) -> u64 {
        self.row.size
    }

    /// Its modification time in milliseconds since 1970.
    pub fn modified(&self) -> i64 {
        self.row.mtime_ms as i64
    }

    /// The digest of its bytes if it is archived, and `None` if it is live.
    pub fn archived_digest(&self) -> Option<Digest> {
        self.row.sha256()
    }

    /// A value that changes whenever the file does, known without reading it.
    pub fn fingerprint(&self) -> Digest {
        let content = match &self.row.place {
            Place::Live { stamp, .. } => stamp.to_bytes(),
            Place::Archived(stored) => *stored.sha256.as_bytes(),
        };
        Digest::of(&[&content, self.row.path_bytes()].concat())
    }
}

/// Everything that this machine has under one session id.
#[derive(Debug)]
#[non_exhaustive]
pub struct LocalSession {
    /// Its preferred copy.
    pub session: Session,
    /// When it began, in milliseconds since 1970, if that is known.
    pub started: Option<i64>,
    /// The files of all its copies, with those of subagents and the companion files.
    pub files: Vec<LocalFile>,
}

/// The answer to [`Store::inventory`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Inventory {
    /// The sessions, sorted by id.
    pub sessions: Vec<LocalSession>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

/// Opens one [`LocalFile`] after another. Neighbours in a package share the work of opening and decoding it.
pub struct FileReader<'a> {
    store: &'a Store,
    control: Control,
    package: Option<Package>,
}

/// An open file. Every read is of this one file, even if another takes its name.
pub struct OpenedFile<'a> {
    size: u64,
    source: Source<'a>,
}

enum Source<'a> {
    Live(File),
    Archived(&'a Package, usize),
}

impl FileReader<'_> {
    /// Opens `file`.
    ///
    /// # Errors
    /// If it is gone or cannot be read.
    pub fn open(&mut self, file: &LocalFile) -> Result<OpenedFile<'_>> {
        let Some(stored) = file.row.stored() else {
            return Ok(OpenedFile::live(File::open(&file.row.path, &self.control)?)?);
        };
        let package = match self.package.take().filter(|package| *package.name() == *stored.package) {
            Some(package) => package,
            None => self.store.open_package(&stored.package, &self.control)?,
        };
        let package = self.package.insert(package);
        Ok(OpenedFile { size: file.row.size, source: Source::Archived(package, package.index_of(&file.row)?) })
    }
}

impl OpenedFile<'_> {
    /// A file that the store does not know, as far as it has got now.
    ///
    /// # Errors
    /// If its size cannot be read.
    pub fn live(file: File) -> io::Result<Self> {
        Ok(Self { size: file.size()?, source: Source::Live(file) })
    }

    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its bytes from `offset` up to its [size](Self::size).
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn bytes_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        match &self.source {
            Source::Live(file) => {
                Ok(Box::new(SpanReader::new(file, Span::new(offset, self.size.saturating_sub(offset))?)))
            }
            Source::Archived(package, index) => {
                let mut bytes = package.read(*index);
                io::copy(&mut bytes.by_ref().take(offset), &mut io::sink())?;
                Ok(Box::new(bytes))
            }
        }
    }
}

/// A file from another machine, for [`Store::import`].
#[derive(Debug, Clone)]
pub struct Incoming {
    /// What it is.
    pub label: Label,
    /// Its session's agent.
    pub agent: Option<Agent>,
    /// Its modification time in milliseconds since 1970.
    pub modified: i64,
    /// Whether [`Store::restore_imported`] is to make it live. Otherwise it stays archived.
    pub becomes_live: bool,
    /// Where its bytes are in the source.
    pub span: Span,
}

/// What a filter or a restore needs to know of a session that is on another machine.
#[derive(Debug, Clone, Copy)]
pub struct Remote<'a> {
    /// Its agent.
    pub agent: Option<Agent>,
    /// Its project there.
    pub project: Option<&'a str>,
    /// The home folder there.
    pub home: Option<&'a str>,
    /// The time of its latest message.
    pub last_activity: i64,
    /// Whether it is archived there.
    pub archived: bool,
    /// Whether it is hidden there.
    pub hidden: bool,
}

/// Tells where the projects of other machines are on this one, as a restore would.
pub struct Projects<'a> {
    store: &'a Store,
    placer: Placer<'a>,
}

impl Projects<'_> {
    /// The project of `remote` on this machine.
    pub fn here(&self, remote: Remote<'_>) -> Option<String> {
        self.placer.project(&stand_in(remote)).path
    }

    /// Whether `filter` accepts `remote`, with its project there or here.
    pub fn accepts(&self, filter: &Filter, remote: Remote<'_>) -> bool {
        let mut session = stand_in(remote);
        if filter.accepts(&session, &self.store.home) {
            return true;
        }
        session.cwd = self.placer.project(&session).path;
        filter.accepts(&session, &self.store.home)
    }
}

/// A session without content that a filter and a restore take for `remote`.
fn stand_in(remote: Remote<'_>) -> Session {
    let archived = Archived { package: "".into(), sha256: Digest::from([0; 32]), damage: None };
    let stored = Stored {
        package: archived.package.clone(),
        entry_id: String::new(),
        sha256: archived.sha256,
        damage: None,
        origin: Origin { home: remote.home.map(str::to_owned), ..Origin::default() },
        check: Check::Passed,
    };
    let latest = Arc::new(FileRow {
        id: String::new(),
        agent: remote.agent,
        path: PathBuf::new(),
        size: 0,
        mtime_ms: 0.0,
        place: Place::Archived(Box::new(stored)),
        companion: None,
        content: Content::default(),
        extent: Extent::Whole,
        text: None,
    });
    Session {
        id: String::new(),
        agent: remote.agent,
        cwd: remote.project.map(str::to_owned),
        title: None,
        messages: 0,
        last_activity: remote.last_activity,
        path: PathBuf::new(),
        size: 0,
        archived: remote.archived.then_some(archived),
        has_archived_copy: false,
        is_fragment: false,
        hidden: remote.hidden,
        files: Files {
            latest,
            earlier: Vec::new(),
            subagents: Vec::new(),
            other_versions: Vec::new(),
            ancestors: Vec::new(),
            missing: None,
        },
        standing: Standing::Alone,
    }
}

impl Store {
    /// The folders and variables that the store was opened with.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The home folder, as agents write it in the paths of projects.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Every file of the sessions whose id `wanted` accepts, without those in or below the folders `left_out`. Only what
    /// the catalog does not know yet is read.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn inventory(
        &self,
        wanted: impl Fn(&str) -> bool,
        left_out: &[String],
        control: &Control,
    ) -> Result<Inventory> {
        let catalog = self.catalog(control)?;
        let in_folder = |folder: &String| Filter::new().project(folder.clone()).with_hidden(true);
        let left_out: Vec<_> = left_out.iter().map(in_folder).collect();
        let is_left_out = |session: &Session| {
            left_out
                .iter()
                .any(|filter| filter.clone().archived(session.archived.is_some()).accepts(session, &self.home))
        };
        let mut copies_by_id = BTreeMap::<_, Vec<_>>::new();
        for session in catalog.sessions.iter().filter(|session| !is_left_out(session)) {
            // A subagent that is listed by itself still belongs to its parent.
            let parent = session.files.latest.content.subagent_of.as_deref();
            let id = parent.filter(|parent| !catalog.copies(parent).is_empty()).unwrap_or(&session.id);
            if wanted(id) {
                copies_by_id.entry((id, session.agent)).or_default().push(session);
            }
        }
        let mut inventory = Inventory::default();
        for ((id, _), copies) in copies_by_id {
            let Some(&preferred) = copies.iter().find(|copy| copy.id == id) else { continue };
            let mut files = Vec::new();
            for copy in copies {
                files.extend(self.files_of(copy, &catalog, &mut inventory.problems, control)?);
            }
            let mut seen = HashSet::new();
            files.retain(|file| seen.insert(file.fingerprint()));
            let started = preferred.files.pages().find_map(|file| file.content.created);
            inventory.sessions.push(LocalSession { session: preferred.clone(), started, files });
        }
        inventory.problems.extend(catalog.into_problems());
        Ok(inventory)
    }

    fn files_of(
        &self,
        session: &Session,
        catalog: &Catalog,
        problems: &mut Vec<Problem>,
        control: &Control,
    ) -> Result<Vec<LocalFile>> {
        let latest = &session.files.latest;
        let mut rows: Vec<_> = session.files.own().chain(&session.files.other_versions).cloned().collect();
        if latest.is_archived() {
            rows.extend(catalog.companions.latest_of(latest).cloned());
        } else {
            match LiveCompanions::read(latest, &catalog.companions, control) {
                Ok(companions) => rows.extend(companions.files),
                Err(error) => {
                    problems.push(Problem { path: latest.path.clone(), error: Error::from(error).unless_cancelled()? })
                }
            }
        }
        let leads_to_credentials = |row: &FileRow| {
            row.is_link() && matches!(fs::canonical(&row.path, control), Ok(Some(real)) if is_credential_file(&real))
        };
        // The catalog has reported each damaged file.
        rows.retain(|row| row.damage().is_none() && !leads_to_credentials(row));
        Ok(rows.into_iter().map(|row| LocalFile { label: self.label_of(&row, session, catalog), row }).collect())
    }

    fn label_of(&self, row: &FileRow, session: &Session, catalog: &Catalog) -> Label {
        let mut label = Label { id: row.id.clone(), path: row.path.to_string_lossy().into_owned(), ..Label::default() };
        if let Some(companion) = &row.companion {
            label.companion_of = Some(companion.owner.clone());
            return label;
        }
        let home = if row.is_archived() { crate::projects::home_of(row) } else { self.home.to_str() };
        let name = catalog.name_of(row).or_else(|| row.stored()?.origin.name.as_deref());
        label.home = home.map(str::to_owned);
        label.project = session.cwd.clone();
        label.name = name.map(str::to_owned);
        label
    }

    /// A reader for the files of an [`inventory`](Self::inventory).
    pub fn file_reader(&self, control: &Control) -> FileReader<'_> {
        FileReader { store: self, control: control.without_progress(), package: None }
    }

    /// The projects of this machine, with the maps of `options`.
    ///
    /// # Errors
    /// If an agent's settings cannot be read.
    pub fn projects<'a>(&'a self, options: &'a RestoreOptions, control: &'a Control) -> Result<Projects<'a>> {
        Ok(Projects { store: self, placer: Placer::new(self, options, control)? })
    }

    /// Adds `files`, whose bytes are in `source`, to the store as archived copies. The files of one session should be
    /// neighbours. No live file is touched.
    ///
    /// # Errors
    /// If the store cannot be locked, or a package cannot be written.
    pub fn import(&self, files: &[Incoming], source: &dyn ReadAt, control: &Control) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let _lock = self.lock(control)?;
        Dir::create(self.layout.packages(), control)?;
        let catalog = self.catalog_for_writing(&self.agents, control)?;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let are_companions = file.label.companion_of.is_some();
            let project = file.label.project.as_deref().filter(|_| !file.becomes_live);
            let contents = PackageContents { are_companions, agent: file.agent, project };
            groups.entry((!are_companions, contents, file.becomes_live)).or_default().push(file);
        }
        control.begin("storing", files.iter().map(|file| file.span.len()).sum());
        // Companion files come first, so that a kill never leaves a session without them.
        for ((_, contents, becomes_live), files) in groups {
            let mut rest = &files[..];
            while !rest.is_empty() {
                let (package, later) = rest.split_at(files_in_package(rest));
                self.write_incoming(package, contents, becomes_live, &catalog, source, control)?;
                rest = later;
            }
        }
        Ok(())
    }

    fn write_incoming(
        &self,
        files: &[&Incoming],
        contents: PackageContents<'_>,
        becomes_live: bool,
        catalog: &Catalog,
        source: &dyn ReadAt,
        control: &Control,
    ) -> Result<()> {
        let mut name = package_name(contents, files[0].modified)?;
        let mut compression = Compression::default();
        if becomes_live {
            // These files leave the store again at once, so they get the quickest codec, and a name that pi-web passes over.
            let kind =
                if contents.are_companions { "companions" } else { contents.agent.map_or("unknown", Agent::name) };
            name = format!("ext-{kind}-{}{IN_TRANSIT}", random_hex(16)?);
            compression = compression.codec("zstd").level(1);
        }
        let described: Vec<_> = files.iter().map(|file| describe(file, catalog)).collect();
        let entries = files.iter().zip(&described).map(|(file, (companion, origin))| {
            let Label { id, path, .. } = &file.label;
            let entry = NewEntry::new(id, path, Excerpt { source, span: file.span });
            let entry = entry.modified(from_millis(file.modified as f64).unwrap_or(std::time::UNIX_EPOCH));
            with_origin(with_companion(entry, companion.as_ref(), file.agent), id, path, origin)
        });
        let path = self.layout.packages().join(&name);
        let options = self.package_options(&control.without_progress());
        pwarc_format::create(path, Existing::Refuse, &compression, &options, |writer| writer.add(entries))?;
        Ok(control.advance(files.iter().map(|file| file.span.len()).sum())?)
    }

    /// Restores what was imported to become live under the whole `ids`, now or by a run that was killed. An id in
    /// `named` is made live even if nothing was imported for it. A copy that cannot be restored stays archived, and its
    /// failure has its key.
    ///
    /// # Errors
    /// As for [`restore`](Self::restore).
    pub fn restore_imported(
        &self,
        ids: &[&str],
        named: &[&str],
        options: &RestoreOptions,
        control: &Control,
    ) -> Result<RestoreReport> {
        let catalog = self.catalog(control)?;
        let mut keys = Vec::new();
        for id in ids {
            let mut places = HashSet::new();
            let imported = catalog.copies(id).iter().filter(|copy| is_in_transit(&copy.files.latest));
            keys.extend(imported.filter(|copy| places.insert(copy.distinguishing_path())).map(Session::exact_key));
            if places.is_empty() && named.contains(id) {
                keys.push((*id).to_owned());
            }
        }
        drop(catalog);
        if keys.is_empty() {
            return Ok(RestoreReport::default());
        }
        let mut report = self.restore(&keys, options.clone().prefer_live(true), control)?;
        self.drop_kept_imports(&mut report, control)?;
        Ok(report)
    }

    /// A restore keeps the archived copy if the agent deletes old sessions. An imported copy need not stay, because the
    /// place that it came from still has it.
    fn drop_kept_imports(&self, report: &mut RestoreReport, control: &Control) -> Result<()> {
        let _lock = self.lock(control)?;
        let catalog = self.catalog(control)?;
        let mut leaving = Vec::new();
        for restored in report.restored.iter_mut().filter(|restored| restored.kept == Some(Kept::AgentCleansUp)) {
            let session = &restored.session;
            let has_failed_companion = report.failed.iter().any(|failure| failure.id.starts_with(&session.id));
            if is_in_transit(&session.files.latest) && !has_failed_companion {
                let files = session.files.own().chain(catalog.companions.of(&session.files.latest));
                leaving.extend(files.filter(|file| is_in_transit(file)).cloned());
                restored.kept = None;
                restored.still_archived = false;
            }
        }
        report.problems.extend(self.drop_entries(leaving.iter().map(|file| &**file), control)?);
        Ok(())
    }
}

fn is_in_transit(file: &FileRow) -> bool {
    file.stored().is_some_and(|stored| stored.package.ends_with(IN_TRANSIT))
}

/// How many of `files` go into the next package: at least one.
fn files_in_package(files: &[&Incoming]) -> usize {
    let mut bytes = 0;
    let fits = |file: &&&Incoming| {
        bytes += file.span.len();
        bytes <= MAX_BYTES
    };
    files.iter().take(MAX_FILES).take_while(fits).count().max(1)
}

/// What the entry of `file` says besides its id and path.
fn describe(file: &Incoming, catalog: &Catalog) -> (Option<Companion>, Origin) {
    let label = file.label.clone();
    let version = |owner: &str| catalog.companions.next_version(owner, label.path.as_ref());
    let companion = label.companion_of.map(|owner| Companion { version: version(&owner), owner });
    (companion, Origin { kept: false, home: label.home, project: label.project, name: label.name })
}

/// A stretch of a source, as the content of an entry.
struct Excerpt<'a> {
    source: &'a dyn ReadAt,
    span: Span,
}

impl EntryContent for Excerpt<'_> {
    fn expected_size(&self) -> u64 {
        self.span.len()
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened::new(SpanReader::new(self.source, self.span), self.span.len()))
    }
}
