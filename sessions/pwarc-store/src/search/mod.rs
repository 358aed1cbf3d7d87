//! Search over live and archived sessions.

mod prefilter;
mod query;

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use agent_session::{Block, Detail, Lines, Message, Role};
use pwarc_core::fs::{Dir, File};
use pwarc_core::{Control, Pipeline};
use regex::bytes::Regex;

use self::prefilter::Prefilter;
pub use self::query::Query;
use crate::catalog::text::{Passage, each_passage, is_covered};
use crate::catalog::{Catalog, Frames, TextReader};
use crate::session::newest_first;
use crate::{Error, Problem, Result, Session, Store, live};

/// About how many bytes of sessions a thread takes at a time.
const BATCH: u64 = 8 << 20;

/// The answer to [`Store::search`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The sessions that match, latest activity first.
    pub matches: Vec<Match>,
    /// What could not be searched.
    pub problems: Vec<Problem>,
}

/// A session that matches.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Match {
    /// The session.
    pub session: Session,
    /// Its first hits, in the file's order.
    pub hits: Vec<Hit>,
    /// Whether it has more than the query keeps.
    pub more: bool,
}

/// A block of a message that matches.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// Where the message's line starts. [`index_of`](agent_session::Transcript::index_of) of the session's
    /// [conversation](Store::conversation) finds it, always in [`Branch::All`](agent_session::Branch::All).
    pub offset: u64,
    /// Who the message is from.
    pub role: Role,
    /// The block's [kind](Block::kind).
    pub kind: &'static str,
    /// The time of the message, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The words around the block's first match, on one line. Untrusted text.
    pub snippet: String,
    /// The byte ranges of `snippet` that match.
    pub highlights: Vec<Range<usize>>,
}

/// What became of one session: its index in the catalog, and its hits with one more than are kept.
type Outcome = (usize, Result<Vec<Hit>>);

impl Store {
    /// Searches the sessions' decoded text, so that it does not matter how JSON spells it.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) for an empty or wrong pattern, or as for [`list`](Self::list).
    pub fn search(&self, query: &Query, control: &Control) -> Result<Found> {
        let (regex, prefilter) = query.compile()?;
        let Catalog { sessions, mut problems, .. } = self.catalog(control)?;
        let search = Search { store: self, sessions: &sessions, control, matcher: Matcher { query, regex, prefilter } };
        let wanted = |&index: &usize| query.filter.accepts(&sessions[index]) && !sessions[index].is_damaged();
        let mut wanted: Vec<_> = (0..sessions.len()).filter(wanted).collect();
        let mut outcomes = Vec::new();
        if !query.all {
            wanted = search.in_cache(wanted, &mut outcomes)?;
        }
        search.in_originals(wanted, &mut outcomes)?;

        let (mut sessions, mut matches): (Vec<_>, _) = (sessions, Vec::new());
        for (index, outcome) in outcomes {
            let session = std::mem::take(&mut sessions[index]);
            match outcome {
                Ok(mut hits) => {
                    let more = hits.len() > query.max_hits;
                    hits.truncate(query.max_hits);
                    matches.push(Match { session, hits, more });
                }
                Err(error) => {
                    let path =
                        session.archived.map_or(session.path, |place| self.layout.packages().join(&*place.package));
                    problems.push(Problem { path, error: error.unless_cancelled()? });
                }
            }
        }
        matches.sort_unstable_by(|a, b| newest_first(&a.session, &b.session));
        Ok(Found { matches, problems })
    }
}

struct Search<'a> {
    store: &'a Store,
    sessions: &'a [Session],
    control: &'a Control,
    matcher: Matcher<'a>,
}

impl Search<'_> {
    /// Searches the cached text of the sessions `wanted`, and gives back those that have none.
    fn in_cache(&self, mut wanted: Vec<usize>, outcomes: &mut Vec<Outcome>) -> Result<Vec<usize>> {
        let dir = Dir::open(self.store.layout.catalog(), self.control).ok();
        wanted.sort_unstable_by_key(|&index| self.sessions[index].text.map(|text| (text.shard, text.span.start())));
        let init = || (self.matcher.clone(), TextReader::new(dir.as_ref()), Frames::default());
        let work = |(matcher, texts, frames): &mut (Matcher<'_>, TextReader<'_>, Frames), batch: &[usize]| {
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for &index in batch {
                let (text, mut hits) = (self.sessions[index].text, Vec::new());
                let stored = text.and_then(|text| texts.read(text));
                match stored.and_then(|text| each_passage(&text, frames, |at| matcher.add(at, "text", &mut hits))) {
                    Some(()) if hits.is_empty() => {}
                    Some(()) => found.push((index, Ok(hits))),
                    None => missing.push(index),
                }
            }
            Ok::<_, Error>((found, missing))
        };
        let mut left = Vec::new();
        Pipeline::new(self.control).run(
            self.batches(&wanted).map(Ok),
            |_| 0,
            init,
            work,
            |(found, missing)| {
                outcomes.extend(found);
                left.extend(missing);
                Ok(())
            },
        )?;
        let mut spoilt: Vec<_> = left.iter().filter_map(|&index| Some(self.sessions[index].text?.shard)).collect();
        spoilt.dedup();
        for (dir, shard) in dir.iter().flat_map(|dir| spoilt.iter().map(move |shard| (dir, shard))) {
            // The next call rebuilds it. If it stays, the next search is as slow as this one, and as right.
            let _ = dir.remove_file(shard.file_name());
        }
        Ok(left)
    }

    /// Searches the files and packages of the sessions `wanted`.
    fn in_originals(&self, wanted: Vec<usize>, outcomes: &mut Vec<Outcome>) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        self.control.begin("searching", wanted.iter().map(|&index| self.sessions[index].size).sum());
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for index in wanted {
            places.entry(self.sessions[index].archived.as_ref().map(|place| &place.package)).or_default().push(index);
        }
        let live = places.remove(&None).unwrap_or_default();
        let jobs = places.iter().map(|(name, indexes)| (*name, &indexes[..]));
        let jobs = jobs.chain(self.batches(&live).map(|batch| (None, batch)));
        let work = |matcher: &mut Matcher<'_>, (package, indexes): (Option<&Arc<str>>, &[usize])| {
            let in_file = |&index: &usize| (index, self.in_file(matcher, &self.sessions[index]));
            match package.map(|name| self.in_package(name, indexes)) {
                None => Ok(indexes.iter().map(in_file).collect()),
                Some(found) => found.or_else(|error| Ok(vec![(indexes[0], Err(error.unless_cancelled()?))])),
            }
        };
        Pipeline::new(self.control).run(
            jobs.map(Ok),
            |_| 0,
            || self.matcher.clone(),
            work,
            |found: Vec<Outcome>| {
                outcomes.extend(found.into_iter().filter(|(_, hits)| !hits.as_ref().is_ok_and(Vec::is_empty)));
                Ok::<_, Error>(())
            },
        )
    }

    fn in_file(&self, matcher: &Matcher<'_>, session: &Session) -> Result<Vec<Hit>> {
        let file = File::open(&session.path, self.control)?;
        matcher.in_lines(session, live::content(&file)?, self.control)
    }

    fn in_package(&self, name: &Arc<str>, wanted: &[usize]) -> Result<Vec<Outcome>> {
        let quiet = self.control.without_progress();
        let package = self.store.open_package(name, &quiet)?;
        let entries = package.indexes_of(wanted.iter().map(|&index| &self.sessions[index]))?;
        let by_entry: BTreeMap<_, _> = entries.into_iter().zip(wanted.iter().copied()).collect();
        let search = |matcher: &mut Matcher<'_>, entry: usize, reader: &mut dyn BufRead| {
            let hits = matcher.in_lines(&self.sessions[by_entry[&entry]], &mut *reader, self.control)?;
            // Hits count only once the rest has been read, and the whole is known to be sound.
            crate::read::copy(reader, &mut io::sink(), self.control)?;
            Ok(hits)
        };
        let entries: Vec<_> = by_entry.keys().copied().collect();
        let found = package.read_each(&entries, || self.matcher.clone(), search)?;
        Ok(found.into_iter().map(|(entry, hits)| (by_entry[&entry], hits)).collect())
    }

    fn batches<'b>(&self, indexes: &'b [usize]) -> impl Iterator<Item = &'b [usize]> {
        let mut bytes = 0;
        indexes.split_inclusive(move |&index| {
            // Opening a session costs about as much as reading this much of one.
            bytes += self.sessions[index].size + (32 << 10);
            bytes >= BATCH && std::mem::take(&mut bytes) > 0
        })
    }
}

/// Each thread has its own, because threads that share a regex contend for its scratch space.
#[derive(Clone)]
struct Matcher<'a> {
    query: &'a Query,
    regex: Regex,
    prefilter: Option<Prefilter>,
}

impl Matcher<'_> {
    /// Adds a hit if `passage` matches, and breaks once there is one more than the query keeps.
    fn add(&self, passage: Passage<'_>, kind: &'static str, hits: &mut Vec<Hit>) -> ControlFlow<()> {
        if let Some(found) = self.regex.find(passage.text) {
            let (snippet, highlights) = query::snippet(&self.regex, passage.text, found.range());
            let Passage { offset, role, time, .. } = passage;
            hits.push(Hit { offset, role, kind, time, snippet, highlights });
        }
        if hits.len() > self.query.max_hits { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn in_lines(&self, session: &Session, reader: impl BufRead, control: &Control) -> Result<Vec<Hit>> {
        let (mut lines, mut hits) = (Lines::new(reader), Vec::new());
        let detail = if self.query.all { Detail::Full } else { Detail::Text };
        'lines: while let (Some(agent), Some(line)) = (session.agent, lines.next_line()?) {
            control.check()?;
            if self.prefilter.as_ref().is_some_and(|prefilter| !prefilter.may_match(line.bytes)) {
                continue;
            }
            let Some(message) = Message::of(agent, &line, detail) else { continue };
            let covered = |block: &&Block| self.query.all || (is_covered(&message) && matches!(block, Block::Text(_)));
            for block in message.blocks.iter().filter(covered) {
                let Some(text) = block.text().map(str::as_bytes) else { continue };
                let passage = Passage { offset: line.offset, role: message.role, time: message.time, text };
                if self.add(passage, block.kind(), &mut hits).is_break() {
                    break 'lines;
                }
            }
        }
        control.advance(session.size)?;
        Ok(hits)
    }
}
