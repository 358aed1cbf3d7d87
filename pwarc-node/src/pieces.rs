//! Cutting a large JSON value into pieces, so that JavaScript can parse it without holding its event loop.
//!
//! A piece is the JSON of `[path, part]`. It says: add `part` to the end of the array, object or string that the keys
//! and indexes in `path` lead to. JavaScript starts with an empty object.

use std::borrow::Cow;
use std::collections::VecDeque;

use pwarc_core::json::Json;

/// JavaScript parses this many bytes in a few milliseconds.
const PIECE_BYTES: usize = 256 << 10;

/// The pieces of the object that has `json` as its one member `key`.
pub fn split(key: &str, json: &str) -> VecDeque<String> {
    let mut splitter = Splitter { pieces: VecDeque::new(), path: Vec::new(), limit: PIECE_BYTES };
    splitter.members(OBJECT, [Member::of_object(key, json.into())].into_iter());
    splitter.pieces
}

/// The characters that open and close a value.
type Delimiters = [char; 2];
const OBJECT: Delimiters = ['{', '}'];
const ARRAY: Delimiters = ['[', ']'];
const STRING: Delimiters = ['"', '"'];

/// An element of an array, or a member of an object.
struct Member<'a> {
    /// Its key with the quotes, or `None` in an array.
    key: Option<String>,
    json: Cow<'a, str>,
}

impl<'a> Member<'a> {
    fn of_object(spelled_key: &str, json: Cow<'a, str>) -> Self {
        Self { key: Some(format!("\"{spelled_key}\"")), json }
    }
}

struct Splitter {
    pieces: VecDeque<String>,
    /// The keys and indexes, as JSON, of the value that is being filled.
    path: Vec<String>,
    limit: usize,
}

impl Splitter {
    /// Adds `members` in groups. One that is too large for a piece is added empty, and filled by the next pieces.
    fn members<'a>(&mut self, delimiters: Delimiters, members: impl Iterator<Item = Member<'a>>) {
        let mut group = String::new();
        for (index, Member { key, json }) in members.enumerate() {
            if !group.is_empty() {
                group.push(',');
            }
            if let Some(key) = &key {
                group.extend([key, ":"]);
            }
            let inner = [OBJECT, ARRAY, STRING].into_iter().find(|[open, _]| json.starts_with(*open));
            let inner = inner.filter(|_| json.len() > self.limit);
            match inner {
                Some(inner) => group.extend(inner),
                None => group.push_str(&json),
            }
            if inner.is_some() || group.len() >= self.limit {
                self.emit(delimiters, &group);
                group.clear();
            }
            if let Some(inner) = inner {
                self.path.push(key.unwrap_or_else(|| index.to_string()));
                self.fill(inner, &json);
                self.path.pop();
            }
        }
        if !group.is_empty() {
            self.emit(delimiters, &group);
        }
    }

    fn fill(&mut self, delimiters: Delimiters, json: &str) {
        let content = &json[1..json.len() - 1];
        if delimiters == STRING {
            return self.string(content);
        }
        // The elements of an array can be had from its text, with no memory for each.
        match Json::parse_shallow(json, usize::from(delimiters == OBJECT)) {
            Ok(Json::Raw(array)) => {
                let elements = array.elements().into_iter().flatten();
                self.members(ARRAY, elements.map(|element| Member { key: None, json: element.into() }));
            }
            Ok(Json::Object(object)) => {
                let members = object.iter().map(|(key, value)| match value {
                    Json::Raw(raw) => Member::of_object(key.spelling(), raw.as_str().into()),
                    scalar => Member::of_object(key.spelling(), scalar.to_string().into()),
                });
                self.members(OBJECT, members);
            }
            // An object with millions of members is more than the parser takes, so it goes in one piece.
            _ => self.emit(delimiters, content),
        }
    }

    /// Adds a string in parts that cut no character and no escape. The halves of a surrogate pair join up again.
    fn string(&mut self, mut rest: &str) {
        while !rest.is_empty() {
            let mut end = 0;
            while end < rest.len().min(self.limit) {
                end += match rest.as_bytes()[end..] {
                    [b'\\', b'u', ..] => r"\u0000".len(),
                    [b'\\', ..] => 2,
                    _ => 1,
                };
            }
            let (part, later) = rest.split_at(rest.ceil_char_boundary(end));
            self.emit(STRING, part);
            rest = later;
        }
    }

    fn emit(&mut self, [open, close]: Delimiters, content: &str) {
        self.pieces.push_back(format!("[[{}],{open}{content}{close}]", self.path.join(",")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_values_are_filled_in_later_and_no_escape_is_cut() {
        let mut splitter = Splitter { pieces: VecDeque::new(), path: Vec::new(), limit: 6 };
        splitter.fill(OBJECT, r#"{"a":1,"b":[10,"abcd\ud83d\\é",20],"c":{}}"#);
        let expected = [
            r#"[[],{"a":1,"b":[]}]"#,
            r#"[["b"],[10,""]]"#,
            r#"[["b",1],"abcd\ud83d"]"#,
            r#"[["b",1],"\\é"]"#,
            r#"[["b"],[20]]"#,
            r#"[[],{"c":{}}]"#,
        ];
        assert_eq!(splitter.pieces, expected);
    }
}
