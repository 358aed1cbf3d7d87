//! Credentials inside free text, such as an error or a prompt in the settings.

use std::ops::Range;

use super::address::Address;
use super::known::{Known, Use};
use super::names::Name;
use super::shape::{REMOVED, could_be_key, looks_random};

/// How the keys of well-known services begin.
const PREFIXES: [&str; 22] = [
    "sk-",
    "sk_",
    "pk-",
    "rk_",
    "gsk_",
    "xai-",
    "pplx-",
    "tvly-",
    "nvapi-",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
    "ya29.",
];

fn is_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.+~%".contains(c)
}

fn ends_value(c: char) -> bool {
    c.is_whitespace() || "\"'`&,;<>\\".contains(c)
}

/// Whether `text` is prose or a document. Something like `token=abc` in it may be only an example.
pub fn is_prose(text: &str) -> bool {
    text.trim().contains(|c: char| c.is_whitespace() || c == '{')
}

/// The words of `text`, with the punctuation that keys have inside them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_token(c)).map(|word| word.trim_matches('.')).filter(|word| !word.is_empty())
}

/// Cleans the text of an error. It removes the [`words`] that `is_secret` accepts and whatever the text presents as a
/// credential, and shortens URLs as in the settings.
pub fn scrub_error(text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let clean = |piece: &str| match words(piece).find(|word| is_secret(word)) {
        Some(word) => piece.replace(word, REMOVED),
        None => piece.to_owned(),
    };
    let cut_url = |word: &str| {
        let Some(offset) = word.find("://") else { return word.to_owned() };
        let url = word[offset..].trim_end_matches(|c: char| ends_value(c) || ").:".contains(c));
        let bare =
            Address::parse(url).map_or_else(|| format!("://{REMOVED}"), |address| address.without_credentials(false));
        [&word[..offset], &bare, &word[offset + url.len()..]].concat()
    };
    let text: String = text.split_inclusive(|c: char| c.is_whitespace() || c == '"').map(cut_url).collect();
    replace_ranges(&text, find_secrets(&text, Strictness::InError))
        .split_inclusive(|c| !is_token(c))
        .map(clean)
        .collect()
}

/// Whether `cleaned` could be `text` with credentials removed.
pub fn is_cleaned_copy(cleaned: &str, text: &str) -> bool {
    let Some((first, rest)) = cleaned.split_once(REMOVED) else { return cleaned == text };
    let (middle, last) = rest.rsplit_once(REMOVED).unwrap_or(("", rest));
    text.strip_prefix(first)
        .and_then(|text| text.strip_suffix(last))
        .is_some_and(|text| contains_cleaned_copy(text, middle))
}

/// Whether `cleaned` could be a part of `text` with credentials removed.
pub fn contains_cleaned_copy(text: &str, cleaned: &str) -> bool {
    cleaned.split(REMOVED).try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

/// `text` without the `known` credentials and without what looks like one.
pub fn scrub(text: &str, known: &Known, used_as: Use) -> String {
    if text.contains("PRIVATE KEY-----") {
        return REMOVED.to_owned();
    }
    let mut text = known.remove_from(text, used_as).into_owned();
    if text.contains("://") && text.contains('@') {
        text = text.split_inclusive(char::is_whitespace).map(without_user).collect();
    }
    replace_ranges(&text, find_secrets(&text, Strictness::Normal))
}

/// Like [`scrub`], for the URL of a picture. Its path is often generated or has an `@`, so the path loses only the
/// `known` credentials.
pub fn scrub_picture(url: &str, known: &Known) -> String {
    let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    if authority.is_none_or(|authority| url.contains('@') && authority.contains([':', '@'])) {
        return scrub(url, known, Use::Text);
    }
    let url = known.remove_from(url, Use::Text);
    let (place, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    place.to_owned() + &scrub(query, &Known::default(), Use::Text)
}

/// The values that `text` assigns to the name of a credential, as in `token=...`.
pub fn assigned(text: &str) -> Vec<&str> {
    find_secrets(text, Strictness::Lenient).into_iter().map(|place| &text[place]).collect()
}

/// `text` with each of the ranges replaced by [`REMOVED`].
fn replace_ranges(text: &str, places: Vec<Range<usize>>) -> String {
    let mut out = String::new();
    let mut done = 0;
    for place in places {
        out.extend([&text[done..place.start], REMOVED]);
        done = place.end;
    }
    out + &text[done..]
}

fn without_user(word: &str) -> String {
    let Some(offset) = word.find("://").filter(|offset| word[*offset..].contains('@')) else { return word.to_owned() };
    let end = word.rfind('@').and_then(|last| Some(last + word[last..].find(ends_value)?)).unwrap_or(word.len());
    let end = end.max(offset + 3);
    let address =
        Address::parse(&word[offset..end]).map_or_else(|| format!("://{REMOVED}"), |address| address.without_user());
    [&word[..offset], &address, &word[end..]].concat()
}

/// How to treat a word that only stands near the mention of a credential.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strictness {
    /// The word stays unless it looks random. It may be the name of a model, as in `too many tokens for
    /// gpt-4o-mini-2024`.
    Lenient,
    /// The word is removed if it is long and has digits.
    Normal,
    /// Even an ordinary word is removed if it is presented as a credential, as in `Wrong API key provided: hunter`.
    InError,
}

/// The byte ranges in `text` that look like credentials.
fn find_secrets(text: &str, strictness: Strictness) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    let mut same_clause = false;
    let mut rest = text;
    let mut before = "";
    // How many tokens have passed since the last one that names a credential, such as `key`.
    let mut since_mention = usize::MAX;
    while let Some(start) = rest.find(is_token) {
        let (gap, tail) = rest.split_at(start);
        let token = &tail[..tail.find(|c| !is_token(c)).unwrap_or(tail.len())];
        let is_mixed =
            token.contains(|c: char| c.is_ascii_digit()) && token.contains(|c: char| c.is_ascii_alphabetic());
        same_clause = !gap.contains(',') && (same_clause || since_mention == 0) && !before.ends_with('.');
        let is_secret = (token.len() >= 16 && PREFIXES.iter().any(|prefix| token.starts_with(prefix)))
            || (since_mention < 3
                && token.len() >= 12
                && is_mixed
                && (strictness != Strictness::Lenient || looks_random(token)))
            || (since_mention == 0 && is_assigned(before, gap, token))
            || (strictness == Strictness::InError
                && since_mention < 3
                && same_clause
                && is_presented(before, gap, token));
        let len = if is_secret { tail.find(ends_value).unwrap_or(tail.len()) } else { token.len() };
        let offset = text.len() - tail.len();
        places.extend(
            (is_secret && !(gap.ends_with('[') && tail.starts_with(&REMOVED[1..]))).then_some(offset..offset + len),
        );
        since_mention = if !is_secret && Name::new(token).is_secret() { 0 } else { since_mention.saturating_add(1) };
        rest = &tail[len..];
        before = token;
    }
    places
}

/// Whether `token` follows a colon, an opening quote or `Bearer`, and is no count.
fn is_presented(before: &str, gap: &str, token: &str) -> bool {
    let is_quoted = gap.starts_with(' ') && gap.ends_with(['"', '\'', '`']);
    let is_count = token.trim_end_matches('.').parse::<u32>().is_ok() && before.ends_with('s');
    !is_count && (is_quoted || gap.contains([':', '=']) || before.eq_ignore_ascii_case("bearer"))
}

/// Whether `token` is the value in `name=token`, `"name": "token"` or `--name token`.
fn is_assigned(name: &str, gap: &str, token: &str) -> bool {
    let is_count = Name::new(name).is_count() && token.parse::<u32>().is_ok();
    !is_count
        && match gap.trim_matches([' ', '"', '\'', '\\']) {
            "=" => true,
            ":" => gap.ends_with(['"', '\'']) || could_be_key(token),
            "" => name.starts_with("--") || (name.eq_ignore_ascii_case("bearer") && could_be_key(token)),
            _ => false,
        }
}
