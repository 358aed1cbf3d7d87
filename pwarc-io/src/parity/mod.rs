//! Parity: a small second file, `FILE.parity`, from which damage to `FILE` can be repaired.
//!
//! [`protect`], [`check`] and [`repair`] work on files. [`to_vec`] and [`Parity`] do the same on any [`ReadAt`].
//!
//! A file that differs from its parity is either damaged, or was rewritten on purpose, and "repairing" the second kind
//! would bring back what was removed from it. So the caller, who knows the format, is asked for the file's
//! [`Soundness`] whenever the two differ.
//!
//! ```
//! use pwarc_io::Control;
//! use pwarc_io::parity::{self, Soundness, Verdict};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes.txt");
//! let control = Control::new();
//! std::fs::write(&path, "irreplaceable")?;
//! parity::protect(&path, parity::DEFAULT_PERCENT, &control)?;
//!
//! std::fs::write(&path, "irreplace#ble")?;
//! let report = parity::repair(&path, || Ok(Soundness::Unknown), &control)?;
//! assert_eq!(report.verdict, Verdict::Repairable);
//! assert_eq!(std::fs::read(&path)?, b"irreplaceable");
//! # Ok::<(), pwarc_io::Error>(())
//! ```
//!
//! [`ReadAt`]: crate::ReadAt

mod compare;
mod encode;
mod files;
mod layout;
mod read;
mod report;
mod scan;

pub use encode::{to_vec, write};
pub use files::{check, path_for, protect, repair};
pub use read::{Parity, is_parity};
pub use report::{Report, Soundness, Verdict};

/// The size of the parity, as a percentage of the file's, for a caller with no reason to choose another.
pub const DEFAULT_PERCENT: u32 = 5;

/// What is added to a file's name to give that of its parity.
pub const SUFFIX: &str = ".parity";
