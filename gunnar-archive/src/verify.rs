//! Checks archives without restoring them.

use pwarc_core::Control;

use crate::archive::Archive;
use crate::chain::Chain;
use crate::error::{Error, ErrorKind, Result};
use crate::finding::Finding;

/// What [`Archive::verify`] found in one archive.
#[derive(Debug)]
#[must_use = "damage is reported here, and not as an error"]
#[non_exhaustive]
pub struct Verification {
    /// The length of all payloads.
    pub bytes: u64,
    /// Each fault: digests that do not match, or a [finding that is damage](Finding::is_damage).
    pub damage: Vec<Error>,
    /// What else is odd about the repository in the archive.
    pub findings: Vec<Finding>,
}

impl Verification {
    /// Whether there is no damage.
    pub fn is_sound(&self) -> bool {
        self.damage.is_empty()
    }
}

impl Archive {
    /// Checks both digests of this archive, and the logs inside it. To check that several archives form one history,
    /// use [`verify`].
    ///
    /// # Errors
    /// Only if a read fails or the work is cancelled. Damage is in the [`Verification`].
    pub fn verify(&self, control: &Control) -> Result<Verification> {
        let mut verification =
            Verification { bytes: self.table.payload_len(), damage: Vec::new(), findings: Vec::new() };
        match verify([self.clone()], control) {
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => return Err(error),
            Err(damage) => verification.damage.push(damage),
            Ok(verified) => {
                for finding in verified.findings {
                    if finding.is_damage() {
                        verification.damage.push(Error::new(ErrorKind::Damaged, finding.to_string()));
                    } else {
                        verification.findings.push(finding);
                    }
                }
            }
        }
        Ok(verification)
    }
}

/// What [`verify`] found in archives that passed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The generation where the chain starts. Unless this is 0, the chain cannot be restored alone, and the checks that
    /// need earlier pack bytes were skipped.
    pub from_generation: u64,
    /// Where it ends.
    pub to_generation: u64,
    /// The length of all payloads.
    pub bytes: u64,
    /// What is odd about the repository that the chain ends in.
    pub findings: Vec<Finding>,
}

impl Verified {
    /// Whether no finding [is damage](Finding::is_damage). The original program can write an archive that has correct
    /// digests and still lacks pushes.
    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(Finding::is_damage)
    }
}

/// Checks both digests of each archive, and that together, in any order, they form one history without a gap.
/// Ask [`Verified::is_sound`] too: an intact archive can hold a damaged repository.
///
/// ```
/// use gunnar_archive::{Archive, Control, ErrorKind, archive_out_to, verify};
///
/// # let repo = tempfile::tempdir()?;
/// # std::fs::write(repo.path().join("objects.pack"), "pushes")?;
/// let mut bytes = Vec::new();
/// archive_out_to(repo.path(), &mut bytes, 0)?;
/// assert_eq!(verify([Archive::from_source(bytes.clone())?], &Control::new())?.to_generation, 6);
///
/// *bytes.last_mut().unwrap() ^= 1;
/// let error = verify([Archive::from_source(bytes)?], &Control::new()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Damaged);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Damaged`](crate::ErrorKind::Damaged) names each damaged segment of the first bad archive;
/// [`Watermark`](crate::ErrorKind::Watermark) is a gap, and [`Rewritten`](crate::ErrorKind::Rewritten) a fork.
pub fn verify(archives: impl IntoIterator<Item = Archive>, control: &Control) -> Result<Verified> {
    let chain = Chain::new(archives)?;
    let from_generation = chain.start();
    let to_generation = chain.end();
    let bytes = chain.payload_len();
    Ok(Verified { from_generation, to_generation, bytes, findings: chain.read_alone(None, control)?.findings })
}
