//! Restores a chain, whole or not at all.

mod create;
mod extend;
mod mode;
mod stage;

use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Dir, optional};

use self::mode::Mode;
use crate::archive::Archive;
use crate::chain::Chain;
use crate::error::{Result, refuse};
use crate::finding::Finding;
use crate::header::PACK;
use crate::input::Input;
use crate::store;

/// What a restore did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArchiveInReceipt {
    /// The repository's folder.
    pub repo_dir: PathBuf,
    /// The length of its pack now.
    pub to_generation: u64,
    /// The length of all payloads, the logs included.
    pub bytes_in: u64,
    /// The names of the segments, in order.
    pub restored: Vec<String>,
    /// False if the repository already held exactly this.
    pub changed: bool,
    /// What was odd about the archives or the target.
    pub findings: Vec<Finding>,
}

/// Restores one archive, or a chain in any order, into the folder `repo`.
///
/// A chain with a full archive needs a folder that is missing, empty or an empty store. Increments need the store that
/// they continue, and take its lock. What the store already holds is compared and skipped, so the same call can be
/// made again: after a kill, after a full disk, or with a chain that has grown.
///
/// ```
/// use gunnar_archive::{Control, Input, archive_out_to, restore};
///
/// # let repo = tempfile::tempdir()?;
/// # let copy = tempfile::tempdir()?;
/// # std::fs::write(repo.path().join("objects.pack"), "pushes")?;
/// let mut pipe = Vec::new();
/// archive_out_to(repo.path(), &mut pipe, 0)?;
/// let receipt = restore([Input::from_reader(&pipe[..])?], &copy, &Control::new())?;
/// assert_eq!(receipt.restored, ["objects.pack"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// As for [`verify`](crate::verify); also if the target is in use, is in the way, or has another history. It then
/// holds what it held before.
pub fn restore<'a>(
    inputs: impl IntoIterator<Item = impl Into<Input<'a>>>,
    repo: impl AsRef<Path>,
    control: &Control,
) -> Result<ArchiveInReceipt> {
    run(Chain::new(inputs)?, repo.as_ref(), Mode::Restore, control)
}

/// Makes every check of [`restore`] and gives its receipt, but writes nothing.
///
/// # Errors
/// As for [`restore`].
pub fn check_restore(
    archives: impl IntoIterator<Item = Archive>,
    repo: impl AsRef<Path>,
    control: &Control,
) -> Result<ArchiveInReceipt> {
    run(Chain::new(archives)?, repo.as_ref(), Mode::DryRun, control)
}

fn run(chain: Chain<'_>, repo: &Path, mode: Mode, control: &Control) -> Result<ArchiveInReceipt> {
    let to_generation = chain.end();
    let bytes_in = chain.payload_len();
    let mut restored = Vec::new();
    for segment in chain.tables().flat_map(|table| &table.header.segments) {
        if !restored.contains(&segment.name) {
            restored.push(segment.name.clone());
        }
    }
    let dir = optional(Dir::open(repo, control))?;
    let folder = if dir.is_some() { store::search(repo, control)? } else { None };
    if mode == Mode::Restore {
        // A killed restore may have left its temporary folder in any of these three.
        let parent = repo.parent().filter(|_| chain.start() == 0).map(Path::to_owned);
        let store_dir = folder.as_ref().map(|folder| repo.join(folder));
        for path in [parent, Some(repo.to_owned()), store_dir].into_iter().flatten() {
            // A failed sweep must not stop the restore: the folder may be missing, or hold another user's leftovers.
            let _ = Dir::open(path, control).and_then(|dir| dir.sweep());
        }
    }
    let (changed, findings) = match (dir, folder) {
        (Some(dir), Some(folder)) => extend::run(chain, &dir, &store::portable_name(repo, &folder)?, mode)?,
        (dir, _) if chain.start() == 0 => (true, create::run(chain, repo, dir, mode, control)?),
        _ => refuse!(
            NoStore,
            "{} is an increment, which is applied to an existing store, but there is no {PACK} under {}; give the \
             full archive too",
            chain.first().name,
            repo.display()
        ),
    };
    Ok(ArchiveInReceipt { repo_dir: repo.to_owned(), to_generation, bytes_in, restored, changed, findings })
}
