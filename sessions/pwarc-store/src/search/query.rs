//! What to search for.

use regex::RegexBuilder;

use super::matcher::Matcher;
use super::prefilter::Prefilter;
use super::words::Words;
use crate::{Error, ErrorKind, Filter, Result, Session};

const MAX_PATTERN: usize = 8 << 10;

/// A search.
#[derive(Debug, Clone)]
pub struct Query {
    text: String,
    exact: bool,
    regex: bool,
    pub(super) all: bool,
    pub(super) filter: Filter,
    pub(super) within: Option<Box<Session>>,
    pub(super) max_hits: usize,
    pub(super) limit: usize,
}

impl Query {
    /// Looks for the sessions that have all the words of `text`, in their title or in what the user and the assistant
    /// wrote on any branch. It ranks them, and keeps 5 hits for each.
    ///
    /// Words match in any order, letter case and English inflection, with or without accents, and inside longer words.
    /// Double quotes make a phrase of whole words. A text with no word or with over 64 is searched
    /// [exactly](Self::exact).
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            exact: false,
            regex: false,
            all: false,
            filter: Filter::new(),
            within: None,
            max_hits: 5,
            limit: usize::MAX,
        }
    }

    /// Looks for the text just as it is, and gives the latest sessions first. Letter case counts only if the text has
    /// an upper-case letter.
    #[must_use]
    pub fn exact(self, exact: bool) -> Self {
        Self { exact, ..self }
    }

    /// Like [`exact`](Self::exact), but takes the text as a regular expression, in which `^` and `$` are the ends of a
    /// line.
    #[must_use]
    pub fn regex(self, regex: bool) -> Self {
        Self { regex, ..self }
    }

    /// Covers every string of a session, of its subagents' files and of its companion files, except the data of
    /// images. That reads every session in full.
    #[must_use]
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Searches only these sessions.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Searches only this session, even if it is hidden.
    #[must_use]
    pub fn within(self, session: &Session) -> Self {
        Self { within: Some(Box::new(session.clone())), ..self }
    }

    /// Keeps this many hits for each session; 0 keeps all.
    #[must_use]
    pub fn max_hits(self, hits: usize) -> Self {
        Self { max_hits: if hits == 0 { usize::MAX } else { hits }, ..self }
    }

    /// Gives only the first `sessions` that match. A ranked search is then much quicker, since it reads few others.
    #[must_use]
    pub fn limit(self, sessions: usize) -> Self {
        Self { limit: sessions, ..self }
    }

    /// Whether the best sessions come first, and not the latest.
    pub fn is_ranked(&self) -> bool {
        self.words().is_some()
    }

    fn words(&self) -> Option<Words> {
        if self.exact || self.regex { None } else { Words::parse(&self.text) }
    }

    pub(super) fn compile(&self) -> Result<Matcher> {
        if self.text.is_empty() {
            return Err(invalid("the text is empty"));
        }
        if self.text.len() > MAX_PATTERN {
            return Err(invalid(format_args!("the text is longer than {MAX_PATTERN} bytes")));
        }
        let pattern = if self.regex { self.text.clone() } else { regex::escape(&self.text) };
        let parsed = regex_syntax::parse(&pattern).map_err(|error| match &error {
            regex_syntax::Error::Parse(error) => invalid(format_args!("{} in {pattern}", error.kind())),
            regex_syntax::Error::Translate(error) => invalid(format_args!("{} in {pattern}", error.kind())),
            _ => invalid(&error),
        })?;
        let words = self.words();
        let ignore_case = words.is_some() || !has_upper_case(&pattern);
        let regex = RegexBuilder::new(&pattern).case_insensitive(ignore_case).multi_line(true).crlf(true).build();
        let prefilter = if self.all && words.is_none() { Prefilter::new(&parsed, ignore_case) } else { None };
        Ok(Matcher::new(regex.map_err(invalid)?, words, prefilter))
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot search: {problem}"))
}

/// Whether `pattern` asks for an upper-case letter. Those of `\S`, `\p{Han}`, `\xE9` and `(?P<Name>` are syntax.
fn has_upper_case(pattern: &str) -> bool {
    use regex_syntax::ast::{self, Ast, ClassSetItem};

    /// Stops the walk with an error at the first upper-case letter.
    struct Upper;
    impl ast::Visitor for Upper {
        type Output = ();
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
