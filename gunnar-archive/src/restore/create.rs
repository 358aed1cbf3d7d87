//! Restores into a folder that holds no store: builds the repository aside, then renames it into place.

use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Existing, Kind, is_temporary, link_stat};

use super::mode::Mode;
use super::stage::{Appender, Stage, write_file};
use crate::chain::{Chain, Joined};
use crate::header::Role;
use crate::view::View;
use crate::{Error, Finding, PACK, Result};

/// The repository's name in the temporary folder.
const STAGED: &str = "repository";

/// `existing` is `repo`, if that is there. It is kept, since it may be a mount point or have been given an owner.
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
    let (home, name) = match (existing, repo.parent(), repo.file_name()) {
        (Some(dir), ..) => (dir, None),
        (None, Some(parent), Some(name)) => (Dir::create(parent, control)?, Some(name)),
        _ => return Err(io::Error::new(io::ErrorKind::NotFound, format!("{} names no folder", repo.display())).into()),
    };
    let temporary = home.temp_dir()?;
    let findings = {
        let staged = temporary.dir().create_dir(STAGED)?;
        let joined = build(chain, temporary.dir(), &staged, &store)?;
        check_leftovers(&leftovers, &joined, repo, control)?;
        control.check()?;
        if name.is_none() {
            move_into(&staged, &home, &store, &joined, &leftovers)?;
        }
        joined.findings
    };
    // Every handle below the staged folder is closed by now, without which Windows would not rename it.
    if let Some(name) = name {
        temporary.dir().rename(STAGED, &home, name, Existing::Refuse)?;
    }
    home.sync()?;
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
    // Closes the pack, whose lock would otherwise travel with it and keep the server out.
    joined.pack = View::default();
    Ok(joined)
}

/// Moves the staged repository's entries into `repo`. The pack goes last: until then there is no store to open.
fn move_into(staged: &Dir, repo: &Dir, store: &str, joined: &Joined, leftovers: &[(Role, View)]) -> Result<()> {
    let is_missing = |role| joined.state.trimmed(role).is_some() && leftovers.iter().all(|(there, _)| *there != role);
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
    // If another restore has finished meanwhile, the files are part of its result. What stays, a rerun accepts.
    if result.is_err() && matches!(repo.stat(last), Ok(None)) {
        moved.into_iter().for_each(|name| drop(repo.remove_file(name)));
    }
    Ok(result?)
}

/// The files that lie in the repository's own folder, other than the pack.
fn beside_store(store: &str) -> impl Iterator<Item = Role> {
    Role::REPLACED.into_iter().filter(move |role| role.path(store) == role.file_name())
}

/// The files that a killed [`move_into`] may have left. Any other entry is in the way.
fn leftovers(repo: &Dir, store: &str) -> Result<Vec<(Role, View)>> {
    let entries = repo.entries()?.into_iter().filter(|(name, _)| !is_temporary(name) && name != "lost+found");
    entries
        .map(|(name, kind)| match beside_store(store).find(|role| name == role.file_name() && kind == Kind::File) {
            Some(role) => Ok((role, View::of_file(repo.open_file(&name)?)?)),
            None => Err(Error::not_empty(repo.path(), &format!("it holds {name:?}"))),
        })
        .collect()
}

fn check_leftovers(leftovers: &[(Role, View)], joined: &Joined, repo: &Path, control: &Control) -> Result<()> {
    for (role, there) in leftovers {
        if !joined.state.trimmed(*role).map_or(Ok(false), |bytes| bytes.equals(there, control))? {
            return Err(Error::not_empty(repo, &format!("it holds another {}", role.file_name())));
        }
    }
    Ok(())
}
