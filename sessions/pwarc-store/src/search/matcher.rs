//! Judges one passage or one undecoded line against a query.

use std::ops::Range;

use agent_session::Role;
use regex::Regex;

use super::fold::{Folded, fold};
use super::prefilter::{Prefilter, escaped_units, may_have_index};
use super::rank::{ByAuthor, Counts};
use super::snippet::{snippet, window};
use super::words::{GroupSet, Words};
use crate::catalog::text::Passage;

/// What a message with all the words adds to its session's score. The other amounts come on top of it.
const IN_ONE_MESSAGE: f32 = 1.0;
const FROM_USER: f32 = 1.0;
/// The most that a short message adds. One of `SHORT_MESSAGE` bytes adds half of it.
const IN_SHORT_MESSAGE: f32 = 1.0;
const SHORT_MESSAGE: f32 = 500.0;
/// For the words in the order of the query. It outweighs any difference that the other scores make.
const AS_PHRASE: f32 = 8.0;
/// For the query just as it was typed, with its punctuation and its forms of the words.
const AS_TYPED: f32 = 1.0;

/// A query, ready for use.
pub struct Matcher {
    /// The query as a regular expression, or else as it was typed.
    pattern: Regex,
    /// Only a ranked search has them.
    pub words: Option<Words>,
    prefilter: Option<Prefilter>,
}

/// How well a passage matches.
pub struct Verdict {
    /// What it has of the query. A pattern is one group.
    pub groups: GroupSet,
    /// What it adds to the score of its session, if it is the best passage there.
    pub score: f32,
    /// Where the match that a snippet should show starts.
    position: usize,
    folded: Option<Folded>,
}

impl Matcher {
    pub fn new(pattern: Regex, words: Option<Words>, prefilter: Option<Prefilter>) -> Self {
        Self { pattern, words, prefilter }
    }

    pub fn all_groups(&self) -> GroupSet {
        self.words.as_ref().map_or(1, Words::all_groups)
    }

    /// The groups that the strings on `line` may have. This is much quicker than decoding them.
    pub fn possible_groups(&self, line: &[u8]) -> GroupSet {
        let Some(words) = &self.words else {
            return self.prefilter.as_ref().is_none_or(|prefilter| prefilter.may_match(line)).into();
        };
        // An escape may stand for a letter, unless it is that of a control character or of ASCII punctuation.
        let may_be_letter =
            |unit: u16| u8::try_from(unit).map_or(true, |byte| !byte.is_ascii() || byte.is_ascii_alphanumeric());
        let least_number = words.terms.iter().filter_map(|term| term.as_number()).min();
        if escaped_units(line).any(may_be_letter) || least_number.is_some_and(|index| may_have_index(line, index)) {
            return words.all_groups();
        }
        match str::from_utf8(line) {
            Ok(line) => words.possible_groups(&fold(line)),
            Err(_) => words.possible_groups(&fold(&String::from_utf8_lossy(line))),
        }
    }

    /// Adds the length of `passage` and its words to `counts`.
    pub fn count(&self, passage: Passage<'_>, counts: &mut Counts) {
        let Some(words) = &self.words else { return };
        let is_from_user = passage.role == Role::User;
        counts.length.add(ByAuthor::of(is_from_user, passage.text.len() as f32));
        let folded = fold(passage.text);
        for (index, term) in words.terms.iter().enumerate() {
            term.places(&folded).for_each(|place| counts.add(index, ByAuthor::of(is_from_user, 1), place.fit));
        }
    }

    /// `None` if `passage` has nothing of the query.
    pub fn judge(&self, passage: Passage<'_>) -> Option<Verdict> {
        match &self.words {
            Some(words) => self.judge_words(words, passage),
            None => {
                let position = self.pattern.find(passage.text)?.start();
                Some(Verdict { groups: 1, score: 0.0, position, folded: None })
            }
        }
    }

    fn judge_words(&self, words: &Words, passage: Passage<'_>) -> Option<Verdict> {
        let folded = Folded::new(passage.text);
        let mut groups = 0;
        let mut covered = 0.0;
        let mut weightiest: Option<(f32, Range<usize>)> = None;
        for (index, group) in words.groups.iter().enumerate() {
            let Some(place) = words.best_place(group, folded.text()) else { continue };
            let weight = words.weight_of(group) * place.fit.weight();
            groups |= 1 << index;
            covered += weight;
            if weightiest.as_ref().is_none_or(|(most, _)| weight > *most) {
                weightiest = Some((weight, place.range));
            }
        }
        let (_, mut shown) = weightiest?;

        let mut score = IN_ONE_MESSAGE + IN_SHORT_MESSAGE / (1.0 + passage.text.len() as f32 / SHORT_MESSAGE);
        if passage.role == Role::User {
            score += FROM_USER;
        }
        if groups == words.all_groups() {
            if words.groups.len() > 1
                && let Some(phrase) = words.best_place(&words.phrase, folded.text())
            {
                score += AS_PHRASE * phrase.fit.weight();
                shown = phrase.range;
            }
            if self.pattern.is_match(passage.text) {
                score += AS_TYPED;
            }
        }
        let coverage = covered / words.groups.iter().map(|group| words.weight_of(group)).sum::<f32>();
        let position = folded.source_of(shown).start;
        Some(Verdict { groups, score: score * coverage * coverage, position, folded: Some(folded) })
    }

    /// The words around the main match in `text`, and where the matches are in them.
    pub fn snippet(&self, text: &str, verdict: &Verdict) -> (String, Vec<Range<usize>>) {
        let window = window(text, verdict.position);
        let mut matches = Vec::new();
        if let Some((words, folded)) = self.words.as_ref().zip(verdict.folded.as_ref()) {
            for group in &words.groups {
                let places = words.places(group, folded.text()).map(|place| folded.source_of(place.range));
                matches.extend(
                    places.take_while(|found| found.start < window.end).filter(|found| found.end > window.start),
                );
            }
        } else {
            let found = self.pattern.find_iter(text).map(|found| found.range());
            matches.extend(found.take_while(|found| found.start < window.end));
        }
        snippet(text, window, matches)
    }
}
