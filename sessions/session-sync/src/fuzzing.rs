//! The private parsers, on bytes, for a fuzzer that would otherwise reach them only through the disk. No stable API.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use pwarc_core::json::parse_settings;

use crate::disk::conflicts::ConflictRecord;
use crate::disk::edits::StoredEdits;
use crate::disk::files::{json_line, parse_json};
use crate::disk::journal::Journal;
use crate::disk::state::Index;
use crate::disk::tombstones::StoredTombstone;
use crate::git::Changes;
use crate::merge::{Baseline, Merge, Session};
use crate::{Config, DeletionConflict, Environment};

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    parse_json(bytes, Path::new("state"), "").ok()
}

fn is_stable<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<bool> {
    let written = json_line(&parse::<T>(bytes)?);
    Some(parse::<T>(&written).is_some_and(|again| json_line(&again) == written))
}

/// How many parsers [`state`] has.
pub const PARSERS: u8 = 7;

/// Gives `bytes` to the parser of one kind of state, and uses a baseline or tombstone in a merge of the two sessions.
/// Says whether the result is consistent with what is written, or `None` if the bytes are refused.
pub fn state(parser: u8, bytes: &[u8], [local, mirror]: &[Session<'_>; 2]) -> Option<bool> {
    match parser % PARSERS {
        0 => is_stable::<Index>(bytes),
        1 => is_stable::<Journal>(bytes),
        2 => is_stable::<ConflictRecord>(bytes),
        3 => parse(bytes).and_then(StoredTombstone::into_tombstone).map(|tombstone| {
            let _ = Merge::new().without(&tombstone.marks, DeletionConflict::default()).run(local, mirror);
            parse(&tombstone.to_bytes("file")).and_then(StoredTombstone::into_tombstone) == Some(tombstone)
        }),
        4 => Baseline::from_bytes(bytes).map(|baseline| {
            let removed = baseline.gaps(local, Some(mirror)).removed;
            let merge = Merge::new().with_baseline(&baseline).without(&removed, DeletionConflict::default());
            let _ = merge.run(local, mirror).map(|merged| Baseline::after(Some(&baseline), Some(local), &merged));
            baseline.to_bytes() == bytes
        }),
        5 => is_stable::<StoredEdits>(bytes),
        _ => Changes::parse(bytes)
            .map(|changes| changes.managed_paths(&["P".into()].into()).count() <= bytes.split(|&it| it == 0).count()),
    }
}

/// The defaults with the configuration file `bytes` laid over them, if that is a valid one.
pub fn config(bytes: &[u8], environment: &Environment) -> Option<Config> {
    let mut config = Config::new("/mirror");
    let path = Path::new("config.json");
    config.overlay(&parse_settings(bytes, path).ok()?, path, environment).ok().map(|()| config)
}
