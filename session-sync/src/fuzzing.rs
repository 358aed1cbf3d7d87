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

/// Gives `bytes` to the parser of each state file, and uses what they accept in a merge of the two sessions. Says
/// whether that reads back as it is written, or `None` if no parser accepts them.
pub fn state(bytes: &[u8], local: &Session<'_>, external: &Session<'_>) -> Option<bool> {
    let tombstone = parse(bytes).and_then(Stored::into_tombstone).map(|tombstone| {
        let _ = Merge::new().without(&tombstone.marks, DeletionConflict::default()).run(local, external);
        parse(&tombstone.encode("file").1).and_then(Stored::into_tombstone) == Some(tombstone)
    });
    let baseline = Baseline::from_bytes(bytes).map(|baseline| {
        let removed = baseline.gaps(local, external).removed;
        let merge = Merge::new().with_baseline(&baseline).without(&removed, DeletionConflict::default());
        let _ = merge.run(local, external).map(|merged| Baseline::after(Some(&baseline), Some(local), &merged));
        baseline.to_bytes() == bytes
    });
    let others = [is_stable::<Index>(bytes), is_stable::<Journal>(bytes), is_stable::<Record>(bytes)];
    [tombstone, baseline].into_iter().chain(others).flatten().min()
}

/// The defaults with the configuration file `bytes` laid over them, if that is a valid one.
pub fn config(bytes: &[u8], environment: &Environment) -> Option<Config> {
    let (mut config, path) = (Config::new("/mirror"), Path::new("config.json"));
    config.overlay(&parse_object(bytes, path).ok()?, path, environment).ok().map(|()| config)
}

/// How many managed files of `project` the output of `git status` lists.
pub fn git_status(bytes: &[u8], project: &str) -> Option<usize> {
    Changes::parse(bytes).map(|changes| changes.count(&[project.to_owned()].into()))
}
