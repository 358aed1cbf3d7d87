#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod agent;
mod agents;
mod error;
mod facts;
pub mod files;
mod identify;
mod lines;
mod markdown;
mod message;
pub mod open;
mod outline;
pub mod places;
pub mod process;
mod summary;
mod transcript;

pub use agent::{Agent, is_credential_file};
pub use agents::pi::lines as pi;
pub use error::{Error, ErrorKind};
pub use facts::Base;
pub use identify::{HEAD_LEN, Identity, identify};
pub use lines::{Line, Lines, MAX_LINE, split_lines};
pub use message::{Block, Detail, Message, Role};
pub use pwarc_core::{Control, ReadAt};
pub use summary::{Scanner, Summary};
pub use transcript::{Branch, Transcript};
