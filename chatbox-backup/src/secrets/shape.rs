//! Tells from the characters of one word whether it may be a key.

/// What stands where a credential was.
pub const REMOVED: &str = "[removed]";

/// Whether `word` is too long and odd to be a word of a language.
pub fn could_be_key(word: &str) -> bool {
    word.len() >= 20 || (word.len() >= 8 && word.contains(|c: char| c.is_ascii_digit()))
}

/// Whether `word` is a UUID, or has a long run in which letters and digits alternate, which no name chosen by a person
/// does.
pub fn looks_random(word: &str) -> bool {
    let is_random = |run: &str| {
        let changes = run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        run.len() >= 12 && changes.count() >= 3
    };
    let is_uuid = word.len() >= 32 && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid || looks_generated(word) || word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

/// Whether `text` is one word with a long run of mixed letters and digits, as generated keys are.
pub fn looks_generated(text: &str) -> bool {
    let is_mixed = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 24 && digits >= 2 && run.len() - digits >= 2
    };
    !text.contains(char::is_whitespace) && text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed)
}
