//! A session's first line, and the paths in it that differ between machines.

use agent_session::places::is_project_folder_name;
use agent_session::{Line, pi};
use pwarc_core::json::Json;
use pwarc_core::names::is_absolute_anywhere;

use super::entry::Hash;
use super::errors::Invalid;

/// The newest version of Pi's format that this crate understands.
const VERSION: u64 = 3;

#[derive(Debug, Clone)]
pub(crate) struct Header {
    /// Its bytes, without the line end.
    pub line: Vec<u8>,
    pub id: String,
    pub cwd: String,
    pub version: u64,
    pub time: i64,
    /// The file name in `parentSession`, if that is a path into one of Pi's project folders.
    pub parent_file: Option<String>,
    /// The hash of the line without the paths that differ between machines.
    pub hash: Hash,
}

impl Header {
    pub(super) fn new(line: &[u8], mut json: Json<'_>, facts: pi::Header) -> Result<Self, Invalid> {
        if facts.version > VERSION {
            return Err(Invalid::Version(facts.version));
        }
        let cwd = facts.cwd.filter(|cwd| !cwd.is_empty()).ok_or(Invalid::Header("cwd"))?;
        let time = facts.time.filter(|_| json["timestamp"].as_text().is_some()).ok_or(Invalid::Header("timestamp"))?;
        let parent_file = json["parentSession"].as_str_lossy().and_then(|path| file_in_project_folder(&path));
        set(&mut json, "cwd", "");
        if let Some(name) = &parent_file {
            set(&mut json, "parentSession", name);
        }
        let hash = Hash::of(json.to_string().as_bytes());
        Ok(Self { line: line.to_vec(), id: facts.id, cwd, version: facts.version, time, parent_file, hash })
    }

    /// Its line with another `cwd`, and perhaps another `parentSession`.
    pub fn with_paths(&self, cwd: &str, parent_session: Option<&str>) -> Vec<u8> {
        let json = Line::new(0, &self.line).json(1).filter(|_| cwd != self.cwd || parent_session.is_some());
        let Some(mut json) = json else { return self.line.clone() };
        set(&mut json, "cwd", cwd);
        if let Some(path) = parent_session {
            set(&mut json, "parentSession", path);
        }
        json.to_string().into_bytes()
    }
}

fn set(json: &mut Json<'_>, key: &str, text: &str) {
    if let Some(value) = json.get_mut(key) {
        *value = text.to_owned().into();
    }
}

/// The last name of an absolute path, from any system, that ends in `--folder--/name`.
fn file_in_project_folder(path: &str) -> Option<String> {
    let mut names = path.rsplit(['/', '\\']);
    let name = names.next()?;
    let folder = names.next()?;
    (is_absolute_anywhere(path) && is_project_folder_name(folder.as_ref())).then(|| name.to_owned())
}
