//! Decides whether Markdown is harmless as it stands.

use comrak::nodes::{Node, NodeValue};
use comrak::{Arena, Options};

/// Whether `text` is harmless in each dialect that could read it differently.
///
/// Tables, autolinks and math can each take a backtick away from a code span, and so expose the HTML inside it.
pub fn is_inert(text: &str) -> bool {
    let mut math = Options::default();
    math.extension.math_dollars = true;
    let has_github_syntax = text.contains('|') || text.contains("://") || text.contains("www.");
    is_inert_in(text, Options::default())
        && (!has_github_syntax || is_inert_in(text, github()))
        && (!text.contains('$') || is_inert_in(text, math))
}

/// The extensions of GitHub's Markdown that decide where code starts and ends.
pub fn github() -> Options<'static> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.autolink = true;
    options
}

fn is_inert_in(text: &str, mut options: Options<'_>) -> bool {
    options.parse.leave_link_reference_definitions = true;
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, text, &options);
    let is_harmless = |node: Node<'_>| match &node.data().value {
        NodeValue::HtmlBlock(_) | NodeValue::HtmlInline(_) | NodeValue::Image(_) => false,
        // A definition holds for the whole page, so it could turn another message's text into an image.
        NodeValue::LinkReferenceDefinition(_) => false,
        NodeValue::Link(link) => is_harmless_url(&link.url),
        _ => true,
    };
    root.descendants().all(is_harmless) && open_fence(root).is_none()
}

/// The code block that the document ends in, if it lacks its closing fence.
pub fn open_fence(root: Node<'_>) -> Option<Node<'_>> {
    let last = std::iter::successors(Some(root), |node| node.last_child()).last()?;
    let is_open = matches!(&last.data().value, NodeValue::CodeBlock(code) if code.fenced && !code.closed);
    is_open.then_some(last)
}

/// Whether `url` is a web page, a mail address or a path on this machine.
pub fn is_harmless_url(url: &str) -> bool {
    if matches!(url.as_bytes(), [b'/' | b'\\', b'/' | b'\\', ..]) {
        return false;
    }
    match url.split_once(':') {
        Some((scheme, _)) if !scheme.contains(['/', '?', '#']) => {
            ["http", "https", "mailto"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        }
        _ => true,
    }
}
