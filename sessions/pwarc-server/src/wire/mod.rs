//! The JSON forms of the store's values. The HTTP API, `pwarc sessions --json` and the npm package use them.
//!
//! Each type borrows the value that it describes, is made with `from` or `new`, and can only be serialized. Keys may be added
//! in later versions, but none is renamed or removed. Where the API and the command have different names for one
//! thing, both keys are written.
//!
//! ```
//! use pwarc_server::{pwarc_store, wire};
//!
//! let totals = [pwarc_store::Total::default()];
//! let rows: Vec<wire::Total> = wire::each(&totals);
//! assert_eq!(serde_json::to_value(rows)?[0]["sizeBytes"], 0);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod change;
mod message;
mod report;
mod search;
mod session;
mod stats;
mod status;

use std::borrow::Cow;
use std::path::PathBuf;

pub use self::change::{ArchivePlan, ArchiveReport, Deletion, Restoration};
pub use self::message::Message;
pub use self::report::{Failure, Restored, Settings, Skipped, Total};
pub use self::search::{FlatMatch, Hit, Match};
pub use self::session::Session;
pub use self::stats::Stats;
pub use self::status::Status;

/// The JSON form of each of `values`.
pub fn each<'a, T, W: From<&'a T>>(values: &'a [T]) -> Vec<W> {
    values.iter().map(W::from).collect()
}

/// Paths as text. Bytes that are not UTF-8 become U+FFFD.
pub fn paths(paths: &[PathBuf]) -> Vec<Cow<'_, str>> {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

/// The message of each file or package that could not be read.
pub fn problems(problems: &[pwarc_store::Problem]) -> Vec<String> {
    problems.iter().map(|problem| problem.error.to_string()).collect()
}
