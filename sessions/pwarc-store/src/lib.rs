#![doc = include_str!("../README.md")]

mod archive;
mod archived_files;
mod cache;
mod catalog;
mod companions;
mod delete;
mod error;
mod kinship;
mod layout;
mod live;
pub mod pack;
mod package;
mod pi_web_index;
mod read;
mod restore;
mod search;
mod session;
mod settings;
mod store;

pub use archive::{ArchiveOptions, ArchivePlan, ArchiveReport, Reason, Skipped};
pub use archived_files::ArchivedFiles;
pub use cache::CacheUsage;
pub use delete::DeleteReport;
pub use error::{Error, ErrorKind, Result};
pub use read::Conversation;
pub use restore::{Outcome, RestoreReport, Restored};
pub use search::{Found, Hit, Match, Query};
pub use session::{Archived, Failure, Filter, Problem, Session};
pub use settings::Settings;
pub use store::{Listing, Status, Store, StoreOptions, Total};
