//! One search: which files are read, in which order the sessions come, and which hits they show.

use std::collections::BTreeMap;
use std::sync::Arc;

use agent_session::Role;
use pwarc_core::fs::Dir;
use pwarc_core::{Control, Pipeline};

use super::findings::{FileSearch, Findings, ScoredHit};
use super::matcher::Matcher;
use super::rank::{Counts, Ranking};
use super::words::{GroupSet, Words};
use super::{Found, Hit, Match, Query, index};
use crate::catalog::Catalog;
use crate::catalog::frames::Frames;
use crate::catalog::text::Passage;
use crate::error::{Error, Problem, Result};
use crate::file_row::{FileRow, ShardId};
use crate::session::{Session, newest_first};
use crate::store::Store;

/// This many of the best sessions are read and ordered again by their best message.
const RERANKED: usize = 50;
/// A word of the title counts as if the user had written it this often.
const TITLE_WEIGHT: usize = 2;

/// A session that may match.
struct Candidate<'a> {
    session: &'a Session,
    counts: Counts,
    score: f32,
    /// Whether its files have been read, so that the fields below are filled in.
    is_read: bool,
    groups: GroupSet,
    hits: Vec<ScoredHit>,
    title_hit: Option<ScoredHit>,
}

/// A file of a session.
struct Part {
    file: Arc<FileRow>,
    /// Where it starts in the conversation. `None` for a subagent's file or a companion file.
    offset: Option<u64>,
    /// How much of it belongs to the session, if it is a file that the session inherits the start of.
    inherited_len: Option<u64>,
}

struct Search<'a> {
    store: &'a Store,
    query: &'a Query,
    matcher: &'a Matcher,
    catalog: &'a Catalog,
    control: &'a Control,
    problems: Vec<Problem>,
}

pub fn search(store: &Store, query: &Query, matcher: &Matcher, control: &Control) -> Result<Found> {
    let mut catalog = store.catalog_for(&query.filter, control)?;
    let problems = std::mem::take(&mut catalog.problems);
    let mut search = Search { store, query, matcher, catalog: &catalog, control, problems };
    let mut candidates = search.candidates();
    match &matcher.words {
        Some(words) => search.rank(words, &mut candidates)?,
        None => {
            search.read(candidates.iter_mut(), false)?;
            candidates.retain(|candidate| !candidate.hits.is_empty());
            candidates.sort_unstable_by(|a, b| newest_first(a.session, b.session));
        }
    }
    let total = candidates.len();
    candidates.truncate(query.limit);
    search.read(candidates.iter_mut(), false)?;
    let matches = candidates.into_iter().filter_map(|candidate| candidate.into_match(query.max_hits)).collect();
    Ok(Found { matches, total, problems: search.problems })
}

impl<'a> Search<'a> {
    fn candidates(&self) -> Vec<Candidate<'a>> {
        let chosen: Vec<_> = match &self.query.within {
            // If the session has been archived or restored since it was listed, its preferred copy stands in for it.
            Some(wanted) => {
                let copies = self.catalog.copies(&wanted.id);
                copies.iter().find(|copy| copy.tag() == wanted.tag()).or(copies.first()).into_iter().collect()
            }
            None => self
                .catalog
                .sessions
                .iter()
                .filter(|session| self.query.filter.accepts(session, &self.store.home))
                .collect(),
        };
        chosen.into_iter().filter(|session| !session.is_damaged()).map(Candidate::new).collect()
    }

    /// Keeps the candidates that match, and puts the best first.
    fn rank(&mut self, words: &Words, candidates: &mut Vec<Candidate<'a>>) -> Result<()> {
        let is_indexed = self.count_from_indexes(words, candidates)?;
        let unindexed = candidates.iter_mut().zip(is_indexed).filter(|(_, is_indexed)| !is_indexed);
        self.read(unindexed.map(|(candidate, _)| candidate), true)?;
        for candidate in candidates.iter_mut() {
            for _ in 0..TITLE_WEIGHT {
                self.matcher.count(title_of(candidate.session), &mut candidate.counts);
            }
        }

        let ranking = Ranking::new(words.terms.len(), candidates.iter().map(|candidate| &candidate.counts));
        candidates.retain(|candidate| (0..words.terms.len()).all(|term| candidate.counts.has(term)));
        if words.needs_order() {
            self.read(candidates.iter_mut(), false)?;
            candidates.retain(|candidate| candidate.groups == words.all_groups());
        }
        for candidate in candidates.iter_mut() {
            candidate.score = ranking.score(&candidate.counts);
        }
        let best_first = |a: &Candidate<'_>, b: &Candidate<'_>| {
            b.score.total_cmp(&a.score).then_with(|| newest_first(a.session, b.session))
        };
        candidates.sort_unstable_by(best_first);

        // The number must not depend on the limit, or a longer list would start differently from a shorter one.
        let has_read_all = self.query.all || words.needs_order();
        let reranked = if has_read_all { candidates.len() } else { candidates.len().min(RERANKED) };
        let best = &mut candidates[..reranked];
        self.read(best.iter_mut(), false)?;
        for candidate in best.iter_mut() {
            candidate.score +=
                candidate.hits.iter().chain(&candidate.title_hit).map(|hit| hit.score).fold(0.0, f32::max);
        }
        best.sort_unstable_by(best_first);
        Ok(())
    }

    /// Fills in the counts of the candidates whose files are all in an index, and says for each whether they were.
    fn count_from_indexes(&self, words: &Words, candidates: &mut [Candidate<'a>]) -> Result<Vec<bool>> {
        let can_use_indexes = !self.query.all && self.query.within.is_none();
        let Some(dir) = Dir::open(self.store.layout.catalog(), self.control).ok().filter(|_| can_use_indexes) else {
            return Ok(vec![false; candidates.len()]);
        };
        let texts =
            candidates.iter().flat_map(|candidate| candidate.session.files.pages()).filter_map(|file| file.text);
        let mut versions = BTreeMap::new();
        for text in texts {
            versions.insert(text.shard, text.version);
        }
        let look_up = |frames: &mut Frames, (shard, version): (ShardId, u64)| {
            Ok::<_, Error>(index::counts(&dir, shard, version, words, frames).map(|counts| (shard, counts)))
        };
        let mut counts_by_shard = BTreeMap::new();
        Pipeline::new(self.control).jobs(versions).worker_state(Frames::default).run(look_up, |counts| {
            counts_by_shard.extend(counts);
            Ok(())
        })?;

        let counts_of_session = |session: &Session| {
            let mut sum = Counts::default();
            for file in session.files.pages() {
                let text = file.text?;
                sum.add_all(counts_by_shard.get(&text.shard)?.get(text.row)?.as_ref()?);
            }
            Some(sum)
        };
        let fill_in = |candidate: &mut Candidate<'a>| {
            counts_of_session(candidate.session).map(|counts| candidate.counts = counts)
        };
        Ok(candidates.iter_mut().map(fill_in).map(|filled| filled.is_some()).collect())
    }

    /// Searches the files of those `candidates` that have not been read yet.
    fn read<'c>(&mut self, candidates: impl Iterator<Item = &'c mut Candidate<'a>>, is_counting: bool) -> Result<()>
    where
        'a: 'c,
    {
        let mut unread: Vec<_> = candidates.filter(|candidate| !candidate.is_read).collect();
        let mut parts = Vec::new();
        for (index, candidate) in unread.iter().enumerate() {
            parts.extend(self.parts_of(candidate.session)?.into_iter().map(|part| (index, part)));
        }
        // One more hit than the query keeps shows that there are more.
        let kept_hits = self.query.max_hits.saturating_add(1);
        let file_search = FileSearch { matcher: self.matcher, all: self.query.all, kept_hits, is_counting };
        let files: Vec<_> = parts.iter().map(|(_, part)| &*part.file).collect();
        let findings = self.store.visit(&files, &file_search, &mut self.problems, self.control)?;
        for ((index, part), findings) in parts.iter().zip(findings) {
            unread[*index].add(part, findings.unwrap_or_default());
        }
        for candidate in unread {
            candidate.is_read = true;
            if self.matcher.words.is_some() {
                let mut in_title = file_search.read_passage(title_of(candidate.session), "title");
                candidate.groups |= in_title.groups;
                candidate.title_hit = in_title.hits.pop();
            }
        }
        Ok(())
    }

    /// The files to search for `session`. A search of all sessions finds what it inherits where that comes from.
    fn parts_of(&mut self, session: &Session) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for piece in session.files.pieces() {
            if !piece.is_inherited || self.query.within.is_some() {
                let inherited_len = piece.len.filter(|_| piece.is_inherited);
                parts.push(Part { file: piece.file.clone(), offset: Some(piece.offset), inherited_len });
            }
        }
        if self.query.all {
            let companions = self.catalog.companions_of(session, &mut self.problems, self.control)?;
            let others = session.files.subagents.iter().cloned().chain(companions);
            parts.extend(others.map(|file| Part { file, offset: None, inherited_len: None }));
        }
        Ok(parts)
    }
}

fn title_of(session: &Session) -> Passage<'_> {
    Passage { offset: 0, role: Role::User, time: None, text: session.title.as_deref().unwrap_or_default() }
}

impl<'a> Candidate<'a> {
    fn new(session: &'a Session) -> Self {
        Self {
            session,
            counts: Counts::default(),
            score: 0.0,
            is_read: false,
            groups: 0,
            hits: Vec::new(),
            title_hit: None,
        }
    }

    fn add(&mut self, part: &Part, findings: Findings) {
        self.counts.add_all(&findings.counts);
        self.groups |= findings.groups;
        let is_in_session = |scored: &ScoredHit| part.inherited_len.is_none_or(|len| scored.hit.offset < len);
        for mut scored in findings.hits.into_iter().filter(is_in_session) {
            match part.offset {
                Some(start) => scored.hit.offset = scored.hit.offset.saturating_add(start),
                None => scored.hit.file = Some(part.file.path.clone()),
            }
            self.hits.push(scored);
        }
    }

    /// `None` if it has no hit after all, because its files could not be read.
    fn into_match(self, max_hits: usize) -> Option<Match> {
        let mut scored = self.hits;
        if scored.iter().any(|scored| scored.is_complete) {
            scored.retain(|scored| scored.is_complete);
        }
        if scored.is_empty() {
            scored.push(self.title_hit?);
        }
        scored.sort_by_key(ScoredHit::rank);
        let more = scored.len() > max_hits;
        let mut hits: Vec<Hit> = scored.into_iter().take(max_hits).map(|scored| scored.hit).collect();
        if max_hits == usize::MAX {
            hits.sort_by(|a, b| (&a.file, a.offset).cmp(&(&b.file, b.offset)));
        }
        Some(Match { session: self.session.clone(), hits, more })
    }
}
