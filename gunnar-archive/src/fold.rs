//! Makes one full archive of a chain.

use std::io::Write;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{AtomicFile, Existing};

use crate::archive::Archive;
use crate::chain::Chain;
use crate::error::{Result, refuse};
use crate::output;
use crate::write::{ArchiveOutReceipt, Draft};

/// Verifies a full archive and its increments, in any order, and writes the one full archive that restores the same
/// repository. Later increments of the chain fit it too. The file appears whole or not at all, so with
/// [`Existing::Replace`] it may be one of `archives`.
///
/// # Errors
/// As for [`verify`](crate::verify); also if no archive is a full one, if the chain ends in a
/// [damaged](crate::Finding::is_damage) repository, or if `path` is a file of a store.
pub fn fold(
    archives: impl IntoIterator<Item = Archive>,
    path: impl AsRef<Path>,
    existing: Existing,
    control: &Control,
) -> Result<ArchiveOutReceipt> {
    let chain = Chain::new(archives)?;
    output::check_output(&path, control)?;
    let out = AtomicFile::create(path, existing, control)?;
    draft(chain, control)?.save(out, control)
}

/// Like [`fold`], to any writer. Nothing is written until the whole chain has passed.
///
/// # Errors
/// As for [`fold`].
pub fn fold_to(
    archives: impl IntoIterator<Item = Archive>,
    mut out: impl Write,
    control: &Control,
) -> Result<ArchiveOutReceipt> {
    draft(Chain::new(archives)?, control)?.stream(&mut out, control)
}

fn draft(chain: Chain<'_>, control: &Control) -> Result<Draft> {
    let from = chain.start();
    let store = chain.store().to_owned();
    if from > 0 {
        refuse!(Watermark, "{} starts at watermark {from}: a fold needs the full archive too", chain.first().name);
    }
    let joined = chain.read_alone(None, control)?;
    if let Some(damage) = joined.findings.iter().find(|finding| finding.is_damage()) {
        refuse!(Damaged, "a chain that ends with {} cannot be folded: {damage}", joined.state.name);
    }
    Draft::new(&store, &joined.state, &joined.pack, 0, joined.findings)
}
