//! Adds backslashes and a closing fence to Markdown, and keeps every other byte.

use std::ops::Range;

use comrak::Arena;
use comrak::nodes::{LineColumn, Node, NodeValue};

use crate::check::{github, is_harmless_url, open_fence};

/// `text` with its active markup escaped outside code, and its last code block closed.
pub fn repair(text: &str) -> String {
    let active = active_positions(text);
    // HTML can hide a fence or a backtick. To find the code as it will be after escaping, parse a copy of the same
    // length in which the active characters are ordinary punctuation.
    let mut masked = text.to_owned();
    for &position in &active {
        masked.replace_range(position..=position, "%");
    }
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, &masked, &github());
    let lines = Lines::of(text);
    let mut code = root.descendants().filter_map(|node| lines.code_range(node)).peekable();

    let mut repaired = String::with_capacity(text.len() + active.len());
    let mut copied = 0;
    for position in active {
        while code.next_if(|range| range.end <= position).is_some() {}
        if !code.peek().is_some_and(|range| range.contains(&position)) {
            repaired.push_str(&text[copied..position]);
            repaired.push('\\');
            copied = position;
        }
    }
    repaired.push_str(&text[copied..]);
    repaired.extend(open_fence(root).and_then(|block| closing_line(block, text, &lines)));
    repaired
}

/// The positions of the characters that may start HTML, an image, a harmful link or a definition.
fn active_positions(text: &str) -> Vec<usize> {
    let bytes = text.as_bytes();
    let mut positions = Vec::new();
    let mut is_escaped = false;
    for (position, &byte) in bytes.iter().enumerate() {
        let follows_bracket = bytes[..position].ends_with(b"]");
        let rest = &bytes[position + 1..];
        let is_active = match byte {
            b'<' => {
                let is_web_link = rest.starts_with(b"https://") || rest.starts_with(b"http://");
                !is_web_link && rest.first().is_some_and(|next| next.is_ascii_alphabetic() || b"/!?".contains(next))
            }
            b'!' => rest.starts_with(b"["),
            b':' => follows_bracket,
            b'(' => follows_bracket && !is_harmless_url(start_of_destination(&text[position + 1..])),
            _ => false,
        };
        if is_active && !is_escaped {
            positions.push(position);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    positions
}

/// As much of the link destination that `text` starts with as it takes to see its scheme.
fn start_of_destination(text: &str) -> &str {
    let start = text[..text.floor_char_boundary(64)].trim_start();
    start.split([')', ' ', '\n']).next().unwrap_or_default()
}

/// A line break and the fence that closes `block`, inside the same quotations and list items as its opening fence.
fn closing_line(block: Node<'_>, text: &str, lines: &Lines) -> Option<String> {
    let block = block.data();
    let NodeValue::CodeBlock(code) = &block.value else { return None };
    let fence = char::from(code.fence_char).to_string().repeat(code.fence_length);
    let (markers, _) = text.get(lines.start(block.sourcepos.start.line)..)?.split_once(&fence)?;
    let indentation = markers.replace(|c| c != '>' && c != '\t', " ");
    Some(format!("\n{indentation}{fence}"))
}

/// The byte offset at which each line starts.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        let later = text.match_indices('\n').map(|(position, _)| position + 1);
        Self([0].into_iter().chain(later).chain([text.len()]).collect())
    }

    /// `line` counts from 1.
    fn start(&self, line: usize) -> usize {
        self.0[line.clamp(1, self.0.len()) - 1]
    }

    fn offset_after(&self, place: LineColumn) -> usize {
        self.start(place.line) + place.column
    }

    /// The bytes of `node`, if it is a code span or a code block.
    fn code_range(&self, node: Node<'_>) -> Option<Range<usize>> {
        let node = node.data();
        let is_code = matches!(node.value, NodeValue::Code(_) | NodeValue::CodeBlock(_));
        let start = self.offset_after(node.sourcepos.start).saturating_sub(1);
        is_code.then(|| start..self.offset_after(node.sourcepos.end))
    }
}
