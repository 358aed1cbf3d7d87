//! Keeps an archive from taking the place of a store's file.

use std::path::{Path, PathBuf};

use pwarc_core::Control;

use crate::error::refuse;
use crate::header::Role;
use crate::{OBJECT_FORMAT, PACK, Result, store};

/// Refuses `path` if it is a file of the store that it lies in, or of `source`: the repository being archived, with its
/// store's folder.
pub(crate) fn check(path: &Path, source: Option<(&Path, &str)>, control: &Control) -> Result<()> {
    let output = resolve(path);
    let of_source = source.is_some_and(|(repo, store)| {
        let inside = [repo, &repo.join(store)].iter().any(|folder| output.starts_with(resolve(folder)));
        let linked = Role::ALL.iter().any(|role| resolve(&repo.join(role.path(store))) == output);
        linked || inside && is_store_file(&output)
    });
    if of_source || is_store_file(&output) && lies_in_a_store(&output, control)? {
        refuse!(UnsafeOutput, "{} is a file of the store; write the archive somewhere else", path.display());
    }
    Ok(())
}

/// Whether `file` is beside a pack, or is the one file that a repository keeps above its store.
fn lies_in_a_store(file: &Path, control: &Control) -> Result<bool> {
    let beside = if file.ends_with(OBJECT_FORMAT) { OBJECT_FORMAT } else { PACK };
    Ok(store::open_if_file(&file.with_file_name(beside), control)?.is_some())
}

/// `path` without links, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let path = &Path::new(".").join(path);
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Whether the server uses this name, for a file that travels or for one that stays behind.
fn is_store_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_sealed = name.starts_with("repository") && name.ends_with(".znippy");
    is_sealed || ["objects.", "refs.log", "object_format"].iter().any(|start| name.starts_with(start))
}
