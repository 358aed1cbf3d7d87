//! The folders in which an agent keeps notes on a project, such as Claude Code's `memory`.
//!
//! They belong to no session, so the store does not know them. In an index each folder has a record like a session's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use agent_session::Agent;
use pwarc_core::fs::{self, AtomicFile, Dir, Existing, File, Kind, Stamp, Stat, is_temporary, optional};
use pwarc_core::names::{check_relative, native_name};
use pwarc_core::time::to_millis;
use pwarc_core::{Control, Digest, Hasher, ReadAt, Span, SpanReader};
use pwarc_store::Filter;
use pwarc_store::transfer::{OpenedFile, Projects};

use crate::backup::{Item, ItemFile, Source};
use crate::contents::{Contents, Copy};
use crate::error::{Error, Result};
use crate::index::{About, FileRecord, SessionKey, matching_pieces};
use crate::keys::Key;
use crate::restore::RestoreReport;
use crate::restore::fetch::Staging;
use crate::state::State;
use crate::vault::Vault;

/// A memory folder's id is this, and then the name of its project's folder among the agent's sessions.
const ID_PREFIX: &str = "memory:";

/// A file of a memory folder that a restore has written.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryFile {
    /// Where it belongs.
    pub path: PathBuf,
    /// What was done.
    pub outcome: MemoryOutcome,
}

/// How a file of a memory folder came back.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryOutcome {
    /// There was none, or only an earlier version that the backup has too.
    Written,
    /// The file here has other changes and stays. The fetched one is at this path.
    Beside(PathBuf),
}

/// A file in a memory folder of this machine.
pub(crate) struct LocalNote(PathBuf);

impl LocalNote {
    pub fn open(&self, control: &Control) -> Result<OpenedFile<'static>> {
        Ok(OpenedFile::live(File::open(&self.0, control)?)?)
    }
}

/// The memory folders of this machine, without those of projects that are left out.
pub(crate) fn local_folders(
    vault: &Vault<'_>,
    sessions: &[Item],
    state: &State,
    problems: &mut Vec<Error>,
    control: &Control,
) -> Result<Vec<Item>> {
    let environment = vault.store.environment();
    let mut items = Vec::new();
    for &agent in Agent::ALL {
        let Some(memory_name) = agent.files().profile().memory_folder else { continue };
        let folder_of = |project: &str| agent.files().folder_for(Path::new(""), Some(project), environment, control);
        let mut projects = HashMap::new();
        let of_agent = sessions.iter().map(|item| &item.about).filter(|about| about.agent == agent.name());
        for project in of_agent.filter_map(|about| about.project.as_deref()).collect::<HashSet<_>>() {
            projects.extend(folder_of(project)?.map(|folder| (folder, project)));
        }
        let mut left_out = Vec::new();
        for folder in &vault.settings.excluded {
            left_out.extend(folder_of(folder)?);
        }
        for root in agent.files().session_folders(environment, control)? {
            // The store has reported a folder of sessions that cannot be listed.
            let Ok(entries) = Dir::open(&root.path, control).and_then(|dir| dir.entries()) else { continue };
            for (name, _) in entries.into_iter().filter(|(_, kind)| *kind == Kind::Dir) {
                let folder = root.path.join(&name);
                let project = projects.get(&folder).map(|project| (*project).to_owned());
                // A folder's name starts with that of the folder above its project. Where no session tells the project,
                // a name that may be that of one which is left out counts as such.
                let may_be_below = |other: &PathBuf| folder.to_string_lossy().starts_with(&*other.to_string_lossy());
                if project.is_none() && left_out.iter().any(may_be_below) {
                    continue;
                }
                let mut about = About {
                    id: format!("{ID_PREFIX}{}", name.to_string_lossy()),
                    agent: agent.name().to_owned(),
                    memory: true,
                    home: vault.store.home().to_str().map(str::to_owned),
                    ..About::default()
                };
                about.project = project.or_else(|| state.sessions.get(&about.key())?.about.project.clone());
                let mut files = Vec::new();
                if let Err(error) = list_notes(&folder.join(memory_name), &about.id, &mut files, control) {
                    problems.push(Error::from(error).unless_cancelled()?);
                }
                if let Some(latest) = files.iter().map(|file| file.record.modified).max() {
                    items.push(Item { about: About { activity: latest, ..about }, started: None, files });
                }
            }
        }
    }
    Ok(items)
}

/// Adds the regular files in and below `folder`, which has the id `id`. Links inside it are not followed.
fn list_notes(folder: &Path, id: &str, files: &mut Vec<ItemFile>, control: &Control) -> io::Result<()> {
    if fs::stat(folder, control)?.is_none_or(|stat| stat.kind != Kind::Dir) {
        return Ok(());
    }
    let dir = Dir::open(folder, control)?;
    for (name, kind) in dir.entries()?.into_iter().filter(|(name, _)| !is_temporary(name)) {
        let path = folder.join(&name);
        let id = format!("{id}/{}", name.to_string_lossy());
        if kind == Kind::Dir {
            list_notes(&path, &id, files, control)?;
        } else if let Some(stat) = dir.stat(&name)?.filter(|stat| stat.kind == Kind::File) {
            let text = path.to_string_lossy().into_owned();
            files.push(ItemFile {
                fingerprint: Digest::of(&[&Stamp::of(&stat).to_bytes(), text.as_bytes()].concat()),
                record: FileRecord { id, path: text, modified: to_millis(stat.modified), ..FileRecord::default() },
                size: stat.len,
                source: Source::Note(LocalNote(path)),
            });
        }
    }
    Ok(())
}

/// The memory folders to restore: those that were named, which are taken out of `chosen`, those of the projects of the
/// chosen sessions, and those that `filter` accepts.
pub(crate) fn choose<'a>(
    contents: &'a Contents,
    chosen: &mut BTreeMap<SessionKey, bool>,
    filter: Option<&Filter>,
    projects: &Projects<'_>,
) -> Vec<&'a Copy> {
    let copies = chosen.keys().flat_map(|key| &contents.sessions[key]);
    let distinct: HashMap<_, _> =
        copies.map(|copy| ((&copy.record.about.agent, &copy.record.about.project), copy)).collect();
    let project_here = |copy: &Copy| Some((copy.record.about.agent.clone(), projects.here(copy.remote())?));
    let wanted: HashSet<_> = distinct.into_values().filter_map(project_here).collect();
    let mut folders = Vec::new();
    for (key, copies) in contents.sessions.iter().filter(|(_, copies)| copies[0].record.about.memory) {
        let is_named = chosen.remove(key).is_some();
        let is_accepted = filter.is_some_and(|filter| projects.accepts(filter, copies[0].remote()));
        if is_named || is_accepted || project_here(&copies[0]).is_some_and(|project| wanted.contains(&project)) {
            folders.extend(copies);
        }
    }
    folders
}

/// A version of a note, and the copy of the folder that it is in.
type Version<'a> = (&'a Copy, &'a FileRecord);

/// Brings the latest version of each note in `folders` to this machine.
pub(crate) fn restore(
    vault: &Vault<'_>,
    folders: &[&Copy],
    projects: &Projects<'_>,
    staging: &mut Staging,
    key: &Key,
    report: &mut RestoreReport,
    control: &Control,
) -> Result<()> {
    let mut versions = BTreeMap::<PathBuf, Vec<Version<'_>>>::new();
    for &copy in folders {
        let Some(folder) = folder_here(vault, copy, projects, control)? else { continue };
        for file in &copy.record.files {
            match file.id.split_once('/').and_then(|(_, relative)| below(&folder, relative)) {
                Some(path) => versions.entry(path).or_default().push((copy, file)),
                None => report.failed.push(Error::damaged(&file.path, "its name cannot be used on this machine")),
            }
        }
    }
    let mut writes = Vec::new();
    for (path, versions) in &versions {
        match plan(path, versions, control) {
            Ok(planned) => writes.extend(planned),
            Err(error) => report.failed.push(error.unless_cancelled()?),
        }
    }
    let files: Vec<_> = writes.iter().map(|write| write.file).collect();
    for (write, fetched) in writes.iter().zip(staging.fetch(vault, &files, key, control)?) {
        match fetched.and_then(|span| write.carry_out(staging.source()?, span, control)) {
            Ok(()) => report.memory.push(write.result.clone()),
            Err(error) => report.failed.push(error.unless_cancelled()?),
        }
    }
    Ok(())
}

/// Where the memory folder `copy` belongs on this machine.
fn folder_here(vault: &Vault<'_>, copy: &Copy, projects: &Projects<'_>, control: &Control) -> Result<Option<PathBuf>> {
    let about = &copy.record.about;
    let Some(files) = about.agent().map(Agent::files) else { return Ok(None) };
    let environment = vault.store.environment();
    let by_project = files.folder_for(Path::new(""), projects.here(copy.remote()).as_deref(), environment, control)?;
    let roots = files.session_folders(environment, control)?;
    let by_name = || below(&roots.first()?.path, about.id.strip_prefix(ID_PREFIX)?);
    Ok(by_project.or_else(by_name).zip(files.profile().memory_folder).map(|(folder, name)| folder.join(name)))
}

/// `relative` below `folder`, unless it would lead out of it or cannot be a name on this system.
fn below(folder: &Path, relative: &str) -> Option<PathBuf> {
    check_relative(relative).ok()?;
    relative
        .split('/')
        .try_fold(folder.to_owned(), |path, name| (native_name(name.as_bytes()) == name).then(|| path.join(name)))
}

/// One note to write.
struct Write<'a> {
    file: &'a FileRecord,
    /// The earlier version that it replaces.
    replaces: Option<Stat>,
    result: MemoryFile,
}

/// What to do about the note at `path`. `None` if the file there is as new as any of `versions`.
fn plan<'a>(path: &Path, versions: &[Version<'a>], control: &Control) -> Result<Option<Write<'a>>> {
    let current = versions.iter().filter(|(_, file)| !file.superseded);
    let Some(&(copy, file)) = current.max_by_key(|(_, file)| file.modified) else { return Ok(None) };
    let write =
        |replaces, outcome| Ok(Some(Write { file, replaces, result: MemoryFile { path: path.to_owned(), outcome } }));
    let Some(local) = optional(File::open(path, control))? else { return write(None, MemoryOutcome::Written) };
    let stat = local.stat()?;
    let starts_with = |version: &FileRecord| {
        let bytes = SpanReader::new(&local, Span::first(stat.len));
        Ok::<_, Error>(matching_pieces(&version.pieces, bytes)? == version.pieces.len())
    };
    let mut is_earlier_version = false;
    for (_, version) in versions.iter().filter(|(other, _)| std::ptr::eq(*other, copy)) {
        // A note that grew was stored in pieces, so each run of its first pieces is an earlier version too.
        let matching = matching_pieces(&version.pieces, SpanReader::new(&local, Span::first(stat.len)))?;
        is_earlier_version |= crate::index::total_len(&version.pieces[..matching]) == stat.len;
    }
    // A longer file that is older than the stored one is a version from before the note was shortened.
    let has_gone_on_here = !is_earlier_version && to_millis(stat.modified) >= file.modified;
    if starts_with(file)? && (stat.len == file.size() || has_gone_on_here) {
        return Ok(None);
    }
    if is_earlier_version {
        return write(Some(stat), MemoryOutcome::Written);
    }
    let mut hasher = Hasher::new();
    file.pieces.iter().for_each(|piece| hasher.update(piece.sha256.as_bytes()));
    let mut beside = path.as_os_str().to_owned();
    beside.push(format!(".from-backup-{}", &hasher.finish().to_string()[..8]));
    if fs::exists(&beside, control)? { Ok(None) } else { write(None, MemoryOutcome::Beside(beside.into())) }
}

impl Write<'_> {
    fn carry_out(&self, source: &dyn ReadAt, span: Span, control: &Control) -> Result<()> {
        let path = match &self.result.outcome {
            MemoryOutcome::Written => &self.result.path,
            MemoryOutcome::Beside(beside) => beside,
        };
        Dir::create(path.parent().unwrap_or(path), control)?;
        let existing = if self.replaces.is_some() { Existing::Replace } else { Existing::Refuse };
        let mut out = AtomicFile::create(path, existing, control)?;
        io::copy(&mut SpanReader::new(source, span), &mut out)?;
        let (digest, _) = Digest::of_reader(SpanReader::new(source, span))?;
        Ok(out.commit_if(|written| {
            // With its old time, this copy does not outrank a later edit on another machine.
            pwarc_core::time::from_millis(self.file.modified as f64)
                .map(|time| written.set_modified(time))
                .transpose()?;
            written.verify(digest)?;
            if self.replaces.is_some() && fs::stat(path, control)? != self.replaces {
                return Err(io::Error::other(format!("{} changed meanwhile; try again", path.display())));
            }
            Ok(())
        })?)
    }
}
