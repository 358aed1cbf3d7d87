//! Restores into a folder that holds no store. The repository is built in a temporary folder, and then renamed into
//! place.

use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Existing, Kind, is_temporary, link_stat};

use super::mode::Mode;
use super::stage::{Appender, Stage, write_file};
use crate::chain::{Chain, Joined};
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::header::{PACK, Role};
use crate::view::View;

/// The repository's name in the temporary folder.
const STAGED: &str = "repository";

/// Restores `chain` as `repo`. If that folder is there already, it is passed as `existing`, and is filled instead of
/// replaced, because it may be a mount point or have been given an owner.
pub(super) fn run(
    chain: Chain<'_>,
    repo: &Path,
    existing: Option<Dir>,
    mode: Mode,
    control: &Control,
) -> Result<Vec<Finding>> {
    let store = chain.store().to_owned();
    // Going through the components drops a trailing slash, with which the system would follow a link.
    if existing.is_none()
        && link_stat(repo.components().as_path(), control)?.is_some_and(|stat| stat.kind == Kind::Symlink)
    {
        return Err(Error::not_empty(repo, "it is a symbolic link whose target is missing"));
    }
    let leftovers = existing.as_ref().map_or(Ok(Vec::new()), |dir| leftovers(dir, &store))?;
    if mode == Mode::DryRun {
        let joined = chain.read_alone(None, control)?;
        return check_leftovers(&leftovers, &joined, repo, control).map(|()| joined.findings);
    }
    // An existing folder is filled from a temporary folder inside it. A new one is renamed into its parent as `name`.
    let (destination, name) = match (existing, repo.parent(), repo.file_name()) {
        (Some(dir), ..) => (dir, None),
        (None, Some(parent), Some(name)) => (Dir::create(parent, control)?, Some(name)),
        _ => return Err(io::Error::new(io::ErrorKind::NotFound, format!("{} names no folder", repo.display())).into()),
    };
    let temporary = destination.temp_dir()?;
    let findings = {
        let staged = temporary.dir().create_dir(STAGED)?;
        let joined = build(chain, temporary.dir(), &staged, &store)?;
        check_leftovers(&leftovers, &joined, repo, control)?;
        control.check()?;
        if name.is_none() {
            move_into(&staged, &destination, &store, &joined, &leftovers)?;
        }
        joined.findings
    };
    // Windows cannot rename a folder that holds an open file. The block above has closed them all.
    if let Some(name) = name {
        temporary.dir().rename(STAGED, &destination, name, Existing::Refuse)?;
    }
    destination.sync()?;
    Ok(findings)
}

/// Writes and syncs the whole repository in `staged`.
fn build(chain: Chain<'_>, scratch: &Dir, staged: &Dir, store: &str) -> Result<Joined> {
    let store_dir = if store.is_empty() { staged.clone() } else { staged.create_dir(store)? };
    let mut stage = Stage::new(scratch, Some(Appender::create(&store_dir, PACK)?));
    let mut joined = chain.read_alone(Some(&mut stage), scratch.control())?;
    for role in Role::REPLACED {
        if let Some(bytes) = joined.state.trimmed(role) {
            write_file(staged, &role.path(store), bytes, None)?;
        }
    }
    stage.appender(Role::Pack)?.sync()?;
    store_dir.sync()?;
    if !store.is_empty() {
        staged.sync()?;
    }
    // Close the pack. Its lock would otherwise keep the server out of the restored store.
    joined.pack = View::default();
    Ok(joined)
}

/// Moves the entries of the staged repository into the existing folder `repo`. The pack goes last, so that the server
/// finds no store until all of it is there.
fn move_into(staged: &Dir, repo: &Dir, store: &str, joined: &Joined, leftovers: &[(Role, View)]) -> Result<()> {
    let is_missing = |role| joined.state.trimmed(role).is_some() && leftovers.iter().all(|(found, _)| *found != role);
    let last = if store.is_empty() { PACK } else { store };
    let mut moved = Vec::new();
    let mut move_all = || {
        for name in beside_store(store).filter(|role| is_missing(*role)).map(Role::file_name) {
            staged.rename(name, repo, name, Existing::Refuse)?;
            moved.push(name);
        }
        repo.sync()?;
        staged.rename(last, repo, last, Existing::Refuse)
    };
    let result = move_all();
    // On failure, take the moved files back, unless another restore has finished meanwhile and now relies on them. A
    // rerun accepts any that stay.
    if result.is_err() && matches!(repo.stat(last), Ok(None)) {
        moved.into_iter().for_each(|name| drop(repo.remove_file(name)));
    }
    Ok(result?)
}

/// The files that lie in the repository's own folder, other than the pack.
fn beside_store(store: &str) -> impl Iterator<Item = Role> {
    Role::REPLACED.into_iter().filter(move |role| role.path(store) == role.file_name())
}

/// The files that a killed [`move_into`] may have left in `repo`. Any other entry means that `repo` is not empty.
fn leftovers(repo: &Dir, store: &str) -> Result<Vec<(Role, View)>> {
    let entries = repo.entries()?.into_iter().filter(|(name, _)| !is_temporary(name) && name != "lost+found");
    entries
        .map(|(name, kind)| match beside_store(store).find(|role| name == role.file_name() && kind == Kind::File) {
            Some(role) => Ok((role, View::of_file(repo.open_file(&name)?)?)),
            None => Err(Error::not_empty(repo.path(), &format!("it holds {name:?}"))),
        })
        .collect()
}

/// Checks that each leftover has exactly the content that this restore would give it.
fn check_leftovers(leftovers: &[(Role, View)], joined: &Joined, repo: &Path, control: &Control) -> Result<()> {
    for (role, found) in leftovers {
        if !joined.state.trimmed(*role).map_or(Ok(false), |bytes| bytes.equals(found, control))? {
            return Err(Error::not_empty(repo, &format!("it holds another {}", role.file_name())));
        }
    }
    Ok(())
}
