//! A lossless reader for Pi, Claude Code and Codex sessions.

pub mod open;
pub mod places;
pub mod record;
