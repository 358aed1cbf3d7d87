//! Text in Markdown, such that it cannot change the page around it.

use pwarc_core::names::{percent_encode, printable};

/// Plain text on one line.
pub fn inline(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in printable(&text.replace(['\r', '\n', '\t'], " ")).chars() {
        escaped.extend(r"\`*_[]<>#&|~".contains(c).then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// Plain text as a code block.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Markdown as it is, with the code block closed that a reply was cut off in.
pub fn closed(markdown: &str) -> String {
    let mut open: Option<&str> = None;
    for line in markdown.lines().filter(|line| !line.starts_with("    ")).map(str::trim) {
        let rest = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
        let fence = &line[..line.len() - rest.len()];
        open = match open {
            None if fence.len() >= 3 && !rest.contains('`') => Some(fence),
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => None,
            unchanged => unchanged,
        };
    }
    open.map_or_else(|| markdown.to_owned(), |fence| format!("{markdown}\n{fence}"))
}

/// Markdown as a quotation.
pub fn quoted(markdown: &str) -> String {
    markdown.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

/// A link to a web page. Any other address stays text, so that a click cannot run it.
pub fn web_link(title: &str, url: &str) -> String {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return format!("{} ({})", inline(title), inline(url));
    }
    let encode = |part: &str| percent_encode(part.as_bytes(), |b| b.is_ascii_graphic() && !b"()<>\\".contains(&b));
    format!("[{}]({})", inline(title), url.split('%').map(encode).collect::<Vec<_>>().join("%"))
}
