//! The desktop app's `chatbox-blobs` folder, which has the images that a legacy backup lacks.

use pwarc_core::fs::Dir;
use pwarc_core::json::Text;

use crate::error::Result;
use crate::{Blob, limits};

/// The blob of `key`, if the folder has a valid one. The app names each file after its key, without the characters that
/// a file name cannot hold.
pub fn read(folder: &Dir, key: &Text<'_>) -> Result<Option<Blob>> {
    let name = key.to_str_lossy().replace(|c: char| c.is_control() || r#"/\?<>:*|""#.contains(c), "");
    let name = name.trim_end_matches(['.', ' ']);
    let name = &name[..name.floor_char_boundary(255)];
    if name.is_empty() {
        return Ok(None);
    }
    let stored = folder.read(name, limits::STORED_BLOB)?;
    Ok(stored.and_then(|stored| Blob::from_stored(str::from_utf8(&stored).ok()?)))
}
