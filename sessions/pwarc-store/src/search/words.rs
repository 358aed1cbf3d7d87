//! The words of a ranked search, and where they are in a [folded](super::fold) text.

use std::ops::Range;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use super::fold::{self, fold};

/// A longer query is taken for a pasted text, and is searched as it is.
const MAX_WORDS: usize = 64;
/// How much a part of a longer word counts, where a whole word counts 1.
const PART_WEIGHT: f32 = 0.25;

/// Some of the [groups](Words::groups) of a query, with one bit for each.
pub type GroupSet = u64;

/// How a word of a text matches a word of the query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It holds the query's word, and is longer.
    Part,
    /// It is the query's word, or another form of it.
    Whole,
}

impl Fit {
    pub fn weight(self) -> f32 {
        match self {
            Self::Part => PART_WEIGHT,
            Self::Whole => 1.0,
        }
    }
}

/// A match in a folded text.
#[derive(Clone)]
pub struct Place {
    pub range: Range<usize>,
    pub fit: Fit,
}

/// One word of a query.
pub struct Term {
    word: String,
    /// Its stem, if it may be an English word.
    stem: Option<String>,
    /// Whether it may also be a part of a longer word. In quotes it may not.
    allows_part: bool,
    /// Finds something in every word that can match.
    hint: Regex,
}

impl Term {
    fn new(word: &str, allows_part: bool) -> Option<Self> {
        let stem = word.bytes().all(|byte| byte.is_ascii_lowercase()).then(|| stem(word));
        let mut hints = stem.as_deref().map(starts_of_forms).unwrap_or_default();
        if !hints.iter().any(|hint| word.starts_with(hint)) {
            hints.push(word.to_owned());
        }
        // A folded word holds nothing that has a meaning in a pattern.
        let hint = Regex::new(&hints.join("|")).ok()?;
        Some(Self { word: word.to_owned(), stem, allows_part, hint })
    }

    /// Its value, if it is a number.
    pub fn as_number(&self) -> Option<usize> {
        self.word.parse().ok()
    }

    /// The words of `folded` that it matches, in their order.
    pub fn places<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = Place> + 'a {
        let mut position = 0;
        std::iter::from_fn(move || {
            loop {
                let hint = self.hint.find_at(folded, position)?;
                let start = memchr::memrchr(b' ', &folded.as_bytes()[..hint.start()]).map_or(0, |space| space + 1);
                position = end_of_word(folded, hint.end());
                let word = &folded[start..position];
                let fit = if start == hint.start() { self.fit(word) } else { self.fit_as_part(word) };
                if let Some(fit) = fit {
                    return Some(Place { range: start..position, fit });
                }
            }
        })
    }

    fn fit(&self, word: &str) -> Option<Fit> {
        let is_other_form = |own: &String| own.as_bytes().first() == word.as_bytes().first() && stem(word) == *own;
        if word == self.word || self.stem.as_ref().is_some_and(is_other_form) {
            return Some(Fit::Whole);
        }
        self.fit_as_part(word)
    }

    fn fit_as_part(&self, word: &str) -> Option<Fit> {
        (self.allows_part && word.contains(&self.word)).then_some(Fit::Part)
    }

    /// Narrows the `place` of a longer word to the part that matches.
    fn narrow(&self, place: &Place, folded: &str) -> Range<usize> {
        match folded[place.range.clone()].find(&self.word).filter(|_| place.fit == Fit::Part) {
            Some(skipped) => place.range.start + skipped..place.range.start + skipped + self.word.len(),
            None => place.range.clone(),
        }
    }
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// How the words with this `stem` can start. The stemmer does not only cut endings off: it also makes `hope` of
/// `hoping`, `die` of `dying`, `copi` of `copy` and `possibl` of `possibility`.
fn starts_of_forms(stem: &str) -> Vec<String> {
    let changes = [("ie", "ying"), ("e", "ing"), ("i", "y"), ("bl", "bil")];
    let changed = changes.iter().filter_map(|(ending, before)| Some(format!("{}{before}", stem.strip_suffix(ending)?)));
    [stem.to_owned()].into_iter().chain(changed).collect()
}

fn end_of_word(folded: &str, inside: usize) -> usize {
    memchr::memchr(b' ', &folded.as_bytes()[inside..]).map_or(folded.len(), |len| inside + len)
}

/// The words of a query.
pub struct Words {
    /// Each distinct word.
    pub terms: Vec<Term>,
    /// What a session must have. Each group lists terms that have to follow each other: those of a quoted phrase,
    /// those of something like `main.rs` or `水泵`, or just one.
    pub groups: Vec<Vec<usize>>,
    /// The terms of the whole query, in its order.
    pub phrase: Vec<usize>,
}

impl Words {
    /// `None` if `query` has no word, as `->` has none, or too many.
    pub fn parse(query: &str) -> Option<Self> {
        let mut words = Self { terms: Vec::new(), groups: Vec::new(), phrase: Vec::new() };
        let pieces: Vec<_> = query.split(['"', '“', '”']).collect();
        for (index, piece) in pieces.iter().enumerate() {
            let is_quoted = index % 2 == 1 && index + 1 < pieces.len();
            if is_quoted {
                words.add_group(piece, false)?;
                continue;
            }
            for chunk in piece.split_whitespace() {
                words.add_group(chunk.strip_suffix("'s").or(chunk.strip_suffix("’s")).unwrap_or(chunk), true)?;
            }
        }
        (!words.groups.is_empty()).then_some(words)
    }

    fn add_group(&mut self, text: &str, allows_part: bool) -> Option<()> {
        let mut group = Vec::new();
        for word in fold::words(&fold(text)) {
            if self.phrase.len() == MAX_WORDS {
                return None;
            }
            let known = self.terms.iter().position(|term| term.word == word && term.allows_part == allows_part);
            let index = known.unwrap_or(self.terms.len());
            if known.is_none() {
                self.terms.push(Term::new(word, allows_part)?);
            }
            group.push(index);
            self.phrase.push(index);
        }
        if !group.is_empty() && !self.groups.contains(&group) {
            self.groups.push(group);
        }
        Some(())
    }

    pub fn all_groups(&self) -> GroupSet {
        GroupSet::MAX >> (GroupSet::BITS as usize - self.groups.len())
    }

    /// Whether a session may have every term and still not match, because the order of some terms matters.
    pub fn needs_order(&self) -> bool {
        self.groups.iter().any(|group| group.len() > 1)
    }

    /// The length of the words of `group`. Longer words are usually rarer, and so say more.
    pub fn weight_of(&self, group: &[usize]) -> f32 {
        group.iter().map(|&term| self.terms[term].word.len()).sum::<usize>() as f32
    }

    /// The groups that a text may have once it is decoded, judged by the `folded` form of its JSON spelling.
    pub fn possible_groups(&self, folded: &str) -> GroupSet {
        let is_possible = |group: &[usize]| group.iter().all(|&term| self.terms[term].hint.is_match(folded));
        (0..self.groups.len()).filter(|&index| is_possible(&self.groups[index])).map(|index| 1 << index).sum()
    }

    /// Where the terms of `group` follow each other in `folded`.
    pub fn places<'a>(&'a self, group: &'a [usize], folded: &'a str) -> impl Iterator<Item = Place> + 'a {
        let first_term = &self.terms[group[0]];
        first_term.places(folded).filter_map(move |first| {
            let mut found = Place { range: first_term.narrow(&first, folded), fit: first.fit };
            let mut position = first.range.end;
            for term in group[1..].iter().map(|&term| &self.terms[term]) {
                let start = position + folded[position..].find(|character| character != ' ')?;
                position = end_of_word(folded, start);
                let next = Place { range: start..position, fit: term.fit(&folded[start..position])? };
                found =
                    Place { range: found.range.start..term.narrow(&next, folded).end, fit: found.fit.min(next.fit) };
            }
            Some(found)
        })
    }

    /// The first place of `group` that has only whole words, or else its first place.
    pub fn best_place(&self, group: &[usize], folded: &str) -> Option<Place> {
        let mut places = self.places(group, folded);
        let first = places.next()?;
        if first.fit == Fit::Whole {
            return Some(first);
        }
        places.find(|place| place.fit == Fit::Whole).or(Some(first))
    }
}
