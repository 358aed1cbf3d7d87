//! A lossless reader for Pi, Claude Code and Codex sessions.
