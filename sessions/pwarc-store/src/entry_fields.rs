//! The fields that the store adds to the entries of its packages. Every rewrite keeps them, pi-web's too.

use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::json::Json;
use pwarc_format::{Entry, NewEntry};

use crate::file_row::{Check, Companion, Content, Extent, FileRow, Origin, Place, Stored, short_hash};

const COMPANION_OF: &str = "companionOf";
const COMPANION_VERSION: &str = "companionVersion";
/// The agent of a companion file, whose content does not tell. Entries without it are Claude Code's.
const COMPANION_AGENT: &str = "companionAgent";
const KEPT: &str = "kept";
const HOME: &str = "home";
const PROJECT: &str = "project";
const NAME: &str = "sessionName";
const CHECK: &str = "placeCheck";

/// The entry that stores the live `file`.
pub fn new_entry<'a>(file: &'a FileRow, origin: &'a Origin) -> NewEntry<'a> {
    let entry = NewEntry::sized_file(&file.id, file.path.clone(), file.size);
    let entry = with_companion(entry, file.companion.as_ref(), file.agent);
    with_origin(entry, &file.id, &file.path.to_string_lossy(), origin)
}

/// Marks `entry` as a companion file of one of `agent`'s sessions, if it is one.
pub fn with_companion<'a>(
    mut entry: NewEntry<'a>,
    companion: Option<&'a Companion>,
    agent: Option<Agent>,
) -> NewEntry<'a> {
    if let Some(companion) = companion {
        entry = entry.field(COMPANION_OF, &*companion.owner);
        if companion.version > 0 {
            entry = entry.field(COMPANION_VERSION, companion.version);
        }
        if let Some(agent) = agent {
            entry = entry.field(COMPANION_AGENT, agent.name());
        }
    }
    entry
}

/// Adds `origin` to `entry`, which has this `id` and `path`.
pub fn with_origin<'a>(mut entry: NewEntry<'a>, id: &str, path: &str, origin: &'a Origin) -> NewEntry<'a> {
    if origin.kept {
        entry = entry.field(KEPT, true);
    }
    for (name, value) in [(HOME, &origin.home), (PROJECT, &origin.project), (NAME, &origin.name)] {
        if let Some(value) = value {
            entry = entry.field(name, &**value);
        }
    }
    entry.field(CHECK, checksum(id, path, origin))
}

/// What the manifest says of `entry`. Its content has not been read yet.
pub fn row_of(entry: &Entry, package: &Arc<str>) -> FileRow {
    let fields = Json::parse_shallow(entry.json(), 1).unwrap_or_default();
    let text = |name: &str| fields[name].as_str_lossy().filter(|text| !text.is_empty()).map(|text| text.into_owned());
    let id = entry_id(entry);
    let origin = Origin {
        kept: fields[KEPT].as_bool() == Some(true),
        home: text(HOME),
        project: text(PROJECT),
        name: text(NAME),
    };
    let check = match text(CHECK) {
        None => Check::Absent,
        Some(written) if written == checksum(&id, entry.path(), &origin) => Check::Passed,
        Some(_) => Check::Failed,
    };
    let version = fields[COMPANION_VERSION].as_u64().and_then(|version| version.try_into().ok()).unwrap_or(0);
    let companion = text(COMPANION_OF).map(|owner| Companion { owner, version });
    let companion_agent = || text(COMPANION_AGENT).map_or(Some(Agent::Claude), |name| Agent::from_name(&name));
    let stored =
        Stored { package: package.clone(), entry_id: id.clone(), sha256: entry.sha256(), damage: None, origin, check };
    FileRow {
        id,
        agent: if companion.is_some() { companion_agent() } else { None },
        path: entry.path().into(),
        size: entry.size(),
        mtime_ms: entry.mtime_ms(),
        place: Place::Archived(Box::new(stored)),
        companion,
        content: Content::default(),
        extent: Extent::Whole,
        text: None,
    }
}

/// The id that `entry` was given. A package tells two entries with one id apart by a number after a tilde.
pub fn entry_id(entry: &Entry) -> String {
    if entry.id().contains('~') { entry.original_id() } else { entry.id().to_owned() }
}

/// Eight hex digits over everything in an entry that decides where a restore puts it.
fn checksum(id: &str, path: &str, origin: &Origin) -> String {
    let parts = [id, path, origin.home.as_deref().unwrap_or(""), origin.project.as_deref().unwrap_or("")];
    format!("{:08x}", short_hash(&[parts.join("\0").as_bytes()]) as u32)
}
