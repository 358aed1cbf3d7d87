//! Scores sessions with BM25, from how often they have each word of the query.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::words::Fit;

/// BM25's usual constants: how soon further repeats of a word stop counting, and how much a text's length matters.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;

/// One number for what the user wrote, and one for everything else.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByAuthor<T> {
    pub user: T,
    pub others: T,
}

impl<T: Default + AddAssign> ByAuthor<T> {
    pub fn of(is_from_user: bool, value: T) -> Self {
        if is_from_user {
            Self { user: value, others: T::default() }
        } else {
            Self { user: T::default(), others: value }
        }
    }

    pub fn add(&mut self, other: Self) {
        self.user += other.user;
        self.others += other.others;
    }
}

/// How long a text is, and how often it has each term.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    /// In bytes.
    pub length: ByAuthor<f32>,
    /// By term. It ends at the last term that occurs, so that a text with none takes no memory.
    terms: Vec<ByAuthor<f32>>,
}

impl Counts {
    pub fn with_length(length: ByAuthor<u64>) -> Self {
        Self { length: ByAuthor { user: length.user as f32, others: length.others as f32 }, terms: Vec::new() }
    }

    /// Notes that a word which has this `fit` for `term` occurs `count` times.
    pub fn add(&mut self, term: usize, count: ByAuthor<u32>, fit: Fit) {
        let weight = fit.weight();
        self.add_weighted(term, ByAuthor { user: count.user as f32 * weight, others: count.others as f32 * weight });
    }

    pub fn add_all(&mut self, other: &Self) {
        self.length.add(other.length);
        for (term, &count) in other.terms.iter().enumerate() {
            self.add_weighted(term, count);
        }
    }

    fn add_weighted(&mut self, term: usize, count: ByAuthor<f32>) {
        if self.terms.len() <= term {
            self.terms.resize(term + 1, ByAuthor::default());
        }
        self.terms[term].add(count);
    }

    pub fn has(&self, term: usize) -> bool {
        self.terms.get(term).is_some_and(|count| count.user + count.others > 0.0)
    }
}

/// What BM25 needs to know of all the sessions that are searched.
pub struct Ranking {
    /// For each term, its share of the query. Rare terms have the larger shares, and all add up to 1.
    shares: Vec<f32>,
    mean_length: ByAuthor<f32>,
}

impl Ranking {
    pub fn new<'a>(term_count: usize, sessions: impl ExactSizeIterator<Item = &'a Counts> + Clone) -> Self {
        let session_count = sessions.len() as f32;
        let rarity = |term| {
            let having = sessions.clone().filter(|counts| counts.has(term)).count() as f32;
            ((session_count - having + 0.5) / (having + 0.5)).ln_1p()
        };
        let rarities: Vec<_> = (0..term_count).map(rarity).collect();
        let total_rarity: f32 = rarities.iter().sum();
        let mut length = ByAuthor::<f32>::default();
        sessions.for_each(|counts| length.add(counts.length));
        Self {
            shares: rarities.iter().map(|rarity| rarity / total_rarity).collect(),
            mean_length: ByAuthor { user: length.user / session_count, others: length.others / session_count },
        }
    }

    /// The score of the whole text plus that of the user's own words. It lies between 0 and 4.4.
    pub fn score(&self, counts: &Counts) -> f32 {
        let mean = self.mean_length;
        let whole_length = (counts.length.user + counts.length.others) / (mean.user + mean.others).max(1.0);
        let user_length = counts.length.user / mean.user.max(1.0);
        let term_score =
            |count: &ByAuthor<f32>| bm25(count.user + count.others, whole_length) + bm25(count.user, user_length);
        counts.terms.iter().zip(&self.shares).map(|(count, share)| share * term_score(count)).sum()
    }
}

/// What a term adds that occurs `count` times in a text with `relative_length` times the mean length.
fn bm25(count: f32, relative_length: f32) -> f32 {
    count * (SATURATION + 1.0) / (count + SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length))
}
