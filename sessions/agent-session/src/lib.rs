#![doc = include_str!("../README.md")]

mod claude;
mod codex;
mod error;
mod facts;
mod identify;
mod lines;
mod markdown;
mod message;
pub mod open;
mod outline;
pub mod pi;
pub mod places;
mod summary;
mod transcript;

pub use error::{Error, ErrorKind};
pub use identify::{Agent, HEAD_LEN, Identity, identify};
pub use lines::{Line, Lines, MAX_LINE, split_lines};
pub use message::{Block, Detail, Message, Role};
pub use summary::{Scanner, Summary};
pub use transcript::{Branch, Transcript};
