#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod check;
mod repair;

use std::borrow::Cow;

/// Longer Markdown is not parsed, because its tree can take a hundred times its size.
const MAX_PARSED: usize = 1 << 20;

/// Markdown that has none of these holds no HTML, image, link, definition or code fence.
const MARKUP: [&str; 5] = ["<", "](", "]:", "```", "~~~"];

/// `markdown` as blocks that run nothing, fetch nothing and end where they end. The result has no final line break.
pub fn inert(markdown: &str) -> Cow<'_, str> {
    let text = normalize(markdown);
    if !MARKUP.iter().any(|markup| text.contains(markup)) {
        return text;
    }
    if text.len() <= MAX_PARSED {
        if check::is_inert(&text) {
            return text;
        }
        let repaired = repair::repair(&text);
        if check::is_inert(&repaired) {
            return repaired.into();
        }
    }
    fenced("text", markdown).into()
}

/// Like [`inert`], as a block quotation.
pub fn quoted(markdown: &str) -> String {
    // Quoting moves the tab stops and so can turn code into prose. That is why it comes before the check.
    let lines: Vec<_> = normalize(markdown).lines().map(|line| format!("> {line}")).collect();
    inert(&lines.join("\n")).into_owned()
}

/// Plain text as a code block that its content cannot close. `language` is one word, or empty.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.as_bytes().split(|byte| *byte != b'`').map(<[u8]>::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Plain text on one line, for use after the start of a heading, list item or paragraph.
pub fn inline(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\r' | '\n' | '\t' => escaped.push(' '),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '&' | '|' | '~' => escaped.extend(['\\', character]),
            // These override the direction of writing, which can disguise a name.
            '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => escaped.extend(character.escape_unicode()),
            _ if character.is_control() => escaped.extend(character.escape_unicode()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A link to a web page. Any other address stays text, so that a click cannot run it.
pub fn web_link(title: &str, url: &str) -> String {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return format!("{} ({})", inline(title), inline(url));
    }
    let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/?#=%+,@".contains(c));
    let destination = if is_plain { url.to_owned() } else { comrak::escape_commonmark_link_destination(url) };
    format!("[{}]({destination})", inline(title))
}

/// Removes what would make `markdown` read differently in the middle of a page than on its own.
fn normalize(markdown: &str) -> Cow<'_, str> {
    let content = markdown.trim_start_matches(['\u{FEFF}', '\r', '\n', ' ', '\t']);
    let leading = &markdown[..markdown.len() - content.len()];
    let indentation = leading.rsplit(['\u{FEFF}', '\r', '\n']).next().unwrap_or_default();
    let mut text = Cow::Borrowed(content.trim_end());
    if text.contains(['\r', '\0']) {
        text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{FFFD}").into();
    }
    if matches!(indentation, "" | " ") || text.is_empty() {
        return text;
    }
    // An indented first line would continue a list that stands before it. An empty paragraph ends that list.
    format!("&nbsp;\n\n{indentation}{text}").into()
}

#[cfg(test)]
mod tests;
