//! Listing every file that belongs to each session of this machine.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use agent_session::is_credential_file;
use pwarc_core::{Control, Digest, fs};

use super::Label;
use crate::catalog::Catalog;
use crate::companions::LiveCompanions;
use crate::error::{Error, Problem, Result};
use crate::file_row::{FileRow, Place};
use crate::filter::Filter;
use crate::session::Session;
use crate::store::Store;

/// A live or archived file of this machine. Read it with a [`FileReader`](super::FileReader).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LocalFile {
    /// What it is.
    pub label: Label,
    pub(super) row: Arc<FileRow>,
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

impl Store {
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
        let mut inventory = Inventory { sessions: Vec::with_capacity(copies_by_id.len()), problems: Vec::new() };
        for ((id, _), copies) in copies_by_id {
            let Some(&preferred) = copies.iter().find(|copy| copy.id == id) else { continue };
            let mut files = Vec::new();
            for copy in copies {
                files.extend(self.files_of(copy, &catalog, &mut inventory.problems, control)?);
            }
            let mut seen = HashSet::new();
            files.retain(|file| seen.insert(file.fingerprint()));
            files.shrink_to_fit();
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
}
