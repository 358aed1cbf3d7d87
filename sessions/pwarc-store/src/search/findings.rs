//! Searches one file, in its cached text or in its lines, and keeps its best hits.

use std::cmp::Reverse;
use std::io::BufRead;
use std::ops::ControlFlow;

use agent_session::{Block, Detail, Line, Lines, Message, Role, Scanner};
use pwarc_core::Control;

use super::Hit;
use super::matcher::{Matcher, Verdict};
use super::rank::{ByAuthor, Counts};
use super::strings::strings_on;
use super::words::GroupSet;
use crate::catalog::frames::Frames;
use crate::catalog::text::{Passage, each_passage, is_covered};
use crate::catalog::visit::Visitor;
use crate::error::Result;
use crate::file_row::FileRow;

/// The [kind](Hit::kind) of a hit in a string that is not a block of a message.
pub const OTHER: &str = "other";
/// A search of everything stops decoding a file for a word after this many passages with it. More would hardly change
/// the file's score.
const ENOUGH_PASSAGES: usize = 20;

pub struct ScoredHit {
    pub hit: Hit,
    /// Whether its passage has all of the query.
    pub is_complete: bool,
    pub score: f32,
}

/// What a file, or a whole session, has of a query.
#[derive(Default)]
pub struct Findings {
    pub counts: Counts,
    pub groups: GroupSet,
    /// The best hits, best first. Equal ones are in the order in which they were found.
    pub hits: Vec<ScoredHit>,
}

/// Orders hits from the best.
pub type Rank = Reverse<(bool, bool, u32)>;

/// A string outside the messages often repeats one of them, so it comes after them.
fn rank(is_complete: bool, kind: &str, score: f32) -> Rank {
    // The bits of positive numbers are in the same order as the numbers.
    Reverse((is_complete, kind != OTHER, score.to_bits()))
}

impl ScoredHit {
    pub fn rank(&self) -> Rank {
        rank(self.is_complete, self.hit.kind, self.score)
    }
}

/// How to search each file.
pub struct FileSearch<'a> {
    pub matcher: &'a Matcher,
    /// Whether to cover every string, and not only the text of the user and the assistant.
    pub all: bool,
    /// How many hits to keep of each file.
    pub kept_hits: usize,
    /// Whether to count the words too. That is not needed where an index has the counts.
    pub is_counting: bool,
}

impl Visitor for FileSearch<'_> {
    type Output = Findings;

    fn can_use_copies(&self) -> bool {
        !self.all
    }

    fn read_copy(&self, copy: &[u8], frames: &mut Frames) -> Option<Findings> {
        let mut collector = Collector::new(self);
        each_passage(copy, frames, |passage| {
            collector.add(passage, "text");
            if collector.has_enough() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Some(collector.finish())
    }

    fn read_lines(&self, file: &FileRow, lines: &mut dyn BufRead, control: &Control) -> Result<Findings> {
        let mut lines = Lines::new(lines);
        let mut scanner = Scanner::new(if self.all { Detail::Full } else { Detail::Text });
        let mut collector = Collector::new(self);
        // The scanner learns from the first lines which agent wrote the file, so those are never skipped.
        let mut knows_agent = false;
        while !collector.has_enough()
            && let Some(line) = lines.next_line()?
        {
            control.check()?;
            let is_wanted = !self.all || collector.wants(self.matcher.possible_groups(line.bytes));
            if !is_wanted && (knows_agent || !file.may_hold_messages()) {
                continue;
            }
            let messages = scanner.messages(&line);
            knows_agent |= !messages.is_empty();
            if is_wanted {
                collector.add_line(&line, &messages, file);
            }
        }
        let mut findings = collector.finish();
        if self.all {
            // Most lines were skipped, so the lengths of the passages that were seen say nothing.
            findings.counts.length = ByAuthor { user: file.size as f32, others: 0.0 };
        }
        Ok(findings)
    }
}

impl FileSearch<'_> {
    /// Searches a text that is not in a file.
    pub fn read_passage(&self, passage: Passage<'_>, kind: &'static str) -> Findings {
        let mut collector = Collector::new(self);
        collector.add(passage, kind);
        collector.finish()
    }
}

/// The findings of one file while it is read.
struct Collector<'a> {
    search: &'a FileSearch<'a>,
    findings: Findings,
    /// For each group, the number of passages that have it.
    passages_by_group: [usize; GroupSet::BITS as usize],
    /// The groups that enough passages have.
    common_groups: GroupSet,
    complete_passages: usize,
}

impl<'a> Collector<'a> {
    fn new(search: &'a FileSearch<'a>) -> Self {
        Self {
            search,
            findings: Findings::default(),
            passages_by_group: [0; _],
            common_groups: 0,
            complete_passages: 0,
        }
    }

    fn enough_passages(&self) -> usize {
        self.search.kept_hits.max(ENOUGH_PASSAGES)
    }

    /// Whether the rest of the file can be left unread.
    fn has_enough(&self) -> bool {
        if self.search.all {
            return self.complete_passages >= self.enough_passages();
        }
        self.search.matcher.words.is_none() && self.complete_passages >= self.search.kept_hits
    }

    /// Whether a line that may have the groups `possible` is worth decoding.
    fn wants(&self, possible: GroupSet) -> bool {
        possible == self.search.matcher.all_groups() || possible & !self.common_groups != 0
    }

    fn add_line(&mut self, line: &Line<'_>, messages: &[(u64, Message)], file: &FileRow) {
        let mut groups = 0;
        for (offset, message) in messages {
            for block in &message.blocks {
                let is_searched = self.search.all || (is_covered(message) && matches!(block, Block::Text(_)));
                if let Some(text) = block.text().filter(|_| is_searched) {
                    groups |= self
                        .add(Passage { offset: *offset, role: message.role, time: message.time, text }, block.kind());
                }
            }
        }
        if !self.search.all || groups == self.search.matcher.all_groups() {
            return;
        }
        let text = strings_on(line.bytes, messages, file);
        let passage = match messages.first() {
            Some((offset, message)) => {
                Passage { offset: *offset, role: Role::Context, time: message.time, text: &text }
            }
            None => Passage { offset: line.offset, role: Role::Context, time: None, text: &text },
        };
        // These strings include those of the blocks, so they count only if they have something more.
        if let Some(verdict) = self.search.matcher.judge(passage).filter(|verdict| verdict.groups & !groups != 0) {
            self.search.matcher.count(passage, &mut self.findings.counts);
            self.add_match(passage, OTHER, &verdict);
        }
    }

    /// Searches `passage`, and says which groups it has.
    fn add(&mut self, passage: Passage<'_>, kind: &'static str) -> GroupSet {
        if self.search.is_counting {
            self.search.matcher.count(passage, &mut self.findings.counts);
        }
        let Some(verdict) = self.search.matcher.judge(passage) else { return 0 };
        self.add_match(passage, kind, &verdict);
        verdict.groups
    }

    fn add_match(&mut self, passage: Passage<'_>, kind: &'static str, verdict: &Verdict) {
        let matcher = self.search.matcher;
        let is_complete = verdict.groups == matcher.all_groups();
        self.findings.groups |= verdict.groups;
        self.complete_passages += usize::from(is_complete);
        for group in (0..=verdict.groups.ilog2() as usize).filter(|group| verdict.groups >> group & 1 == 1) {
            self.passages_by_group[group] += 1;
            if self.passages_by_group[group] >= self.enough_passages() {
                self.common_groups |= 1 << group;
            }
        }

        let hits = &mut self.findings.hits;
        let is_full = hits.len() >= self.search.kept_hits;
        if is_full && hits.last().is_none_or(|worst| worst.rank() <= rank(is_complete, kind, verdict.score)) {
            return;
        }
        let (snippet, highlights) = matcher.snippet(passage.text, verdict);
        let Passage { offset, role, time, .. } = passage;
        let hit = Hit { offset, role, kind, time, snippet, highlights, file: None };
        hits.push(ScoredHit { hit, is_complete, score: verdict.score });
        if hits.len() >= self.search.kept_hits {
            hits.sort_by_key(ScoredHit::rank);
            hits.truncate(self.search.kept_hits);
        }
    }

    fn finish(mut self) -> Findings {
        let hits = &mut self.findings.hits;
        hits.sort_by_key(ScoredHit::rank);
        if hits.first().is_some_and(|best| best.is_complete && best.hit.kind != OTHER) {
            hits.retain(|scored| scored.hit.kind != OTHER);
        }
        self.findings
    }
}
