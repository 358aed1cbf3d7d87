//! One conversation, and the files that it is made of.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::Digest;

use crate::file_row::{FileRow, short_hash};

/// One conversation, live or archived. A conversation that is in both places, or was archived in several versions, is
/// one `Session` for each copy.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// Its id. It is untrusted, like all its text, and not always unique: name a session by its [`key`](Self::key).
    pub id: String,
    /// The agent that it belongs to, if that is known.
    pub agent: Option<Agent>,
    /// Its project.
    pub cwd: Option<String>,
    /// Its name, else the start of its first prompt.
    pub title: Option<String>,
    /// The number of its messages, as its agent counts them.
    pub messages: u64,
    /// The time of its latest message, else of its file, in milliseconds since 1970.
    pub last_activity: i64,
    /// Where its latest file is, or was.
    pub path: PathBuf,
    /// The length of its own files together, without those in its companion folder.
    pub size: u64,
    /// Where its latest file is archived; `None` if it is live.
    pub archived: Option<Archived>,
    /// Whether it is live, and the archive has an equal copy.
    pub has_archived_copy: bool,
    /// Whether it is only what the agent wrote after the session had been archived. Restoring joins the two.
    pub is_fragment: bool,
    /// Whether it is hidden.
    pub hidden: bool,

    pub(crate) files: Files,
    pub(crate) standing: Standing,
}

/// A session's place in the archive.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Archived {
    /// The file name of the package.
    pub package: Arc<str>,
    /// The digest of the file.
    pub sha256: Digest,
    /// Why one of the session's files could not be decoded when it was catalogued.
    pub damage: Option<String>,
}

/// How a session stands among the copies that have its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Lists show no other copy, so its id is enough to name it.
    Alone,
    /// Lists show several copies.
    OneOfSeveral,
    /// It is archived, and lists show an equal live copy in its place.
    BehindLiveCopy,
}

/// The files of a session. All of its own files are live, or all are archived.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Files {
    /// The file to which the agent would append.
    pub latest: Arc<FileRow>,
    /// The earlier files of the conversation, oldest first.
    pub earlier: Vec<Arc<FileRow>>,
    /// The files of its subagents, and of theirs.
    pub subagents: Vec<Arc<FileRow>>,
    /// Less preferred copies of the earlier files and of the subagents' files.
    pub other_versions: Vec<Arc<FileRow>>,
    /// The files of other sessions that its own continue, oldest first.
    pub ancestors: Vec<Ancestor>,
    /// The id of a page that it needs, and that is neither live nor archived.
    pub missing: Option<String>,
}

/// A file that a session needs and does not own.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ancestor {
    pub file: Arc<FileRow>,
    /// How many bytes of its lines are part of the session's conversation.
    pub len: u64,
}

/// A stretch of a conversation that comes from the start of one file.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub file: &'a Arc<FileRow>,
    pub is_inherited: bool,
    /// Where it starts in the whole conversation.
    pub offset: u64,
    /// How many bytes of the file's lines it takes. The last piece takes all that the file has when it is read.
    pub len: Option<u64>,
    /// Whether a line feed has to follow, so that the next piece starts on a line of its own.
    pub needs_line_feed: bool,
}

impl Files {
    /// The files of the conversation itself, oldest first.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = &Arc<FileRow>> + Clone {
        self.earlier.iter().chain([&self.latest])
    }

    /// Its own files. The latest comes last.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = &Arc<FileRow>> + Clone {
        self.subagents.iter().chain(self.pages())
    }

    /// The whole conversation as one run of lines: what it inherits, and then each of its pages.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let inherited = self.ancestors.iter().filter(|ancestor| ancestor.len > 0);
        let inherited = inherited.map(|ancestor| (&ancestor.file, ancestor.len, true));
        let earlier = self.earlier.iter().map(|file| (file, file.content.len, false));
        let mut pieces = Vec::new();
        let mut offset = 0u64;
        for (file, len, is_inherited) in inherited.chain(earlier) {
            let needs_line_feed = len == file.content.len && file.content.is_unfinished;
            pieces.push(Piece { file, is_inherited, offset, len: Some(len), needs_line_feed });
            offset = offset.saturating_add(len).saturating_add(needs_line_feed.into());
        }
        pieces.push(Piece { file: &self.latest, is_inherited: false, offset, len: None, needs_line_feed: false });
        pieces
    }
}

impl Session {
    /// What names this copy: its id, or `id@tag` where the id alone may mean another copy.
    pub fn key(&self) -> String {
        if self.standing == Standing::Alone && !self.id.is_empty() { self.id.clone() } else { self.exact_key() }
    }

    /// `id@tag`, which names no other copy even if one appears later.
    pub fn exact_key(&self) -> String {
        format!("{}@{}", self.id, self.tag())
    }

    /// Where its own files are, or were: those of its subagents, and those of the conversation from the oldest.
    /// The files in its companion folder are not among them.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.own().map(|file| &*file.path)
    }

    /// The ids of the other sessions without which its agent cannot resume it, oldest first.
    pub fn needs(&self) -> Vec<&str> {
        let ids = self.files.ancestors.iter().map(|ancestor| &*ancestor.file.id);
        let mut ids: Vec<_> = ids.filter(|id| *id != self.id).collect();
        ids.dedup();
        ids
    }

    /// The id of an earlier file that it continues, if that is neither live nor archived. Its conversation then lacks its
    /// beginning, and its agent cannot resume it.
    pub fn missing(&self) -> Option<&str> {
        self.files.missing.as_deref()
    }

    pub(crate) fn tag(&self) -> String {
        let place = self.archived.as_ref().map(|place| format!("{}\0{}", place.package, place.sha256));
        format!("{:08x}", short_hash(&[place.unwrap_or_default().as_bytes(), self.files.latest.path_bytes()]) as u32)
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.archived.as_ref().is_some_and(|place| place.damage.is_some())
    }
}

/// Sorts the latest activity first, and the same way every time.
pub(crate) fn newest_first(a: &Session, b: &Session) -> Ordering {
    (b.last_activity.cmp(&a.last_activity))
        .then_with(|| a.id.cmp(&b.id))
        .then_with(|| a.files.latest.preference(&b.files.latest))
}
