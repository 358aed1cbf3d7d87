//! JSON strings, kept as they were spelled.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::Deserializer as _;

/// A JSON string, which may hold lone surrogates as a JavaScript string can. Two are equal if they have the same value,
/// however they are escaped.
#[derive(Clone, Default)]
pub struct Text<'a> {
    /// The valid JSON spelling, without its quotes.
    spelled: Cow<'a, str>,
    escaped: bool,
}

impl<'a> Text<'a> {
    pub(super) fn from_spelling(spelled: &'a str, escaped: bool) -> Self {
        Self { spelled: spelled.into(), escaped }
    }

    /// A string with the value `text`.
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        if text.bytes().all(|byte| byte >= 0x20 && byte != b'"' && byte != b'\\') {
            return Self { spelled: text, escaped: false };
        }
        let mut quoted = serde_json::to_string(&text).expect("a string always serialises");
        quoted.pop();
        quoted.remove(0);
        Self { spelled: quoted.into(), escaped: true }
    }

    /// Its JSON spelling, without the quotes.
    pub fn spelling(&self) -> &str {
        &self.spelled
    }

    /// Whether it has no characters.
    pub fn is_empty(&self) -> bool {
        self.spelled.is_empty()
    }

    /// Its value as WTF-8, which is UTF-8 where a lone surrogate takes three bytes. Nothing is lost.
    pub fn to_wtf8(&self) -> Cow<'_, [u8]> {
        if !self.escaped {
            return Cow::Borrowed(self.spelled.as_bytes());
        }
        let quoted = ["\"", &self.spelled, "\""].concat();
        let bytes = serde_json::Deserializer::from_str(&quoted).deserialize_bytes(BytesVisitor);
        Cow::Owned(bytes.expect("the spelling was checked when the text was made"))
    }

    /// Its value, or `None` if it holds a lone surrogate.
    pub fn to_str(&self) -> Option<Cow<'_, str>> {
        if !self.escaped {
            return Some(Cow::Borrowed(&self.spelled));
        }
        String::from_utf8(self.to_wtf8().into_owned()).ok().map(Cow::Owned)
    }

    /// Its value, with U+FFFD for each lone surrogate.
    pub fn to_str_lossy(&self) -> Cow<'_, str> {
        self.to_str().unwrap_or_else(|| {
            let mut text = String::new();
            for chunk in self.to_wtf8().utf8_chunks() {
                text.push_str(chunk.valid());
                // Each of the three bytes of a surrogate is reported as invalid. Only the first is 0xED, so this gives
                // one replacement for each surrogate.
                if chunk.invalid().first() == Some(&0xED) {
                    text.push(char::REPLACEMENT_CHARACTER);
                }
            }
            Cow::Owned(text)
        })
    }

    /// This string followed by `other`.
    pub fn concat(&self, other: &Text<'_>) -> Text<'static> {
        Text { spelled: [self.spelling(), other.spelling()].concat().into(), escaped: self.escaped || other.escaped }
    }

    /// A copy that borrows from this one.
    pub fn borrowed(&self) -> Text<'_> {
        Text { spelled: Cow::Borrowed(&self.spelled), escaped: self.escaped }
    }

    /// The same string, borrowing nothing.
    pub fn into_owned(self) -> Text<'static> {
        Text { spelled: Cow::Owned(self.spelled.into_owned()), escaped: self.escaped }
    }

    pub(super) fn write(&self, out: &mut String) {
        out.extend(["\"", &self.spelled, "\""]);
    }
}

struct BytesVisitor;

impl serde::de::Visitor<'_> for BytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl<'b> PartialEq<Text<'b>> for Text<'_> {
    fn eq(&self, other: &Text<'b>) -> bool {
        self.spelled == other.spelled || ((self.escaped || other.escaped) && self.to_wtf8() == other.to_wtf8())
    }
}

impl Eq for Text<'_> {}

impl PartialEq<str> for Text<'_> {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        if self.escaped { *self.to_wtf8() == *other.as_bytes() } else { self.spelled == other }
    }
}

impl Ord for Text<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_wtf8().cmp(&other.to_wtf8())
    }
}

impl PartialOrd for Text<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_wtf8().hash(state);
    }
}

/// Prints its value, as [`Text::to_str_lossy`] gives it.
impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_str_lossy())
    }
}

/// Prints it as JSON.
impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.spelled)
    }
}
