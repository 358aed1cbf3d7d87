//! Carries lone surrogates through Rust's strings, which cannot hold them.
//!
//! JavaScript leaves one wherever it cuts an emoji in half. Before a line is parsed, each becomes a mark followed by the
//! four digits of its escape. The mark itself is written in the same way, so the change can always be undone.

/// Unicode reserves this noncharacter for a program's internal use.
const MARK: &str = "\u{FFFF}";
const MARK_UNIT: u16 = 0xFFFF;
const ESCAPE_LEN: usize = r"\u0000".len();

/// The JSON text `json`, with a placeholder for each lone surrogate.
pub(crate) fn hide_surrogates(json: Vec<u8>) -> Vec<u8> {
    let mut hidden = Vec::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(distance) = json.get(at..).and_then(|rest| memchr::memchr2(b'\\', MARK.as_bytes()[0], rest)) {
        at += distance;
        let rest = &json[at..];
        let (len, unit_to_hide) = match escaped_unit(rest) {
            Some(0xD800..=0xDBFF) if matches!(escaped_unit(&rest[ESCAPE_LEN..]), Some(0xDC00..=0xDFFF)) => {
                (2 * ESCAPE_LEN, None)
            }
            Some(unit) => (ESCAPE_LEN, Some(unit).filter(is_hidden)),
            None if rest.starts_with(MARK.as_bytes()) => (MARK.len(), Some(MARK_UNIT)),
            // This skips another escape, or the start of another character.
            None => (2, None),
        };
        if let Some(unit) = unit_to_hide {
            hidden.extend(&json[copied..at]);
            hidden.extend(format!("{MARK}{unit:04x}").bytes());
            copied = at + len;
        }
        at += len;
    }
    if hidden.is_empty() {
        return json;
    }
    hidden.extend(&json[copied..]);
    hidden
}

/// Puts the lone surrogates back into the JSON of a message from
/// [`Transcript::messages_with_surrogates`](crate::Transcript::messages_with_surrogates).
pub fn restore_surrogates(json: String) -> String {
    let Some((start, rest)) = json.split_once(MARK) else { return json };
    let mut restored = start.to_owned();
    for after_mark in rest.split(MARK) {
        let is_placeholder = unit_in(after_mark.as_bytes()).as_ref().is_some_and(is_hidden);
        restored.extend([if is_placeholder { r"\u" } else { MARK }, after_mark]);
    }
    restored
}

fn is_hidden(unit: &u16) -> bool {
    matches!(*unit, 0xD800..=0xDFFF | MARK_UNIT)
}

/// The UTF-16 unit of the `\u` escape that `bytes` start with.
fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    unit_in(bytes.strip_prefix(br"\u")?)
}

/// The number that the first four bytes spell in hexadecimal digits.
fn unit_in(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.get(..4).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lone_surrogates_and_the_mark_itself_pass_through_a_string() {
        let original = format!(r#""\ud83d\ude00 \uD83D \\ud83d \ude00\ud83d {MARK}d800 \uffff ！ \ud83d""#);
        let value: String = serde_json::from_slice(&hide_surrogates(original.into_bytes())).unwrap();
        let restored = restore_surrogates(serde_json::to_string(&value).unwrap());
        assert_eq!(restored, r#""😀 \ud83d \\ud83d \ude00\ud83d \uffffd800 \uffff ！ \ud83d""#);
    }
}
