//! The store's settings and its list of hidden sessions.

use std::collections::BTreeSet;
use std::path::Path;

use pwarc_core::fs::{Dir, Existing, File, optional};
use pwarc_core::json::{Json, Object, strip_bom};
use pwarc_core::{Control, Limit};

use crate::layout::Layout;
use crate::{Error, ErrorKind, Result, Store};

const LIMIT: Limit = Limit::new("the size of a settings file", 64 << 20);

/// What `config/settings.json` says. The file is only ever read, so the keys of other programs stay.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// `archiveAgeDays`: a session is due after this many days without activity. 90 by default.
    pub archive_age_days: f64,
    /// `maxLiveSizeMb`: a session is due above this many MiB. 20 by default.
    pub max_live_size_mb: f64,
    /// `autoArchive`: whether a server archives by itself. It does by default.
    pub auto_archive: bool,
    /// `autoArchiveIntervalH`: the hours between a server's passes, above 0. 6 by default.
    pub auto_archive_interval_h: f64,
}

impl Store {
    /// The settings as they are now.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] if the file or one of its values cannot be understood: a guess could move files.
    pub fn settings(&self, control: &Control) -> Result<Settings> {
        let path = self.layout.settings();
        let json = Json::Object(read_object(&path, control)?);
        let wrong = |key: &str, wanted| invalid(&path, format!("{key} must be {wanted}, not {}", json[key]));
        let number = |key, default, wanted, allowed: fn(f64) -> bool| match &json[key] {
            Json::Null => Ok(default),
            value => value.as_f64().filter(|&n| n.is_finite() && allowed(n)).ok_or_else(|| wrong(key, wanted)),
        };
        Ok(Settings {
            archive_age_days: number("archiveAgeDays", 90.0, "a number from 0", |n| n >= 0.0)?,
            max_live_size_mb: number("maxLiveSizeMb", 20.0, "a number from 0", |n| n >= 0.0)?,
            auto_archive: match &json["autoArchive"] {
                Json::Null => true,
                value => value.as_bool().ok_or_else(|| wrong("autoArchive", "true or false"))?,
            },
            auto_archive_interval_h: number("autoArchiveIntervalH", 6.0, "a number above 0", |n| n > 0.0)?,
        })
    }

    /// Hides sessions from lists and searches, or shows them again, and gives their whole ids. No session's file is
    /// touched, and every copy of an id is affected.
    ///
    /// # Errors
    /// As for [`find`](Self::find); nothing is changed then.
    pub fn set_hidden(&self, ids: &[impl AsRef<str>], hidden: bool, control: &Control) -> Result<Vec<String>> {
        let _lock = self.lock(control)?;
        let catalog = self.catalog(control)?;
        let (mut file, mut all) = self.read_hidden(control)?;
        let whole = |id: &str| match all.get(id) {
            // Its session may be gone.
            Some(id) => Ok(id.clone()),
            None => catalog.resolve(id).map(|copies| copies[0].id.clone()),
        };
        let ids = ids.iter().map(|id| whole(id.as_ref())).collect::<Result<Vec<_>>>()?;
        for id in &ids {
            let _ = if hidden { all.insert(id.clone()) } else { all.remove(id) };
        }
        file.set("hidden", all.into_iter().map(Json::from).collect::<Vec<_>>());
        let text = format!("{}\n", Json::Object(file));
        let state = Dir::open(self.layout.state(), control)?;
        state.sweep()?;
        state.write(Layout::HIDDEN, text.as_bytes(), Existing::Replace)?;
        Ok(ids)
    }

    /// The file of hidden ids, and those ids.
    pub(crate) fn read_hidden(&self, control: &Control) -> Result<(Object<'static>, BTreeSet<String>)> {
        let path = self.layout.state().join(Layout::HIDDEN);
        let file = read_object(&path, control)?;
        let ids = match file.get("hidden") {
            None => Some(BTreeSet::new()),
            Some(ids) => ids.as_array().and_then(|ids| ids.iter().map(|id| Some(id.as_text()?.to_string())).collect()),
        };
        Ok((file, ids.ok_or_else(|| invalid(&path, "hidden must be a list of ids"))?))
    }
}

/// The JSON object in a file. A missing or empty file has no members.
fn read_object(path: &Path, control: &Control) -> Result<Object<'static>> {
    let bytes = optional(File::open(path, control))?.map(|file| file.read_all(LIMIT)).transpose()?.unwrap_or_default();
    if strip_bom(&bytes).trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return Err(invalid(path, "it is UTF-16; save it as UTF-8"));
    }
    let json = Json::parse_shallow(&bytes, 2).map_err(|error| invalid(path, error))?;
    json.into_owned().into_object().ok_or_else(|| invalid(path, "expected a JSON object"))
}

fn invalid(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot use {}: {problem}", path.display()))
}
