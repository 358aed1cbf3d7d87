//! Keeps a new archive from replacing a file of a store.

use std::path::{Path, PathBuf};

use pwarc_core::{Control, fs};

use crate::error::{Result, refuse};
use crate::header::{OBJECT_FORMAT, PACK, Role};
use crate::store;

/// Checks that an archive written to `path` would not replace a file of a store. [`fold`](crate::fold) does this by
/// itself; call it before you give [`fold_to`](crate::fold_to) a file of your own.
///
/// # Errors
/// [`UnsafeOutput`](crate::ErrorKind::UnsafeOutput) if it would.
pub fn check_output(path: impl AsRef<Path>, control: &Control) -> Result<()> {
    let output = resolve(path.as_ref(), control)?;
    if !has_store_file_name(&output) {
        return Ok(());
    }
    // `OBJECT_FORMAT` is the one file that lies in the repository's folder. All others lie beside the pack.
    let sign_of_store = if output.ends_with(OBJECT_FORMAT) { OBJECT_FORMAT } else { PACK };
    let is_in_store = store::open_if_file(&output.with_file_name(sign_of_store), control)?.is_some();
    refuse_if(is_in_store, path.as_ref())
}

/// Checks that `path` is no file of the repository `repo`, whose store is in its folder `store`. Unlike
/// [`check_output`], this also knows the files that the store reaches through links.
pub(crate) fn check_not_in_source(path: &Path, repo: &Path, store: &str, control: &Control) -> Result<()> {
    let output = resolve(path, control)?;
    for role in Role::ALL {
        refuse_if(resolve(&repo.join(role.path(store)), control)? == output, path)?;
    }
    if has_store_file_name(&output) {
        for folder in [repo, &repo.join(store)] {
            refuse_if(output.starts_with(resolve(folder, control)?), path)?;
        }
    }
    Ok(())
}

fn refuse_if(is_store_file: bool, path: &Path) -> Result<()> {
    if is_store_file {
        refuse!(UnsafeOutput, "{} is a file of the store; write the archive somewhere else", path.display());
    }
    Ok(())
}

/// `path` made absolute, with the links resolved in as much of it as exists.
pub(crate) fn resolve(path: &Path, control: &Control) -> Result<PathBuf> {
    // The `.` gives a bare file name a parent.
    let path = Path::new(".").join(path);
    Ok(match (fs::canonical(&path, control)?, path.parent(), path.file_name()) {
        (Some(resolved), ..) => resolved,
        (None, Some(parent), Some(name)) => resolve(parent, control)?.join(name),
        _ => path,
    })
}

/// Whether the server uses this file name, either for a file that archives carry or for one of its indexes.
fn has_store_file_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_sealed = name.starts_with("repository") && name.ends_with(".znippy");
    is_sealed || ["objects.", "refs.log", "object_format"].iter().any(|start| name.starts_with(start))
}
