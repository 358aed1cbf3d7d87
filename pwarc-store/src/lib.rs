//! Archive, search and restore AI agent sessions in a folder of .pwarc packages.

pub mod pack;
