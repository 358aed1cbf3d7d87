//! The name of a rollout file: `rollout-<local time>-<thread id>`, followed by `_<page id>` on all but the first page.

use std::path::PathBuf;

use pwarc_core::names::file_name_for;
use pwarc_core::time::{format_iso, parse_iso};

const TIME_LEN: usize = "2026-01-01T00-00-00".len();
const DAY_LEN: usize = "2026-01-01".len();

#[derive(Clone, Copy)]
pub struct RolloutName<'a> {
    time: &'a str,
    pub thread: &'a str,
    pub page: Option<&'a str>,
}

impl<'a> RolloutName<'a> {
    /// Splits a file name that has no ending.
    pub fn parse(stem: &'a str) -> Option<Self> {
        let (time, rest) = stem.strip_prefix("rollout-")?.split_at_checked(TIME_LEN)?;
        let ids = rest.strip_prefix('-').filter(|ids| !ids.is_empty())?;
        // The day becomes the name of a folder, so it has to be a real one.
        parse_iso(&format!("{}T00:00:00Z", time.get(..DAY_LEN)?))?;
        Some(match ids.split_once('_') {
            Some((thread, page)) => Self { time, thread, page: Some(page) },
            None => Self { time, thread: ids, page: None },
        })
    }

    /// A name without an ending for a rollout of `thread`. It keeps the time and the page of an `old` name, and
    /// otherwise has the time `started`.
    pub fn corrected(old: Option<Self>, thread: &str, started: i64) -> String {
        let started = format_iso(started.max(0))[..TIME_LEN].replace(':', "-");
        let time = old.map_or(&*started, |old| old.time);
        let page = old.and_then(|old| old.page).map(|page| format!("_{page}")).unwrap_or_default();
        format!("rollout-{time}-{}{page}", file_name_for(thread.as_bytes()))
    }

    /// The folders for its year, month and day.
    pub fn day_folder(self) -> PathBuf {
        self.time[..DAY_LEN].split('-').collect()
    }
}
