//! The list of sessions that lists and searches leave out.

use std::collections::BTreeSet;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Existing};
use pwarc_core::ids::Purpose;
use pwarc_core::json::{Json, Object};

use crate::error::Result;
use crate::layout::Layout;
use crate::settings::{invalid, read_object};
use crate::store::Store;

impl Store {
    /// Hides sessions from lists and searches, or shows them again, and gives their whole ids. No session's file is
    /// touched, and every copy of an id is affected.
    ///
    /// # Errors
    /// As for [`find`](Self::find); nothing is changed then.
    pub fn set_hidden(&self, ids: &[impl AsRef<str>], hidden: bool, control: &Control) -> Result<Vec<String>> {
        let _lock = self.lock(control)?;
        let catalog = self.catalog(control)?;
        let (mut file, mut hidden_ids) = self.read_hidden(control)?;
        let whole_id = |id: &str| match hidden_ids.get(id) {
            // A hidden id can be taken off the list even if its session is gone.
            Some(id) => Ok(id.clone()),
            None => catalog.resolve(id, Purpose::Read).map(|copies| copies[0].id.clone()),
        };
        let ids = ids.iter().map(|id| whole_id(id.as_ref())).collect::<Result<Vec<_>>>()?;
        for id in &ids {
            if hidden {
                hidden_ids.insert(id.clone());
            } else {
                hidden_ids.remove(id);
            }
        }
        file.set("hidden", hidden_ids.into_iter().map(Json::from).collect::<Vec<_>>());
        let state = Dir::open(self.layout.state(), control)?;
        state.sweep()?;
        state.write(Layout::HIDDEN, format!("{}\n", Json::Object(file)).as_bytes(), Existing::Replace)?;
        Ok(ids)
    }

    /// The whole file of hidden ids, and those ids.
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
