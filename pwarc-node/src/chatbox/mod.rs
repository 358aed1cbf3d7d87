//! The calls for Chatbox backups.

pub mod read;
mod source;
pub mod write;
