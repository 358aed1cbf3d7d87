//! The values that are known to be credentials, and finding them in any text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::names::Name;
use super::shape::{REMOVED, could_be_key};

/// The bytes that are percent-encoded where a credential is part of a URL.
const ENCODED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What users type where a local server wants no key, and the passwords that servers come with. Everybody knows them,
/// and removing one from a sentence would only show that it is in use.
const PLACEHOLDERS: &str = "none null true false yes empty ollama lmstudio lm-studio openai local localhost 127.0.0.1 \
    test dummy fake any anything default example placeholder unused not-needed api key apikey api-key api_key token \
    bearer auth secret pass password admin root user guest postgres mysql redis abc xxx 123 1234 12345 123456";
/// Words that the app's data is built from. Removing one of them would keep the data from loading.
const APP_WORDS: &str = "http https stdio url chat picture guide name type settings messages threads lists position \
    messageforkshash prompt content description tags avatar starred hidden provider providers model models";

/// Whether `word` is long and unusual enough to be searched for in other fields.
pub fn is_distinctive(word: &str) -> bool {
    let mut common = PLACEHOLDERS.split(' ').chain(APP_WORDS.split(' '));
    word.chars().nth(2).is_some() && !common.any(|common| common.eq_ignore_ascii_case(word))
}

/// What the app uses a string for, which decides how readily a key is removed from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Text,
    /// An id, a model or a type. A short key that appears inside one is a coincidence, such as `qwen` in `qwen-max`.
    Identifier,
}

impl Use {
    /// The use of the strings in a field with this name.
    pub fn of(name: &Name) -> Self {
        let is_identifier = name.ends_in("id ids model models provider type mode language") || name.is("modeloptions");
        if is_identifier { Self::Identifier } else { Self::Text }
    }
}

/// A set of credentials. They are kept in lower case, because a key inside a host name loses its case. Searching a text
/// takes time in proportion to its length.
#[derive(Debug, Default)]
pub struct Known(BTreeSet<String>);

impl Known {
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if is_distinctive(secret) && !secret.contains(REMOVED) {
            let in_url = utf8_percent_encode(secret, ENCODED_IN_URL).to_string();
            let decoded = pwarc_core::names::percent_decode(secret).and_then(|bytes| String::from_utf8(bytes).ok());
            let spellings = [secret.to_owned(), in_url].into_iter().chain(decoded.filter(|text| is_distinctive(text)));
            self.0.extend(spellings.map(|spelling| spelling.to_ascii_lowercase()));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Whether the name of a member is a credential, or holds one that is no ordinary word.
    pub fn is_in_name(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase()) || self.is_in_identifier(name)
    }

    /// Whether `id` holds a credential that is no ordinary word.
    pub fn is_in_identifier(&self, id: &str) -> bool {
        could_be_key(id) && self.remove_from(id, Use::Identifier) != id
    }

    /// `text` without the known credentials. One that could be an ordinary word is only removed where it stands as a
    /// whole word, and never from an identifier or as the port of a URL.
    pub fn remove_from<'t>(&self, text: &'t str, used_as: Use) -> Cow<'t, str> {
        if self.0.is_empty() {
            return text.into();
        }
        let lower = text.to_ascii_lowercase();
        let mut out = String::new();
        let mut done = 0;
        let is_in_word = |offset: Option<usize>| {
            offset.and_then(|offset| text.as_bytes().get(offset)).is_some_and(u8::is_ascii_alphanumeric)
        };
        for (offset, _) in text.char_indices() {
            let stands_alone =
                |found: &str| !is_in_word(offset.checked_sub(1)) && !is_in_word(Some(offset + found.len()));
            let is_word = |found: &str| used_as == Use::Text && stands_alone(found) && !is_port(text, offset, found);
            if let Some(found) = self.prefixes_of(&lower[offset..]).find(|found| could_be_key(found) || is_word(found))
            {
                // Credentials that overlap are replaced together, so that no part of either stays.
                if offset >= done {
                    out.extend([&text[done..offset], REMOVED]);
                }
                done = done.max(offset + found.len());
            }
        }
        if done == 0 { text.into() } else { (out + &text[done..]).into() }
    }

    /// The credentials that `text` starts with, the longest first.
    fn prefixes_of<'k>(&'k self, mut text: &'k str) -> impl Iterator<Item = &'k str> {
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

/// Whether `text` is a URL whose port is the `word` at `offset`.
fn is_port(text: &str, offset: usize, word: &str) -> bool {
    let is_host = |host: &str| host.chars().rev().take(256).all(|c| !c.is_whitespace() && c != '/');
    let host = text[..offset].strip_prefix("http://").or(text[..offset].strip_prefix("https://"));
    word.parse::<u16>().is_ok()
        && host.and_then(|host| host.strip_suffix(':')).is_some_and(is_host)
        && matches!(text.as_bytes().get(offset + word.len()), None | Some(b'/'))
}
