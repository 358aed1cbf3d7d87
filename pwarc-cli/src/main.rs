//! The pwarc command: compact, verifiable archives of sessions, git stores and chats.
fn main() {}
