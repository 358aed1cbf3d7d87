//! The private parsers, on bytes, for a fuzzer that would otherwise reach them only through the disk. No stable API.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::parse_object;
use crate::disk::conflicts::Record;
use crate::disk::journal::Journal;
use crate::disk::state::Index;
use crate::disk::tombstones::Stored;
use crate::disk::{json_line, parse_json};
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
pub const PARSERS: u8 = 6;

/// Gives `bytes` to the parser of one kind of state, and uses a baseline or tombstone in a merge of the two sessions.
/// Says whether the result is consistent with what is written, or `None` if the bytes are refused.
pub fn state(parser: u8, bytes: &[u8], [local, external]: &[Session<'_>; 2]) -> Option<bool> {
    match parser % PARSERS {
        0 => is_stable::<Index>(bytes),
        1 => is_stable::<Journal>(bytes),
        2 => is_stable::<Record>(bytes),
        3 => parse(bytes).and_then(Stored::into_tombstone).map(|tombstone| {
            let _ = Merge::new().without(&tombstone.marks, DeletionConflict::default()).run(local, external);
            parse(&tombstone.encode("file").1).and_then(Stored::into_tombstone) == Some(tombstone)
        }),
        4 => Baseline::from_bytes(bytes).map(|baseline| {
            let removed = baseline.gaps(local, Some(external)).removed;
            let merge = Merge::new().with_baseline(&baseline).without(&removed, DeletionConflict::default());
            let _ = merge.run(local, external).map(|merged| Baseline::after(Some(&baseline), Some(local), &merged));
            baseline.to_bytes() == bytes
        }),
        _ => Changes::parse(bytes)
            .map(|changes| changes.count(&["P".into()].into()) <= bytes.split(|&it| it == 0).count()),
    }
}

/// The defaults with the configuration file `bytes` laid over them, if that is a valid one.
pub fn config(bytes: &[u8], environment: &Environment) -> Option<Config> {
    let (mut config, path) = (Config::new("/mirror"), Path::new("config.json"));
    config.overlay(&parse_object(bytes, path).ok()?, path, environment).ok().map(|()| config)
}
