//! What to search for, and the snippet that shows a match.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use super::prefilter::Prefilter;
use crate::{Error, ErrorKind, Filter, Result};

const MAX_PATTERN: usize = 8 << 10;
/// A snippet has up to this many bytes before its first match, and in all.
const BEFORE: usize = 48;
const SNIPPET: usize = 160;

/// A search. Letter case counts only if the text has an upper-case letter.
#[derive(Debug, Clone)]
pub struct Query {
    text: String,
    regex: bool,
    pub(super) all: bool,
    pub(super) filter: Filter,
    pub(super) max_hits: usize,
}

impl Query {
    /// Looks for `text` in what the user and the assistant wrote, on all branches, and keeps 5 hits for each session.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), regex: false, all: false, filter: Filter::new(), max_hits: 5 }
    }

    /// Takes the text as a regular expression, in which `^` and `$` are the ends of a line.
    #[must_use]
    pub fn regex(self, regex: bool) -> Self {
        Self { regex, ..self }
    }

    /// Covers tool calls, their results, thinking and summaries too. That reads every session in full.
    #[must_use]
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Searches only these sessions.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Keeps this many hits for each session; 0 keeps all.
    #[must_use]
    pub fn max_hits(self, hits: usize) -> Self {
        Self { max_hits: if hits == 0 { usize::MAX } else { hits }, ..self }
    }

    pub(super) fn compile(&self) -> Result<(Regex, Option<Prefilter>)> {
        let invalid =
            |problem: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, format!("cannot search: {problem}"));
        match self.text.len() {
            0 => return Err(invalid(&"the text is empty")),
            1..=MAX_PATTERN => {}
            _ => return Err(invalid(&format_args!("the text is longer than {MAX_PATTERN} bytes"))),
        }
        let pattern = if self.regex { self.text.clone() } else { regex::escape(&self.text) };
        let parsed = regex_syntax::parse(&pattern).map_err(|error| match &error {
            regex_syntax::Error::Parse(error) => invalid(&format_args!("{} in {pattern}", error.kind())),
            regex_syntax::Error::Translate(error) => invalid(&format_args!("{} in {pattern}", error.kind())),
            _ => invalid(&error),
        })?;
        let ignore_case = !has_upper_case(&pattern);
        let regex = RegexBuilder::new(&pattern).case_insensitive(ignore_case).multi_line(true).crlf(true).build();
        let prefilter = self.all.then(|| Prefilter::new(&parsed, ignore_case)).flatten();
        Ok((regex.map_err(|error| invalid(&error))?, prefilter))
    }
}

/// Whether `pattern` asks for an upper-case letter. Those of `\S`, `\p{Han}`, `\xE9` and `(?P<Name>` are syntax.
fn has_upper_case(pattern: &str) -> bool {
    use regex_syntax::ast::{self, Ast, ClassSetItem};

    struct Upper;
    impl ast::Visitor for Upper {
        type Output = ();
        /// Found one.
        type Err = ();

        fn finish(self) -> Result<(), ()> {
            Ok(())
        }

        fn visit_pre(&mut self, ast: &Ast) -> Result<(), ()> {
            if matches!(ast, Ast::Literal(literal) if literal.c.is_uppercase()) { Err(()) } else { Ok(()) }
        }

        fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
            match item {
                ClassSetItem::Literal(literal) if literal.c.is_uppercase() => Err(()),
                ClassSetItem::Range(range) if range.start.c.is_uppercase() => Err(()),
                _ => Ok(()),
            }
        }
    }
    ast::parse::Parser::new().parse(pattern).is_ok_and(|ast| ast::visit(&ast, Upper).is_err())
}

/// The words around the match `first` of `text` on one line, and where the matches are in them.
pub(super) fn snippet(regex: &Regex, text: &[u8], first: Range<usize>) -> (String, Vec<Range<usize>>) {
    let boundary = |at: usize| (at..text.len()).find(|&at| text[at] & 0xC0 != 0x80).unwrap_or(text.len());
    let start = boundary(first.start.saturating_sub(BEFORE));
    let end = boundary(start + SNIPPET);
    let mut snippet = String::from(if start > 0 { "…" } else { "" });
    let (mut ranges, mut done, mut next) = (Vec::new(), start, Some(first));
    while let Some(found) = next.filter(|found| found.start < end && !found.is_empty()) {
        push_words(&mut snippet, &text[done..found.start]);
        let from = snippet.len();
        done = found.end.min(end);
        push_words(&mut snippet, &text[found.start..done]);
        ranges.push(from..snippet.len());
        // Not all of a long text is searched for a second match that would fall outside.
        next = regex.find_at(&text[..boundary(end + SNIPPET)], done).map(|found| found.range());
    }
    push_words(&mut snippet, &text[done..end]);
    snippet.push_str(if end < text.len() { "…" } else { "" });
    (snippet, ranges)
}

/// Appends `text` with one space for each run of white space.
fn push_words(out: &mut String, text: &[u8]) {
    for c in String::from_utf8_lossy(text).chars() {
        if !c.is_whitespace() {
            out.push(c);
        } else if !out.is_empty() && !out.ends_with(' ') {
            out.push(' ');
        }
    }
}
