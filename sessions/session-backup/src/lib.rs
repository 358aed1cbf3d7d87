#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod backup;
mod check;
mod contents;
mod error;
mod forget;
mod index;
mod init;
mod keys;
mod layout;
mod memory;
mod objects;
mod restore;
mod settings;
mod state;
mod vault;

pub use backup::BackupReport;
pub use check::CheckReport;
pub use contents::{BackedUp, Listing};
pub use error::{Error, ErrorKind, Result};
pub use forget::{ForgetPlan, ForgetReport};
pub use init::{InitOptions, InitReport, init};
pub use keys::Key;
pub use memory::{MemoryFile, MemoryOutcome};
pub use pwarc_core::Control;
pub use pwarc_io::encryption::Identity;
pub use pwarc_io::place::{self, Place};
pub use restore::{RestoreReport, Selection};
pub use settings::Settings;
pub use state::last_backup;
pub use vault::Vault;

/// Parses `bytes` as each thing that is read from a place, for fuzzing.
#[doc(hidden)]
pub fn parse_untrusted(bytes: &[u8]) {
    if let Ok(name) = std::str::from_utf8(bytes) {
        layout::check_round_trip(name);
    }
    index::check_round_trip(bytes);
}
