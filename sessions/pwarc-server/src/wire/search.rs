//! The results of a search.

use std::borrow::Cow;

use pwarc_core::time::format_iso;
use serde::Serialize;

use super::session::Session;

/// A session that matches a search, as `{session, hits, more}`.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Match<'a> {
    session: Session<'a>,
    hits: Vec<Hit<'a>>,
    more: bool,
}

impl<'a> From<&'a pwarc_store::Match> for Match<'a> {
    fn from(found: &'a pwarc_store::Match) -> Self {
        Self { session: (&found.session).into(), hits: found.hits.iter().map(Hit::from).collect(), more: found.more }
    }
}

/// A [`Match`] as the command prints it, with `hits` and `more` among the keys of the session.
#[derive(Debug, Serialize)]
pub struct FlatMatch<'a> {
    #[serde(flatten)]
    session: Session<'a>,
    hits: Vec<Hit<'a>>,
    more: bool,
}

impl<'a> From<&'a pwarc_store::Match> for FlatMatch<'a> {
    fn from(found: &'a pwarc_store::Match) -> Self {
        let Match { session, hits, more } = found.into();
        Self { session, hits, more }
    }
}

/// One place in a session that matches.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Hit<'a> {
    at: u64,
    /// The command's name for `at`.
    offset: u64,
    role: &'static str,
    kind: &'static str,
    timestamp: Option<String>,
    snippet: &'a str,
    /// The byte ranges of `snippet` that match.
    highlights: Vec<[usize; 2]>,
    /// The snippet cut at those ranges, for clients that do not count text in bytes. Every second part is a match.
    parts: Vec<&'a str>,
    /// The subagent's file or companion file that it is in, if it is not in the conversation itself.
    file: Option<Cow<'a, str>>,
}

impl<'a> From<&'a pwarc_store::Hit> for Hit<'a> {
    fn from(hit: &'a pwarc_store::Hit) -> Self {
        let highlights: Vec<_> = hit.highlights.iter().map(|range| [range.start, range.end]).collect();
        let cuts = [&[0], highlights.as_flattened(), &[hit.snippet.len()]].concat();
        Self {
            at: hit.offset,
            offset: hit.offset,
            role: hit.role.name(),
            kind: hit.kind,
            timestamp: hit.time.map(format_iso),
            snippet: &hit.snippet,
            highlights,
            file: hit.file.as_ref().map(|path| path.to_string_lossy()),
            parts: cuts.windows(2).map(|pair| hit.snippet.get(pair[0]..pair[1]).unwrap_or_default()).collect(),
        }
    }
}
