//! Tells from a line's raw bytes that its decoded text cannot match, so that most lines are never parsed.
//!
//! Every match holds one of a few literal runs. JSON spells a run as it is, unless it writes one of its characters as
//! `\uXXXX`; the characters that have other escapes are kept out of the runs. A run of digits may also be part of an
//! index in a tool call's `list[12]`, which no line spells.

use std::collections::HashSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Hir, HirKind};

pub struct Prefilter {
    runs: Regex,
    /// The UTF-16 units of the runs' characters, in any letter case.
    units: HashSet<u16>,
    /// The least index that holds a run.
    least_index: Option<usize>,
}

impl Prefilter {
    /// `None` if the pattern requires no literal text. `pattern` is parsed as if letter case mattered.
    pub fn new(pattern: &Hir, ignore_case: bool) -> Option<Self> {
        let runs = required(pattern)?;
        let least_index = runs.iter().filter_map(|run| as_index(run)).min();
        let comma = least_index.map(|_| ',');
        let mut characters =
            ClassUnicode::new(runs.concat().chars().chain(comma).map(|c| ClassUnicodeRange::new(c, c)));
        characters.try_case_fold_simple().ok()?;
        let characters: String = characters.iter().flat_map(|range| range.start()..=range.end()).collect();
        let any = runs.iter().map(|run| regex::escape(run)).collect::<Vec<_>>().join("|");
        let runs = RegexBuilder::new(&any).case_insensitive(ignore_case).build().ok()?;
        Some(Self { runs, units: characters.encode_utf16().collect(), least_index })
    }

    pub fn may_match(&self, line: &[u8]) -> bool {
        self.runs.is_match(line)
            || escaped_units(line).any(|unit| self.units.contains(&unit))
            || self.least_index.is_some_and(|index| may_have_index(line, index))
    }
}

/// The UTF-16 units that `line` spells as `\uXXXX`.
pub fn escaped_units(line: &[u8]) -> impl Iterator<Item = u16> {
    static ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u"));
    ESCAPE
        .find_iter(line)
        .filter_map(|at| u16::from_str_radix(str::from_utf8(line.get(at + 2..at + 6)?).ok()?, 16).ok())
}

/// Whether `line` has enough commas for an array with an element at `index`.
pub fn may_have_index(line: &[u8], index: usize) -> bool {
    memchr::memchr_iter(b',', line).take(index).count() == index
}

/// Literal runs such that every match of `pattern` holds at least one of them.
fn required(pattern: &Hir) -> Option<Vec<&str>> {
    match pattern.kind() {
        HirKind::Literal(literal) => Some(vec![best_run(str::from_utf8(&literal.0).ok()?)?]),
        HirKind::Capture(capture) => required(&capture.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => required(&repetition.sub),
        HirKind::Concat(parts) => {
            parts.iter().filter_map(required).max_by_key(|runs| runs.iter().map(|run| worth(run)).min())
        }
        HirKind::Alternation(choices) => Some(choices.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

/// The best part of `text` that a line must spell as it reads. That leaves out what JSON escapes, and the punctuation
/// with which a tool call is shown, as in `list[0].key: value`, or a command is put together from its parts, as in
/// `!ls -l`.
fn best_run(text: &str) -> Option<&str> {
    let differs = |c: char| {
        c.is_control() || matches!(c, '"' | '\\' | '/' | '\u{FFFD}' | ':' | '[' | ']' | '{' | '.' | ' ' | '!')
    };
    text.split(differs).filter(|run| !run.is_empty()).max_by_key(|run| worth(run))
}

/// Orders runs by how many lines they rule out. Long ones are best, and numbers are worst.
fn worth(run: &str) -> (bool, usize) {
    (as_index(run).is_none(), run.len())
}

fn as_index(run: &str) -> Option<usize> {
    run.parse().ok().filter(|_| !run.starts_with('+'))
}
