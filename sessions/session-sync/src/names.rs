//! Portable names, under which one project lands in one folder of the mirror from every machine.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pwarc_core::names::{is_device_name, percent_decode};

use crate::error::{Error, ErrorKind, Result};

/// What a header's `cwd` starts with in the mirror.
pub(crate) const URI_SCHEME: &str = "pi-session-sync://";
/// The longest file name that common file systems take, in bytes.
const NAME_MAX: usize = 255;
/// The characters that a portable name has in percent-encoded form.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// One machine's mapping between project paths and portable names. It works on text and never looks at the disk.
///
/// ```
/// use session_sync::Names;
///
/// let laptop = Names::new(("/Users/alice", "HOME"), "ROOT", [("/Volumes/Backup", "BACKUP")])?;
/// assert_eq!(laptop.encode("/Users/alice/my app")?, "HOME%2Fmy%20app");
/// assert_eq!(laptop.encode("/Volumes/Backup/data")?, "BACKUP%2Fdata");
///
/// let desktop = Names::new(("/home/al", "HOME"), "ROOT", [])?;
/// assert_eq!(desktop.decode("HOME%2Fmy%20app")?, "/home/al/my app");
/// # Ok::<(), session_sync::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Names {
    /// Normalised paths with their labels, in the order they are tried. The root, an empty path, is last.
    prefixes: Vec<(String, String)>,
    windows: bool,
}

impl Names {
    /// The mapping for a home folder with its label, the label of all other paths, and further labelled folders.
    ///
    /// # Errors
    /// If a label cannot be a file name everywhere, two labels are alike, or a folder is not an absolute path.
    pub fn new<'a>(
        home: (&'a str, &'a str),
        root_label: &str,
        extra_prefixes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let wrong = |message: String| Error::new(ErrorKind::Config, format_args!("portableName: {message}"));
        let mut prefixes = Vec::new();
        for (path, label) in extra_prefixes.into_iter().chain([home]) {
            let path = normalise(path).ok_or_else(|| wrong(format!("{path:?} is not a plain absolute path")))?;
            prefixes.push((path, label.to_owned()));
        }
        prefixes.push((String::new(), root_label.to_owned()));
        // The sort is stable, so an extra prefix wins a tie with the home folder.
        prefixes.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        for (index, (_, label)) in prefixes.iter().enumerate() {
            if let Some(problem) = label_problem(label) {
                return Err(wrong(format!("the label {label:?} {problem}")));
            }
            if prefixes[..index].iter().any(|(_, other)| other.to_lowercase() == label.to_lowercase()) {
                return Err(wrong(format!("the label {label:?} is used twice")));
            }
        }
        Ok(Self { prefixes, windows: is_windows(home.0) })
    }

    /// The portable name of the project at `path`.
    ///
    /// # Errors
    /// If `path` is not absolute, or the name would be too long for a folder.
    pub fn encode(&self, path: &str) -> Result<String> {
        let unnamed = |problem: &str| Error::new(ErrorKind::Name, format_args!("the project {path:?} {problem}"));
        let normal = normalise(path).ok_or_else(|| unnamed("is not a plain absolute path"))?;
        let matched = self.prefixes.iter().find_map(|(prefix, label)| Some((label, below(&normal, prefix)?)));
        let (label, rest) = matched.ok_or_else(|| unnamed("matches no prefix"))?;
        // Windows drops the dots at the end of a name, so those are encoded too.
        let stem = rest.trim_end_matches('.');
        let name = format!("{label}{}{}", utf8_percent_encode(stem, ENCODED), "%2E".repeat(rest.len() - stem.len()));
        if name.len() > NAME_MAX {
            return Err(unnamed(&format!(
                "would have a portable name of {} bytes, over the limit of {NAME_MAX}; give it or a folder above it a \
                 label in portableName.extraPrefixes",
                name.len()
            )));
        }
        Ok(name)
    }

    /// The path that the project called `name` has on this machine.
    ///
    /// # Errors
    /// If its label is unknown here, or this machine would give that path another name.
    pub fn decode(&self, name: &str) -> Result<String> {
        let unusable = |problem: &str| Error::new(ErrorKind::Name, format_args!("the name {name:?} {problem}"));
        let mut labelled: Vec<_> = self.prefixes.iter().filter(|(_, label)| name.starts_with(label)).collect();
        labelled.sort_by_key(|(_, label)| std::cmp::Reverse(label.len()));
        let mut problem = "has no label that this machine knows; see portableName.extraPrefixes".to_owned();
        for (prefix, label) in labelled {
            let rest = percent_decode(&name[label.len()..]).and_then(|bytes| String::from_utf8(bytes).ok());
            let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/') || is_windows(rest)) else {
                continue;
            };
            let path = self.native(format!("{prefix}{rest}"));
            problem = match self.encode(&path) {
                Ok(_) if is_windows(&path) != self.windows => "is a path of another operating system".to_owned(),
                Ok(again) if again == name => return Ok(path),
                Ok(again) => format!("stands for {path:?}, which this machine calls {again:?}"),
                Err(_) => "does not stand for a plain absolute path".to_owned(),
            };
        }
        Err(unusable(&problem))
    }

    /// The portable name that a header's `cwd` stands for, be it a path or a URI.
    pub(crate) fn of_cwd(&self, cwd: &str) -> Option<String> {
        cwd.strip_prefix(URI_SCHEME).map(str::to_owned).or_else(|| self.encode(cwd).ok())
    }

    /// `path` as this machine writes it: with its separators, and with one at the end of a root.
    fn native(&self, mut path: String) -> String {
        if path.is_empty() || (self.windows && path.len() == 2) {
            path.push('/');
        }
        if self.windows && is_windows(&path) { path.replace('/', "\\") } else { path }
    }
}

/// Whether `path` starts with a drive or a network share.
fn is_windows(path: &str) -> bool {
    match path.as_bytes() {
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        [b'\\', b'\\', ..] | [b'/', b'/', ..] => true,
        _ => false,
    }
}

/// `path` with `/` between its segments and none at its end, if it is absolute and has no `.`, `..` or empty segment.
fn normalise(path: &str) -> Option<String> {
    let mut normal =
        if is_windows(path) { path.replace('\\', "/") } else { path.starts_with('/').then(|| path.into())? };
    normal.truncate(normal.trim_end_matches('/').len());
    if let Some(drive) = normal.get_mut(..1) {
        drive.make_ascii_uppercase();
    }
    let mut segments = normal.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(&normal).split('/');
    let plain = segments.by_ref().skip(1).all(|segment| !matches!(segment, "" | "." | "..") && !segment.contains('\0'));
    plain.then_some(normal)
}

/// The rest of `path`, if it is the folder `prefix` or lies below it.
fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = path.split_at_checked(prefix.len())?;
    let same = head == prefix || (is_windows(path) && head.to_lowercase() == prefix.to_lowercase());
    (same && (prefix.is_empty() || rest.is_empty() || rest.starts_with('/'))).then_some(rest)
}

fn label_problem(label: &str) -> Option<&'static str> {
    Some(match label {
        "" => "is empty",
        _ if label.contains(|c: char| c.is_control() || r#"/\%:?*"<>|"#.contains(c)) => {
            r#"holds a control character or one of / \ % : ? * " < > |"#
        }
        _ if label.starts_with('.') => "starts with a dot",
        _ if label.ends_with(['.', ' ']) => "ends with a dot or a space",
        _ if is_device_name(label) => "is the name of a device on Windows",
        _ => return None,
    })
}
