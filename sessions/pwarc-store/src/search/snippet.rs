//! The few words that show a match.

use std::ops::Range;

/// A snippet has up to this many bytes before its main match, and in all.
const BEFORE: usize = 48;
const SNIPPET: usize = 160;

/// The part of `text` that is shown for a match which starts at `position`.
pub fn window(text: &str, position: usize) -> Range<usize> {
    let start = text.ceil_char_boundary(position.saturating_sub(BEFORE));
    start..text.ceil_char_boundary(start + SNIPPET)
}

/// The `window` of `text` on one line, and where the `matches` are in that line. They may overlap and be in any order.
pub fn snippet(text: &str, window: Range<usize>, mut matches: Vec<Range<usize>>) -> (String, Vec<Range<usize>>) {
    matches.sort_by_key(|found| found.start);
    let mut line = String::from(if window.start > 0 { "…" } else { "" });
    let mut highlights = Vec::new();
    let mut done = window.start;
    for found in matches {
        let visible = found.start.max(done)..found.end.min(window.end);
        if visible.is_empty() {
            continue;
        }
        push_words(&mut line, &text[done..visible.start]);
        let start = line.len();
        done = visible.end;
        push_words(&mut line, &text[visible]);
        highlights.push(start..line.len());
    }
    push_words(&mut line, &text[done..window.end]);
    if window.end < text.len() {
        line.push('…');
    }
    (line, highlights)
}

/// Appends `text` with one space for each run of white space.
fn push_words(out: &mut String, text: &str) {
    for character in text.chars() {
        if !character.is_whitespace() {
            out.push(character);
        } else if !out.is_empty() && !out.ends_with(' ') {
            out.push(' ');
        }
    }
}
