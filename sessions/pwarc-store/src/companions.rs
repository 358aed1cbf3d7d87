//! The files in a session's companion folder, such as Claude Code's transcripts of subagents and long tool results.
//!
//! Live ones are not in the catalog, and are listed when their session is archived or exported. An archived one is an
//! entry that names its session's path.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::files::CompanionFolder;
use pwarc_core::Control;
use pwarc_core::fs::{self, Dir, Kind, Stamp, is_temporary};
use pwarc_core::names::{native_name, separators};
use pwarc_core::time::to_millis_f64;

use crate::catalog::equal_range;
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::{Companion, Content, Extent, FileRow, Place};

/// What the companion folder of one live session holds.
#[derive(Debug, Default, PartialEq)]
pub struct LiveCompanions {
    pub files: Vec<Arc<FileRow>>,
    /// The folder and those below it, each after the one that holds it.
    pub folders: Vec<PathBuf>,
    /// What is not archived.
    pub staying: Vec<PathBuf>,
}

impl LiveCompanions {
    /// Lists the companion folder of the session file `owner`, if it has one.
    pub fn read(owner: &FileRow, archived: &ArchivedCompanions, control: &Control) -> io::Result<Self> {
        let mut found = Self::default();
        let Some((agent, folder)) = owner.agent.zip(folder_of(owner, &owner.path)) else { return Ok(found) };
        let root = match (fs::link_stat(folder.path(), control)?.map(|stat| stat.kind), folder) {
            (None | Some(Kind::File), _) => return Ok(found),
            (Some(Kind::Dir), CompanionFolder::Own(root)) => root,
            (_, folder) => return Ok(Self { staying: vec![folder.path().to_owned()], ..found }),
        };
        let mut waiting = vec![(root, owner.id.clone())];
        while let Some((folder, folder_id)) = waiting.pop() {
            let dir = Dir::open(&folder, control)?;
            for (name, kind) in dir.entries()? {
                let path = folder.join(&name);
                if is_temporary(&name) || !agent.files().is_companion_name(&name) || path == owner.path {
                    continue;
                }
                match (kind, name.to_str().map(|name| format!("{folder_id}/{name}"))) {
                    (Kind::Dir, Some(id)) => waiting.push((path, id)),
                    (Kind::File, Some(id)) => {
                        // Opening it shows now whether it can be read.
                        let stat = dir.open_file(&name)?.stat()?;
                        let owner_path = owner.path.to_string_lossy().into_owned();
                        let version = archived.next_version(&owner_path, &path);
                        found.files.push(Arc::new(FileRow {
                            id,
                            agent: owner.agent,
                            path,
                            size: stat.len,
                            mtime_ms: to_millis_f64(stat.modified),
                            place: Place::Live { stamp: Stamp::of(&stat), is_link: false },
                            companion: Some(Companion { owner: owner_path, version }),
                            content: Content::default(),
                            extent: Extent::Whole,
                            text: None,
                        }));
                    }
                    _ => found.staying.push(path),
                }
            }
            found.folders.push(folder);
        }
        Ok(found)
    }
}

/// The companion folder that the session of `file` has if its file is at `path`.
pub fn folder_of(file: &FileRow, path: &Path) -> Option<CompanionFolder> {
    file.agent?.files().companion_folder(path)
}

/// Where `companion` goes when the file of its session goes to `session_path`. A manifest may name any path, so this
/// is always inside that session's own companion folder.
pub fn target(companion: &FileRow, session_path: &Path) -> Result<PathBuf> {
    let inside = || {
        let CompanionFolder::Own(folder) = folder_of(companion, session_path)? else { return None };
        let (_, relative) = companion.id.split_once('/')?;
        // The entry has this path twice, in its id and in its own path. If they disagree, one of them is damaged.
        let old_path = companion.path.to_str()?;
        old_path.replace(separators(old_path), "/").strip_suffix(relative)?.strip_suffix('/')?;
        let below = |folder: PathBuf, name: &str| (native_name(name.as_bytes()) == name).then(|| folder.join(name));
        relative.split('/').try_fold(folder, below)
    };
    inside().ok_or_else(|| {
        let message = format!("{} cannot be put in the folder of {}", companion.path.display(), session_path.display());
        Error::new(ErrorKind::Invalid, message)
    })
}

/// The archived companion files, sorted by their session's path, then by their own, then from the one archived last.
#[derive(Default)]
pub struct ArchivedCompanions(Vec<Arc<FileRow>>);

impl ArchivedCompanions {
    /// Takes them out of `rows`. One whose session another program has removed stays in `rows`, so that it is listed
    /// and can still be restored or deleted.
    pub fn take_from(rows: &mut Vec<FileRow>) -> Self {
        let mut companions: Vec<_> = rows.extract_if(.., |row| row.companion.is_some()).collect();
        if !companions.is_empty() {
            let owners: HashSet<_> = rows.iter().map(FileRow::path_bytes).collect();
            let orphans: Vec<_> = companions.extract_if(.., |file| !owners.contains(paths_of(file).0)).collect();
            rows.extend(orphans);
        }
        companions.sort_unstable_by(|a, b| {
            (paths_of(a).cmp(&paths_of(b))).then(version_of(b).cmp(&version_of(a))).then_with(|| a.preference(b))
        });
        Self(companions.into_iter().map(Arc::new).collect())
    }

    pub fn all(&self) -> &[Arc<FileRow>] {
        &self.0
    }

    /// Every version of every companion of the session file `owner`.
    pub fn of(&self, owner: &FileRow) -> &[Arc<FileRow>] {
        equal_range(&self.0, |file| paths_of(file).0.cmp(owner.path_bytes()))
    }

    /// The version of each companion of `owner` that was archived last. A file of lines only grows, so of such a file it
    /// is the longest version: a shorter one has been emptied or cut short.
    pub fn latest_of(&self, owner: &FileRow) -> impl Iterator<Item = &Arc<FileRow>> + use<'_> {
        self.of(owner).chunk_by(|a, b| a.path == b.path).map(|versions| {
            let longest = versions.iter().min_by_key(|file| std::cmp::Reverse(file.size));
            longest.filter(|file| file.holds_plain_lines()).unwrap_or(&versions[0])
        })
    }

    /// Every version of the companion file `file`.
    pub fn versions_of(&self, file: &FileRow) -> &[Arc<FileRow>] {
        equal_range(&self.0, |other| paths_of(other).cmp(&paths_of(file)))
    }

    /// The number for a new version of the companion file `path` of the session file `owner`.
    pub fn next_version(&self, owner: &str, path: &Path) -> u32 {
        let paths = (owner.as_bytes(), path.as_os_str().as_encoded_bytes());
        let versions = equal_range(&self.0, |other| paths_of(other).cmp(&paths));
        versions.first().map_or(0, |latest| version_of(latest).saturating_add(1))
    }
}

/// The path of a companion's session, and its own.
fn paths_of(file: &FileRow) -> (&[u8], &[u8]) {
    (file.companion.as_ref().map_or(&[], |companion| companion.owner.as_bytes()), file.path_bytes())
}

fn version_of(file: &FileRow) -> u32 {
    file.companion.as_ref().map_or(0, |companion| companion.version)
}
