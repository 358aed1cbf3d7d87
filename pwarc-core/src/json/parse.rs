//! Parses JSON text into a tree, in one pass.
//!
//! serde_json cannot report a value's type and also keep its spelling, so this parser walks the structure itself. It
//! leaves literals, exponents and very deep values to serde_json.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::string_end::string_end;
use super::{Json, Number, Object, Raw, Text};

/// How many arrays and objects a tree may have inside one another.
pub const MAX_DEPTH: usize = 128;

/// How much memory the arrays and objects of one tree may take: 512 MiB, or about five million values in small objects.
/// Strings and numbers stay in the parsed text, and do not count.
pub const MAX_TREE_BYTES: usize = 512 << 20;

/// How many levels of a value this parser skips by recursion. serde_json checks deeper levels, as it needs no stack.
const SKIP_DEPTH: usize = 16;

/// Why some bytes are not JSON, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at byte {offset}")]
pub struct JsonError {
    reason: &'static str,
    offset: usize,
}

const TOO_DEEP: &str = "JSON nested too deeply";
const TOO_LARGE: &str = "JSON with too many values (they would take more than 512 MiB of memory)";

impl JsonError {
    /// Whether the cause is nesting beyond [`MAX_DEPTH`].
    pub fn is_too_deep(&self) -> bool {
        self.reason == TOO_DEEP
    }

    /// Whether the cause is a tree beyond [`MAX_TREE_BYTES`]. The text may be valid JSON.
    pub fn is_too_large(&self) -> bool {
        self.reason == TOO_LARGE
    }
}

/// `bytes` without a leading UTF-8 byte order mark.
pub fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

impl<'a> Json<'a> {
    /// Parses one value. A leading byte order mark is passed over.
    ///
    /// # Errors
    /// If the bytes are not UTF-8, not JSON, nested deeper than [`MAX_DEPTH`], or beyond [`MAX_TREE_BYTES`].
    pub fn parse(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Result<Self, JsonError> {
        Parser::run(bytes.as_ref(), MAX_DEPTH, false)
    }

    /// Parses `depth` levels, at most [`MAX_DEPTH`], and leaves deeper arrays and objects as [`Json::Raw`].
    /// That is quicker, and accepts any nesting.
    ///
    /// # Errors
    /// If the bytes are not UTF-8, not JSON, or the parsed levels are beyond [`MAX_TREE_BYTES`].
    pub fn parse_shallow(bytes: &'a (impl AsRef<[u8]> + ?Sized), depth: usize) -> Result<Self, JsonError> {
        Parser::run(bytes.as_ref(), depth.min(MAX_DEPTH), true)
    }

    /// The text of the value that `bytes` starts with, whatever follows it.
    pub fn first_value(bytes: &'a [u8]) -> Option<&'a str> {
        <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).ok().map(RawValue::get)
    }
}

impl Raw<'_> {
    /// The text of each element in turn, if this is an array. Unlike a parse, this takes no memory.
    pub fn elements(&self) -> Option<impl Iterator<Item = &str>> {
        let mut parser = Parser { text: self.as_str(), at: 0, keep_deep_as_text: true, tree_bytes: 0 };
        parser.take_if(b'[').then_some(std::iter::from_fn(move || {
            parser.take_if(b',');
            parser.peek().filter(|&byte| byte != b']').and_then(|_| parser.value_text().ok())
        }))
    }
}

/// The length of the number that `bytes` starts with, if it is a plain one: without a sign or an exponent.
fn plain_number(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| Some(bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    let mut len = digits(0).filter(|&len| len == 1 || (len > 1 && bytes[0] != b'0'))?;
    if bytes.get(len) == Some(&b'.') {
        len += 1 + digits(len + 1).filter(|&len| len > 0)?;
    }
    (!matches!(bytes.get(len), Some(b'e' | b'E'))).then_some(len)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    keep_deep_as_text: bool,
    /// The memory that the arrays and objects have taken so far.
    tree_bytes: usize,
}

impl<'a> Parser<'a> {
    fn run(bytes: &'a [u8], depth: usize, keep_deep_as_text: bool) -> Result<Json<'a>, JsonError> {
        let text = str::from_utf8(bytes).map_err(|e| JsonError { reason: "invalid UTF-8", offset: e.valid_up_to() })?;
        let mut parser = Self { text, at: bytes.len() - strip_bom(bytes).len(), keep_deep_as_text, tree_bytes: 0 };
        let value = parser.value(depth)?;
        if parser.peek().is_some() { Err(parser.error("text after the JSON value")) } else { Ok(value) }
    }

    fn error(&self, reason: &'static str) -> JsonError {
        JsonError { reason: if self.at < self.text.len() { reason } else { "the JSON ends early" }, offset: self.at }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    fn take_if(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Takes the next value and returns its text. serde_json checks it, unless it is a plain number.
    fn token(&mut self) -> Result<&'a str, JsonError> {
        let rest = &self.text[self.at..];
        let token = match plain_number(rest.as_bytes()) {
            Some(len) => &rest[..len],
            None => <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest))
                .map_err(|error| self.error(if error.is_eof() { "an unfinished JSON value" } else { "invalid JSON" }))?
                .get(),
        };
        self.at += token.len();
        Ok(token)
    }

    fn string(&mut self) -> Result<Text<'a>, JsonError> {
        let rest = &self.text[self.at + 1..];
        let Some((len, escaped)) = string_end(rest.as_bytes()) else {
            return Err(self.token().err().unwrap_or_else(|| self.error("invalid JSON")));
        };
        self.at += len + 2;
        Ok(Text::from_spelling(&rest[..len], escaped))
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, JsonError> {
        Ok(match self.peek() {
            Some(b'"') => Json::String(self.string()?),
            Some(b'[' | b'{') if depth == 0 && self.keep_deep_as_text => Json::Raw(Raw(self.value_text()?.into())),
            Some(b'[' | b'{') if depth == 0 => return Err(self.error(TOO_DEEP)),
            Some(b'[') => {
                let mut items = Vec::new();
                self.list(b']', |parser| {
                    parser.make_room(&mut items)?;
                    parser.value(depth - 1).map(|item| items.push(item))
                })?;
                Json::Array(items)
            }
            Some(b'{') => {
                let mut members = Vec::new();
                self.list(b'}', |parser| {
                    parser.make_room(&mut members)?;
                    let key = parser.key()?;
                    parser.value(depth - 1).map(|value| members.push((key, value)))
                })?;
                Json::Object(Object(members))
            }
            _ => match self.token()? {
                "null" => Json::Null,
                "true" => Json::Bool(true),
                "false" => Json::Bool(false),
                number => Json::Number(Number(number.into())),
            },
        })
    }

    /// Makes room for one more element in `list`, unless the tree would pass [`MAX_TREE_BYTES`].
    #[inline]
    fn make_room<T>(&mut self, list: &mut Vec<T>) -> Result<(), JsonError> {
        if list.len() == list.capacity() {
            let more = list.len().max(4);
            self.tree_bytes += more * size_of::<T>();
            if self.tree_bytes > MAX_TREE_BYTES {
                return Err(self.error(TOO_LARGE));
            }
            list.reserve_exact(more);
        }
        Ok(())
    }

    /// Takes the next value and returns its text, after checking it without building a tree.
    fn value_text(&mut self) -> Result<&'a str, JsonError> {
        let start = self.at;
        self.skip(SKIP_DEPTH)?;
        Ok(&self.text[start..self.at])
    }

    /// Checks the next value and passes over it.
    fn skip(&mut self, depth: usize) -> Result<(), JsonError> {
        match self.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'[') if depth > 0 => self.list(b']', |parser| parser.skip(depth - 1)),
            Some(b'{') if depth > 0 => self.list(b'}', |parser| parser.key().and_then(|_| parser.skip(depth - 1))),
            _ => self.token().map(drop),
        }
    }

    /// Takes a member's key and the colon after it.
    fn key(&mut self) -> Result<Text<'a>, JsonError> {
        if self.peek() != Some(b'"') {
            return Err(self.error("expected a key in double quotes"));
        }
        let key = self.string()?;
        if !self.take_if(b':') {
            return Err(self.error("expected `:`"));
        }
        Ok(key)
    }

    /// Calls `item` for each element between the opening bracket, which is next, and `close`.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<(), JsonError>) -> Result<(), JsonError> {
        self.at += 1;
        if self.take_if(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.take_if(close) {
                return Ok(());
            }
            if !self.take_if(b',') {
                return Err(self.error("expected `,` or a closing bracket"));
            }
        }
    }
}
