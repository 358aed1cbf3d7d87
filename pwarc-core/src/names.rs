//! Turns untrusted text into file names and relative paths, and takes apart the paths of other systems.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use crate::Digest;

/// A name or path that could reach outside its folder.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the name {name:?} {reason}")]
pub struct UnsafeName {
    name: String,
    reason: &'static str,
}

impl From<UnsafeName> for std::io::Error {
    fn from(error: UnsafeName) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}

/// Checks a `/`-separated path from an archive, by the same rules on every system.
///
/// # Errors
/// If it is empty or absolute, starts with a drive letter, holds NUL or `\`, or has an empty, `.` or `..` segment.
pub fn check_relative(path: &str) -> Result<(), UnsafeName> {
    let reason = match path.as_bytes() {
        [] => "is empty",
        [b'/', ..] => "is absolute",
        [drive, b':', ..] if drive.is_ascii_alphabetic() => "starts with a drive letter",
        bytes if bytes.contains(&0) => "holds a NUL",
        bytes if bytes.contains(&b'\\') => "holds a backslash",
        _ if path.split('/').any(str::is_empty) => "has an empty segment",
        _ if path.split('/').any(|segment| matches!(segment, "." | "..")) => "has a `.` or `..` segment",
        _ => return Ok(()),
    };
    Err(UnsafeName { name: path.to_owned(), reason })
}

/// Checks that `path`, joined to a folder on this system, names something below that folder.
///
/// # Errors
/// If it is empty, or has a root, a prefix or a `..`. On Windows also if it has a name that would stand for something
/// else there, such as `a:b`, `a.` or `nul`.
pub fn check_below(path: &Path) -> Result<(), UnsafeName> {
    let is_below = path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)));
    let reason = if !is_below {
        "is not below its folder"
    } else if cfg!(windows) && !path.iter().all(|name| is_allowed_on_windows(&name.to_string_lossy())) {
        "is not allowed on Windows"
    } else {
        return Ok(());
    };
    Err(UnsafeName { name: path.display().to_string(), reason })
}

/// The bytes that percent-encoded `text` stands for, or `None` if a `%` lacks its two hex digits. The
/// `percent-encoding` crate alone would pass such a `%` through, and so hide damage in a stored name.
pub fn percent_decode(text: &str) -> Option<Vec<u8>> {
    let starts_with_hex_pair = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_valid = text.split('%').skip(1).all(starts_with_hex_pair);
    is_valid.then(|| percent_encoding::percent_decode_str(text).collect())
}

/// The characters that separate the names in `path`, which may come from another operating system. In a path that
/// starts with `/`, a backslash is an ordinary character.
pub fn separators(path: &str) -> &'static [char] {
    if path.starts_with('/') { &['/'] } else { &['/', '\\'] }
}

/// The last name in `path`, which may come from another operating system.
///
/// ```
/// use pwarc_core::names::last_name;
///
/// assert_eq!(last_name(r"C:\Users\a\notes.txt"), "notes.txt");
/// assert_eq!(last_name(r"/home/a/back\slash"), r"back\slash");
/// ```
pub fn last_name(path: &str) -> &str {
    path.rsplit(separators(path)).next().unwrap_or(path)
}

/// Whether `path` starts at a root on Unix or on Windows: with a separator, or with a drive letter and a separator.
pub fn is_absolute_anywhere(path: &str) -> bool {
    match path.as_bytes() {
        [b'/' | b'\\', ..] => true,
        [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        _ => false,
    }
}

/// `path` without the `\\?\` that some programs put in front of a drive or a network share of Windows.
///
/// ```
/// use pwarc_core::names::without_verbatim_prefix;
///
/// assert_eq!(without_verbatim_prefix(r"\\?\C:\Users"), r"C:\Users");
/// assert_eq!(without_verbatim_prefix(r"\\?\UNC\server\share"), r"\\server\share");
/// ```
pub fn without_verbatim_prefix(path: &str) -> Cow<'_, str> {
    if let Some(share) = path.strip_prefix(r"\\?\UNC\") {
        return format!(r"\\{share}").into();
    }
    path.strip_prefix(r"\\?\").filter(|rest| is_absolute_anywhere(rest)).unwrap_or(path).into()
}

/// The names that lead from `folder` to `path`, or `None` unless `path` is that folder or lies below it. Both may come
/// from another operating system. Paths of Windows are compared as it does, ignoring letter case and the kind of slash.
///
/// ```
/// use pwarc_core::names::names_below;
///
/// assert_eq!(names_below(r"c:\users\ann\App\src", "C:/Users/Ann/").unwrap(), ["App", "src"]);
/// assert_eq!(names_below("/home/Ann/app", "/home/ann"), None);
/// ```
pub fn names_below(path: &str, folder: &str) -> Option<Vec<String>> {
    fn names(path: &str) -> impl Iterator<Item = &str> {
        path.split(separators(path)).filter(|name| !matches!(*name, "" | "."))
    }
    let is_unix = path.starts_with('/');
    if is_unix != folder.starts_with('/') {
        return None;
    }
    let path = without_verbatim_prefix(path);
    let mut rest = names(&path);
    for wanted in names(&without_verbatim_prefix(folder)) {
        rest.next().filter(|name| *name == wanted || (!is_unix && name.to_lowercase() == wanted.to_lowercase()))?;
    }
    Some(rest.map(str::to_owned).collect())
}

/// Whether Windows takes `name` for a device, as it does `CON` and `nul.txt`.
pub fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    let port = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    matches!(&*stem, "con" | "prn" | "aux" | "nul" | "conin$" | "conout$")
        || port.is_some_and(|port| matches!(port.parse(), Ok('0'..='9' | '¹' | '²' | '³')))
}

fn is_allowed_on_windows(name: &str) -> bool {
    let has_reserved = name.contains(|c: char| c < ' ' || r#"\:*?"<>|"#.contains(c));
    !(has_reserved || name.ends_with(['.', ' ']) || is_device_name(name) || name.encode_utf16().count() > 255)
}

/// A file name of at most 200 bytes for any key. Different keys get different names, also where case is ignored.
///
/// Lower-case letters, digits, `-` and `_` stay and the rest is percent-encoded. A key for which that would be empty,
/// too long or a device name becomes `~` and its digest.
///
/// ```
/// assert_eq!(pwarc_core::names::file_name_for(b"../Id-7"), "%2E%2E%2F%49d-7");
/// ```
pub fn file_name_for(key: &[u8]) -> String {
    const ENCODED: AsciiSet = {
        let mut set = NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let mut capital = b'A';
        while capital <= b'Z' {
            set = set.add(capital);
            capital += 1;
        }
        set
    };
    let name = percent_encoding::percent_encode(key, &ENCODED).to_string();
    if name.is_empty() || name.len() > 200 || is_device_name(&name) { format!("~{}", Digest::of(key)) } else { name }
}

/// A file name for `name` on this system. It is unchanged if the system allows it, and encoded by [`file_name_for`] if
/// not.
pub fn native_name(name: &[u8]) -> OsString {
    let special = matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.contains(&0);
    #[cfg(unix)]
    let native =
        Some(<OsString as std::os::unix::ffi::OsStringExt>::from_vec(name.to_vec())).filter(|_| name.len() <= 255);
    #[cfg(not(unix))]
    let native = str::from_utf8(name).ok().filter(|name| is_allowed_on_windows(name));
    native.filter(|_| !special).map_or_else(|| file_name_for(name).into(), OsString::from)
}

/// `text` on one line, with the characters that a terminal would obey written as escapes.
///
/// ```
/// assert_eq!(pwarc_core::names::printable("a\x1b[2J\n温"), "a\\u{1b}[2J\\n温");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_controls(text, &[])
}

/// Like [`printable`], but line feeds and tabs stay.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape_controls(text, &['\n', '\t'])
}

fn escape_controls<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    let reorders = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let obeyed = |c: char| (c.is_control() || reorders(c)) && !keep.contains(&c);
    if !text.contains(obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if obeyed(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}
