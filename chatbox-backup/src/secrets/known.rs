//! The values that are known to be credentials, and finding them in any text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

use super::text::{REMOVED, could_be_key};

/// What users type where a local server wants no key, and words without which the app's data would not load.
const PLACEHOLDERS: &str = "none null true false empty ollama lmstudio lm-studio openai api http https stdio url chat \
    picture guide name type settings messages threads lists messageforkshash";

/// Whether `word` says enough to be looked for elsewhere.
pub fn is_telling(word: &str) -> bool {
    word.len() >= 3 && !PLACEHOLDERS.split(' ').any(|placeholder| placeholder.eq_ignore_ascii_case(word))
}

/// Credentials, in lower case, since a host's name has no other. Finding them takes time in proportion to the text.
#[derive(Debug, Default)]
pub struct Known(BTreeSet<String>);

impl Known {
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if is_telling(secret) && !secret.contains(REMOVED) {
            let in_url = pwarc_core::names::percent_encode(secret.as_bytes(), |byte| {
                byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
            });
            let decoded = pwarc_core::names::percent_decode(secret).and_then(|bytes| String::from_utf8(bytes).ok());
            let spellings = [secret.to_owned(), in_url].into_iter().chain(decoded.filter(|text| is_telling(text)));
            self.0.extend(spellings.map(|spelling| spelling.to_ascii_lowercase()));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Whether the name of a member is a credential, or holds one that is no ordinary word.
    pub fn is_in_name(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase()) || (could_be_key(name) && self.remove_from(name) != name)
    }

    /// `text` without them. One that could be an ordinary word goes only where it stands as a word of its own.
    pub fn remove_from<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.0.is_empty() {
            return text.into();
        }
        let (lower, mut out, mut done) = (text.to_ascii_lowercase(), String::new(), 0);
        let is_in_word =
            |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric);
        for (at, _) in text.char_indices() {
            let stands_alone = |found: &str| !is_in_word(at.checked_sub(1)) && !is_in_word(Some(at + found.len()));
            if let Some(found) = self.starting(&lower[at..]).find(|found| could_be_key(found) || stands_alone(found)) {
                // Two may overlap, and then nothing of either stays.
                if at >= done {
                    out.extend([&text[done..at], REMOVED]);
                }
                done = done.max(at + found.len());
            }
        }
        if done == 0 { text.into() } else { (out + &text[done..]).into() }
    }

    /// Those that `text` starts with, the longest first.
    fn starting<'k>(&'k self, mut text: &'k str) -> impl Iterator<Item = &'k str> {
        std::iter::from_fn(move || {
            loop {
                let nearest = self.0.range::<str, _>((Unbounded, Included(text))).next_back()?;
                let shared = nearest.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
                text = &text[..text.floor_char_boundary(shared.min(nearest.len() - 1))];
                if shared == nearest.len() {
                    return Some(nearest.as_str());
                }
            }
        })
    }
}
