//! The names of the files that exist only while other files are being written.

use std::ffi::OsStr;
use std::io;

use crate::Digest;

/// The ending added to the name of a file that makes room for its successor, where an open file cannot be replaced.
/// Such a file outlasts the replacement only after a kill, and [`Dir::sweep`](super::Dir::sweep) then recovers it.
pub const SET_ASIDE: &str = ".set-aside-by-pwarc";

/// `digits` random lower-case hex digits.
///
/// # Errors
/// If the system gives no random bytes.
pub fn random_hex(digits: usize) -> io::Result<String> {
    let mut bytes = vec![0; digits];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(format!("no random bytes: {error}")))?;
    Ok(bytes.iter().filter_map(|byte| char::from_digit(u32::from(byte & 15), 16)).collect())
}

/// Whether `name` is that of one of our temporary files or folders: `.pwarc-<16 hex digits>.tmp`.
pub fn is_temporary(name: &OsStr) -> bool {
    let digits = name.to_str().and_then(|name| name.strip_prefix(".pwarc-")?.strip_suffix(".tmp"));
    digits.is_some_and(|digits| digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A new name that [`is_temporary`] accepts. Lock the file while it is in use, or a sweep may remove it.
pub(super) fn temporary_name() -> io::Result<String> {
    Ok(format!(".pwarc-{}.tmp", random_hex(16)?))
}

/// A temporary name that every process derives alike from `name`. Case is ignored, as some file systems ignore it.
pub(super) fn temporary_name_for(name: &OsStr) -> String {
    format!(".pwarc-{:.16}.tmp", Digest::of(name.to_string_lossy().to_lowercase().as_bytes()))
}
