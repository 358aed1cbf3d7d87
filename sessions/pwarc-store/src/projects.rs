//! Carrying a project's path over from another machine or another folder.

use std::path::{Path, PathBuf};

use pwarc_core::names::{names_below, separators};

use crate::file_row::FileRow;

/// Where `path` is if the folder `from` has become `to`. `None` unless `path` is `from` or lies below it.
/// `path` and `from` may be those of another operating system.
pub fn rebase(path: &str, from: &str, to: &Path) -> Option<PathBuf> {
    Some(names_below(path, from)?.iter().fold(to.to_owned(), |path, name| path.join(name)))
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

    #[test]
    fn every_spelling_of_a_windows_folder_is_that_folder() {
        let new = Path::new("/home/bob");
        for path in [r"c:\users\ANN\App", r"\\?\C:\Users\ann\App", "C:/Users/ann/App"] {
            assert_eq!(rebase(path, r"C:\Users\ann\", new), Some(new.join("App")), "{path}");
        }
        assert_eq!(rebase(r"\\?\UNC\nas\work\App", r"\\NAS\work", new), Some(new.join("App")));
        assert_eq!(rebase(r"D:\Users\ann\App", r"C:\Users\ann", new), None);
        assert_eq!(rebase(r"\\nas\work\App", "/nas/work", new), None);
    }
}
