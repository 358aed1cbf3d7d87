//! Credentials inside free text, such as an error or a prompt in the settings.

use super::address::Address;
use super::names::Name;

/// What stands where a credential was.
pub const REMOVED: &str = "[removed]";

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

/// Whether `word` is too long and odd to be a word of a language.
pub fn could_be_key(word: &str) -> bool {
    word.len() >= 20 || (word.len() >= 8 && word.contains(|c: char| c.is_ascii_digit()))
}

/// The words of `text` that could be keys.
pub fn odd_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_token(c)).map(|word| word.trim_matches('.')).filter(|word| could_be_key(word))
}

/// `text` without those of its [`odd_words`] that `is_secret` accepts.
pub fn without_words(text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let clean = |piece: &str| match odd_words(piece).find(|word| is_secret(word)) {
        Some(word) => piece.replace(word, REMOVED),
        None => piece.to_owned(),
    };
    text.split_inclusive(|c| !is_token(c)).map(clean).collect()
}

/// Whether `text` is one word with a long run of mixed letters and digits, as generated keys are.
pub fn looks_generated(text: &str) -> bool {
    let is_mixed = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 24 && digits >= 2 && run.len() - digits >= 2
    };
    !text.contains(char::is_whitespace) && text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed)
}

/// `text` without the `known` credentials and without what looks like one.
pub fn scrub(text: &str, known: &[String]) -> String {
    if text.contains("PRIVATE KEY-----") {
        return REMOVED.to_owned();
    }
    let mut text = text.to_owned();
    for secret in known {
        if text.contains(secret) {
            text = text.replace(secret, REMOVED);
        }
    }
    if text.contains("://") && text.contains('@') {
        text = text.split_inclusive(char::is_whitespace).map(without_user).collect();
    }
    scrub_tokens(&text)
}

fn without_user(word: &str) -> String {
    let Some(at) = word.find("://").filter(|at| word[*at..].contains('@')) else { return word.to_owned() };
    let end = word.rfind('@').and_then(|last| Some(last + word[last..].find(ends_value)?)).unwrap_or(word.len());
    let end = end.max(at + 3);
    let address = Address::parse(&word[at..end]).map_or_else(|| format!("://{REMOVED}"), |address| address.anonymous());
    [&word[..at], &address, &word[end..]].concat()
}

fn scrub_tokens(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    // The token before this one, and how many tokens ago a credential was last spoken of.
    let (mut rest, mut before, mut since_mention) = (text, "", usize::MAX);
    while let Some(start) = rest.find(is_token) {
        let (gap, tail) = rest.split_at(start);
        let token = &tail[..tail.find(|c| !is_token(c)).unwrap_or(tail.len())];
        let is_mixed =
            token.contains(|c: char| c.is_ascii_digit()) && token.contains(|c: char| c.is_ascii_alphabetic());
        let is_secret = (token.len() >= 16 && PREFIXES.iter().any(|prefix| token.starts_with(prefix)))
            || (since_mention < 3 && token.len() >= 12 && is_mixed)
            || (since_mention == 0 && is_assigned(before, gap, token));
        let len = if is_secret { tail.find(ends_value).unwrap_or(tail.len()) } else { token.len() };
        out.extend([gap, if is_secret { REMOVED } else { token }]);
        since_mention = if !is_secret && Name::new(token).is_secret() { 0 } else { since_mention.saturating_add(1) };
        (rest, before) = (&tail[len..], token);
    }
    out + rest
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
