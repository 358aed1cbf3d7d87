//! pi-web's SQLite index in the store's cache. Its tables are not specified, so it is only searched as bytes, and only
//! removed as a whole.

use std::path::PathBuf;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, optional};
use pwarc_core::ids::is_uuid;

use crate::error::{Error, ErrorKind, Result};
use crate::layout::Layout;
use crate::mentions::find_any;
use crate::store::Store;

/// What marks the row of a session that was hidden in pi-web. Nothing else records that.
const HIDDEN_MARK: &str = "__ext__";

impl Store {
    /// The files of the index, the database first, if they have to go with the sessions `ids`.
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] if they have to go, and hold what pi-web could not rebuild.
    pub(crate) fn pi_web_index_of(&self, ids: &[&str], control: &Control) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for name in Layout::PI_WEB_INDEX {
            files.extend(optional(File::open(self.layout.cache().join(name), control))?);
        }
        let paths: Vec<_> = files.iter().map(|file| file.path().to_owned()).collect();
        // Without their database, the other files are what an interrupted removal left.
        let Some(database) = paths.first().filter(|path| path.ends_with(Layout::PI_WEB_INDEX[0])) else {
            return Ok(paths);
        };
        let is_whole_id = |id: &str, before: &[u8]| is_uuid(id) || is_whole_column(before, id.len());
        let Some(id) = first_found(&files, |file| find_any(file, ids, is_whole_id, control))? else {
            return Ok(Vec::new());
        };
        if first_found(&files, |file| find_any(file, &[HIDDEN_MARK], |_, _| true, control))?.is_none() {
            return Ok(paths);
        }
        let message = format!(
            "pi-web's index {} holds session {id}, and is also the only record of what is hidden in pi-web; \
             delete the session in pi-web, or stop pi-web and remove that file first",
            database.display()
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Durably removes `paths`, which [`pi_web_index_of`](Self::pi_web_index_of) gave.
    pub(crate) fn remove_pi_web_index(&self, paths: &[PathBuf], control: &Control) -> Result<()> {
        let Some(dir) = optional(Dir::open(self.layout.cache(), control))? else { return Ok(()) };
        for path in paths {
            optional(dir.remove_file(path.file_name().unwrap_or_default()))?;
            // The other files must not go before the database, which may name the session only through them.
            dir.sync()?;
        }
        // An earlier run may have been killed between a removal and its sync.
        Ok(dir.sync()?)
    }
}

fn first_found<T>(files: &[File], find: impl Fn(&File) -> Result<Option<T>>) -> Result<Option<T>> {
    files.iter().find_map(|file| find(file).transpose()).transpose()
}

/// Whether `before` ends with the start of an SQLite row whose next column is a text of `len` bytes.
///
/// SQLite writes a row's values with nothing between them, so only its header tells where one ends. The header is its
/// own length and then a type for each column, from which the value's length follows.
fn is_whole_column(before: &[u8], len: usize) -> bool {
    let text_type = 13 + 2 * len as u64;
    let is_row_start = |start: usize| {
        let (header, values) = before[start..].split_at_checked(before[start].into())?;
        let mut offset = 0;
        for bytes in header.get(1..)?.split_inclusive(|byte| *byte < 0x80) {
            let column_type = bytes.iter().fold(0u64, |number, byte| number << 7 | u64::from(byte & 0x7F));
            if offset == values.len() as u64 && column_type == text_type {
                return Some(());
            }
            offset = offset.checked_add(value_len(column_type)?)?;
        }
        None
    };
    (0..before.len()).rev().any(|start| before[start] < 0x80 && is_row_start(start).is_some())
}

/// How many bytes a value of `column_type` takes. `None` for the types that no file may have.
fn value_len(column_type: u64) -> Option<u64> {
    match column_type {
        0 | 8 | 9 => Some(0),
        1..=4 => Some(column_type),
        5 => Some(6),
        6 | 7 => Some(8),
        10 | 11 => None,
        _ => Some((column_type - 12) / 2),
    }
}
