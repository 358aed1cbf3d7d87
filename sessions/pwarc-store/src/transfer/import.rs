//! Taking in the files of another machine as archived copies, and making them live from there.

use std::collections::{BTreeMap, HashSet};
use std::io;

use agent_session::Agent;
use pwarc_core::fs::{Dir, Existing, random_hex};
use pwarc_core::time::from_millis;
use pwarc_core::{Control, ReadAt, Span, SpanReader};
use pwarc_format::{Compression, Content as EntryContent, NewEntry, Opened};

use super::Label;
use crate::catalog::Catalog;
use crate::entry_fields::{with_companion, with_origin};
use crate::error::Result;
use crate::file_row::{Companion, FileRow, Origin};
use crate::layout::{PackageContents, package_name};
use crate::restore::{Kept, RestoreOptions, RestoreReport};
use crate::session::Session;
use crate::store::Store;

/// Ends the name of a package whose files are on their way to being live.
const IN_TRANSIT: &str = ".fetched.pwarc";
/// pi-web's limits for one package.
const MAX_FILES: usize = 200;
const MAX_BYTES: u64 = 50 << 20;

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

impl Store {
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
