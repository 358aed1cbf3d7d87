//! Search over live and archived sessions.

mod prefilter;
mod query;

use std::io::{self, BufRead};
use std::ops::{ControlFlow, Range};

use agent_session::{Block, Detail, Lines, Message, Role};
use pwarc_core::fs::{Dir, File};
use pwarc_core::{Control, Pipeline};
use regex::bytes::Regex;

use self::prefilter::Prefilter;
pub use self::query::Query;
use crate::catalog::frames::Frames;
use crate::catalog::shard::TextReader;
use crate::catalog::text::{Passage, each_passage, is_covered};
use crate::content::{copy, lines_in, lines_of};
use crate::error::{Error, Problem, Result};
use crate::file_row::FileRow;
use crate::package::by_package;
use crate::session::{Session, newest_first};
use crate::store::Store;

/// How often a search starts over when other processes keep moving sessions under it.
const MAX_LOOKS: usize = 20;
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

/// One file to search.
#[derive(Clone, Copy)]
struct Target<'a> {
    /// The index of its session.
    session: usize,
    file: &'a FileRow,
    /// Where it starts in the session's conversation.
    offset: u64,
}

/// The hits in one file, with one more than are kept.
type Outcome<'a> = (Target<'a>, Result<Vec<Hit>>);

impl Store {
    /// Searches the sessions' decoded text, so that it does not matter how JSON spells it.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) for an empty or wrong pattern, or as for [`list`](Self::list).
    pub fn search(&self, query: &Query, control: &Control) -> Result<Found> {
        let mut found = self.search_once(query, control)?;
        for _ in 1..MAX_LOOKS {
            if !found.problems.iter().any(|problem| problem.error.is_gone()) {
                break;
            }
            found = self.search_once(query, control)?;
        }
        Ok(found)
    }

    fn search_once(&self, query: &Query, control: &Control) -> Result<Found> {
        let (regex, prefilter) = query.compile()?;
        let catalog = self.catalog_for(&query.filter, control)?;
        let sessions = catalog.sessions;
        let mut problems = catalog.problems;
        let mut targets = Vec::new();
        for (index, session) in sessions.iter().enumerate() {
            if query.filter.accepts(session, &self.home) && !session.is_damaged() {
                let own = session.files.pieces().into_iter().filter(|piece| !piece.is_inherited);
                targets.extend(own.map(|piece| Target { session: index, file: piece.file, offset: piece.offset }));
            }
        }
        let search = Search { store: self, control, matcher: Matcher { query, regex, prefilter } };
        let mut outcomes = Vec::new();
        if !query.all {
            targets = search.in_cache(targets, &mut outcomes)?;
        }
        search.in_originals(targets, &mut outcomes)?;
        outcomes.sort_by_key(|(target, _)| (target.session, target.offset));

        let mut matches = Vec::<Match>::new();
        let mut last_session = None;
        for (target, outcome) in outcomes {
            match outcome {
                Ok(hits) if hits.is_empty() => {}
                Ok(hits) => {
                    if last_session.replace(target.session) != Some(target.session) {
                        matches.push(Match {
                            session: sessions[target.session].clone(),
                            hits: Vec::new(),
                            more: false,
                        });
                    }
                    let hits = hits.into_iter().map(|hit| Hit { offset: hit.offset + target.offset, ..hit });
                    if let Some(found) = matches.last_mut() {
                        found.hits.extend(hits);
                        found.more |= found.hits.len() > query.max_hits;
                        found.hits.truncate(query.max_hits);
                    }
                }
                Err(error) => {
                    let package = target.file.stored().map(|stored| self.layout.packages().join(&*stored.package));
                    let path = package.unwrap_or_else(|| target.file.path.clone());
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
    control: &'a Control,
    matcher: Matcher<'a>,
}

impl Search<'_> {
    /// Searches the cached text of `targets`, and gives back those that have none.
    fn in_cache<'t>(&self, mut targets: Vec<Target<'t>>, outcomes: &mut Vec<Outcome<'t>>) -> Result<Vec<Target<'t>>> {
        let dir = Dir::open(self.store.layout.catalog(), self.control).ok();
        targets.sort_unstable_by_key(|target| target.file.text.map(|text| (text.shard, text.span.start())));
        let new_state = || (self.matcher.clone(), TextReader::new(dir.as_ref()), Frames::default());
        let work = |(matcher, texts, frames): &mut (Matcher<'_>, TextReader<'_>, Frames), batch: &[Target<'t>]| {
            let mut found = Vec::new();
            let mut missing = Vec::new();
            for &target in batch {
                let mut hits = Vec::new();
                let stored = target.file.text.and_then(|text| texts.read(text));
                match stored.and_then(|text| each_passage(&text, frames, |at| matcher.add(at, "text", &mut hits))) {
                    Some(()) if hits.is_empty() => {}
                    Some(()) => found.push((target, Ok(hits))),
                    None => missing.push(target),
                }
            }
            Ok::<_, Error>((found, missing))
        };
        let mut left = Vec::new();
        Pipeline::new(self.control).jobs(batches(&targets)).worker_state(new_state).run(work, |(found, missing)| {
            outcomes.extend(found);
            left.extend(missing);
            Ok(())
        })?;
        let mut spoilt: Vec<_> = left.iter().filter_map(|target| Some(target.file.text?.shard)).collect();
        spoilt.dedup();
        for (dir, shard) in dir.iter().flat_map(|dir| spoilt.iter().map(move |shard| (dir, shard))) {
            // The next call rebuilds it. If it stays, the next search is as slow as this one, and as right.
            let _ = dir.remove_file(shard.file_name());
        }
        Ok(left)
    }

    /// Searches the live files and the packages of `targets`.
    fn in_originals<'t>(&self, targets: Vec<Target<'t>>, outcomes: &mut Vec<Outcome<'t>>) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        self.control.begin("searching", targets.iter().map(|target| target.file.size).sum());
        let (archived, live): (Vec<_>, Vec<_>) = targets.into_iter().partition(|target| target.file.is_archived());
        let packages = by_package(archived, |target| target.file);
        let jobs = packages.values().map(Vec::as_slice).chain(batches(&live));
        let work = |matcher: &mut Matcher<'_>, targets: &[Target<'t>]| {
            let found = if targets[0].file.is_archived() {
                self.in_package(targets)?
            } else {
                targets.iter().map(|target| self.in_live_file(matcher, target.file)).collect()
            };
            Ok::<_, Error>(targets.iter().copied().zip(found).collect::<Vec<_>>())
        };
        Pipeline::new(self.control).jobs(jobs).worker_state(|| self.matcher.clone()).run(work, |found| {
            outcomes.extend(found);
            Ok(())
        })
    }

    fn in_live_file(&self, matcher: &Matcher<'_>, file: &FileRow) -> Result<Vec<Hit>> {
        matcher.in_lines(file, lines_of(&File::open(&file.path, self.control)?)?, self.control)
    }

    fn in_package(&self, targets: &[Target<'_>]) -> Result<Vec<Result<Vec<Hit>>>> {
        let files: Vec<_> = targets.iter().map(|target| target.file).collect();
        self.store.read_archived(&files, self.control, |position, bytes| {
            let file = files[position];
            let mut lines = lines_in(bytes, &file.path)?;
            let hits = self.matcher.in_lines(file, &mut lines, self.control)?;
            // Hits count only once the rest has been read, and the whole is known to be sound.
            copy(lines, &mut io::sink(), self.control)?;
            Ok(hits)
        })
    }
}

fn batches<'b, 't>(targets: &'b [Target<'t>]) -> impl Iterator<Item = &'b [Target<'t>]> {
    let mut bytes = 0;
    targets.split_inclusive(move |target| {
        // Opening a file costs about as much as reading this much of one.
        bytes += target.file.size + (32 << 10);
        bytes >= BATCH && std::mem::take(&mut bytes) > 0
    })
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

    fn in_lines(&self, file: &FileRow, reader: impl BufRead, control: &Control) -> Result<Vec<Hit>> {
        let (mut lines, mut hits) = (Lines::new(reader), Vec::new());
        let detail = if self.query.all { Detail::Full } else { Detail::Text };
        'lines: while let (Some(agent), Some(line)) = (file.agent, lines.next_line()?) {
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
        control.advance(file.size)?;
        Ok(hits)
    }
}
