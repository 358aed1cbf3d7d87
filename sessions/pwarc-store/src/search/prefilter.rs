//! Tells from a line's raw bytes that its decoded text cannot match, so that most lines are never parsed.
//!
//! Every match holds one of a few literal runs. JSON spells a run as it is, unless it writes one of its characters as
//! `\uXXXX`; the characters that have other escapes are kept out of the runs. A run of digits may also be part of an
//! index in a tool call's `list[12]`, which no line spells.

use std::collections::HashSet;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Hir, HirKind};

#[derive(Clone)]
pub struct Prefilter {
    runs: Regex,
    escape: Finder<'static>,
    /// The UTF-16 units of the runs' characters, in any letter case.
    units: HashSet<u16>,
    /// The least index that holds a run. Only a line with that many commas has an array so long.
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
        Some(Self { runs, escape: Finder::new(br"\u"), units: characters.encode_utf16().collect(), least_index })
    }

    pub fn may_match(&self, line: &[u8]) -> bool {
        let unit = |at: usize| u16::from_str_radix(str::from_utf8(line.get(at + 2..at + 6)?).ok()?, 16).ok();
        self.runs.is_match(line)
            || self.escape.find_iter(line).filter_map(unit).any(|unit| self.units.contains(&unit))
            || self.least_index.is_some_and(|index| memchr::memchr_iter(b',', line).take(index).count() == index)
    }
}

/// Runs of which every match of `pattern` holds one.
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

/// The most telling part of `text` that is spelled as it reads. A tool call's `list[0].key: value` is not.
fn best_run(text: &str) -> Option<&str> {
    let differs = |c: char| c.is_control() || matches!(c, '"' | '\\' | '/' | '\u{FFFD}' | ':' | '[' | ']' | '{' | '.');
    let runs = text.split(differs).map(|run| run.trim_start_matches(' '));
    runs.filter(|run| !run.is_empty()).max_by_key(|run| worth(run))
}

/// How well `run` sifts lines.
fn worth(run: &str) -> (bool, usize) {
    (as_index(run).is_none(), run.len())
}

fn as_index(run: &str) -> Option<usize> {
    run.parse().ok().filter(|_| !run.starts_with('+'))
}
