//! Carrying a project's path over from another machine or another folder.

use std::path::{Path, PathBuf};

use pwarc_core::names::separators;

use crate::file_row::FileRow;

/// Where `path` is if the folder `from` has become `to`. `None` unless `path` is `from` or lies below it.
/// `path` and `from` may be those of another operating system.
pub fn rebase(path: &str, from: &str, to: &Path) -> Option<PathBuf> {
    let separators = separators(path);
    let rest = path.strip_prefix(from.trim_end_matches(separators))?;
    if !(rest.is_empty() || rest.starts_with(separators)) {
        return None;
    }
    let names = rest.split(separators).filter(|name| !name.is_empty());
    Some(names.fold(to.to_owned(), |path, name| path.join(name)))
}

/// The home folder of the machine on which `file` was archived. If its entry does not record that, its path tells,
/// as long as the agent's folder was the usual one.
pub fn home_of(file: &FileRow) -> Option<&str> {
    if let Some(home) = &file.stored()?.origin.home {
        return Some(home);
    }
    let path = file.path.to_str()?;
    let agent_folder = format!("/{}/", file.agent?.files().profile().usual_folder);
    let end = path.replace(separators(path), "/").find(&agent_folder)?;
    Some(&path[..end]).filter(|home| !home.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_replaced() {
        let new = Path::new("/home/bob");
        assert_eq!(rebase("/home/ann/a/b", "/home/ann/", new), Some(new.join("a").join("b")));
        assert_eq!(rebase("/home/ann", "/home/ann", new), Some(new.to_owned()));
        assert_eq!(rebase(r"C:\Users\ann\a\b", r"C:\Users\ann", new), Some(new.join("a").join("b")));
        assert_eq!(rebase("/home/anna/a", "/home/ann", new), None);
    }
}
