//! The tokens that sessions used.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;
use std::sync::Arc;

use pwarc_core::Digest;

/// Numbers of tokens. No token is in two of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tokens {
    /// Input that was neither read from the provider's cache nor written to it.
    pub input: u64,
    /// Output, including reasoning.
    pub output: u64,
    /// Input that was written to the cache.
    pub cache_write: u64,
    /// Input that was read from the cache.
    pub cache_read: u64,
}

impl Tokens {
    /// The four numbers, in the order of the fields.
    pub fn new(input: u64, output: u64, cache_write: u64, cache_read: u64) -> Self {
        Self { input, output, cache_write, cache_read }
    }

    /// The sum of all four.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output).saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    /// The same numbers, for an agent whose count of input includes the cached tokens.
    pub(crate) fn without_cached_input(self) -> Self {
        Self { input: self.input.saturating_sub(self.cache_write).saturating_sub(self.cache_read), ..self }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
    }
}

/// The tokens of one request to a model.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// A hash that identifies the request in every file that has a copy of it. It is the same on every machine.
    pub request: u64,
    /// When it was answered, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The model, or `unknown`.
    pub model: Arc<str>,
    /// What it used.
    pub tokens: Tokens,
}

impl Usage {
    /// A value with these fields, such as one that comes back from a cache.
    pub fn new(request: u64, time: Option<i64>, model: impl Into<Arc<str>>, tokens: Tokens) -> Self {
        Self { request, time, model: model.into(), tokens }
    }
}

/// A set of requests, each counted once.
///
/// Agents write a request several times while its reply streams in, and copy it into forks. So collect the
/// [`usage`](crate::Summary::usage) of all files here before adding anything up.
///
/// ```
/// use agent_session::{Requests, Tokens, Usage};
///
/// let mut requests = Requests::default();
/// requests.add(Usage::new(7, Some(0), "large", Tokens::new(10, 1, 0, 0)));
/// requests.add(Usage::new(7, Some(0), "large", Tokens::new(10, 50, 0, 0)));
/// let by_day_and_model = requests.totals_by(|usage| (usage.time.map(|time| time / 86_400_000), usage.model.clone()));
/// assert_eq!(by_day_and_model[&(Some(0), "large".into())].total(), 60);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Requests {
    list: Vec<Usage>,
    /// The index in `list` of each request.
    indexes: HashMap<u64, usize>,
}

impl Requests {
    /// Adds a request. Of two copies, the one with more tokens stays, because it is the later and complete one.
    pub fn add(&mut self, usage: Usage) {
        match self.indexes.entry(usage.request) {
            Entry::Vacant(slot) => {
                slot.insert(self.list.len());
                self.list.push(usage);
            }
            Entry::Occupied(slot) => {
                let known = &mut self.list[*slot.get()];
                if usage.tokens.total() > known.tokens.total() {
                    *known = usage;
                }
            }
        }
    }

    /// The requests, in the order in which they were first added.
    pub fn iter(&self) -> impl Iterator<Item = &Usage> {
        self.list.iter()
    }

    /// The sum of the tokens for each value of `group`.
    pub fn totals_by<K: Ord>(&self, mut group: impl FnMut(&Usage) -> K) -> BTreeMap<K, Tokens> {
        let mut totals = BTreeMap::new();
        for usage in &self.list {
            *totals.entry(group(usage)).or_default() += usage.tokens;
        }
        totals
    }

    pub(crate) fn into_vec(self) -> Vec<Usage> {
        self.list
    }
}

/// The key of the request that `parts` identify. Callers store keys, so this is not the standard library's hash, which
/// may change with the compiler.
pub(crate) fn request_key(parts: &[&str]) -> u64 {
    let digest = Digest::of(parts.join("\n").as_bytes());
    digest.as_bytes()[..8].iter().fold(0, |key, &byte| key << 8 | u64::from(byte))
}
