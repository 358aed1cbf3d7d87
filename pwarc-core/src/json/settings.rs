//! Settings files, as people save them.

use std::io;
use std::path::Path;

use super::{Json, MAX_DEPTH, Object, strip_bom};

/// The object in the settings file at `path`, or `None` if there is no such file. It may have up to 16 MiB.
///
/// # Errors
/// Those of reading the file, and those of [`parse_settings`].
#[cfg(feature = "fs")]
pub fn read_settings(path: impl AsRef<Path>, control: &crate::Control) -> io::Result<Option<Object<'static>>> {
    const LIMIT: crate::Limit = crate::Limit::new("the size of a settings file", 16 << 20);
    let Some(file) = crate::fs::none_if_absent(crate::fs::File::open(&path, control))? else { return Ok(None) };
    parse_settings(&file.read_all(LIMIT)?, path.as_ref()).map(Some)
}

/// The object in `bytes`, which are the content of the settings file `path`. A blank file is an empty object, and a
/// UTF-8 byte order mark is ignored.
///
/// # Errors
/// [`io::ErrorKind::InvalidData`], with a message that names the file and the cause, unless it holds one JSON object.
pub fn parse_settings(bytes: &[u8], path: &Path) -> io::Result<Object<'static>> {
    const EXPECTED: &str = "expected a JSON object in UTF-8, without comments or trailing commas";
    if strip_bom(bytes).trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    let problem = match Json::parse_shallow(bytes, MAX_DEPTH) {
        Ok(Json::Object(object)) => return Ok(object.into_owned()),
        Ok(_) => format!("it holds another kind of value; {EXPECTED}"),
        Err(_) if matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => "it is UTF-16; save it as UTF-8".to_owned(),
        Err(error) => format!("{error}; {EXPECTED}"),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("cannot use {}: {problem}", path.display())))
}
