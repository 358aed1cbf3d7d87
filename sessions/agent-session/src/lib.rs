#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod agent;
mod agents;
mod branches;
mod content;
mod edits;
mod error;
mod facts;
pub mod files;
mod identify;
mod key;
mod lines;
#[cfg(feature = "markdown")]
mod markdown;
mod message;
pub mod open;
mod outline;
pub mod places;
pub mod process;
mod prompt;
mod record;
mod repeats;
mod scanner;
mod summary;
mod surrogates;
mod title;
mod transcript;
mod usage;

pub use agent::{Agent, is_credential_file};
pub use agents::pi::lines as pi;
pub use branches::Branch;
pub use error::{Error, ErrorKind};
pub use facts::Base;
pub use identify::{HEAD_LEN, Identity, identify};
pub use lines::{Line, Lines, MAX_LINE, split_lines};
#[cfg(feature = "markdown")]
pub use markdown::MarkdownOptions;
pub use message::{Block, Detail, Edit, Message, Role};
pub use pwarc_core::fs::{File, Kind, Stat};
pub use pwarc_core::json::{Json, Text};
pub use pwarc_core::{Cancelled, Control, ReadAt, Span};
pub use scanner::Scanner;
pub use summary::Summary;
pub use surrogates::restore_surrogates;
pub use transcript::Transcript;
pub use usage::{Requests, Tokens, Usage};
