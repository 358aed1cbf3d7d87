//! A model's Markdown as HTML that is safe to put in a page.

use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

/// Longer text is not prose, and is better shown as it is.
const MAX_LEN: usize = 100_000;
/// The HTML may be this many times as long as its Markdown, plus [`FREE_BYTES`].
const MAX_GROWTH: usize = 16;
const FREE_BYTES: usize = 1024;

/// `text` as HTML, unless it is too long or would grow too much.
///
/// Tags in the text stay visible as text. An image becomes a link, so that reading fetches nothing. A link that does
/// not lead to the web becomes its label.
pub fn to_html(text: &str) -> Option<String> {
    if text.len() > MAX_LEN || most_table_cells(text) > text.len() + FREE_BYTES {
        return None;
    }
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.autolink = true;
    options.render.escape = true;
    options.render.hardbreaks = true;
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, text, &options);
    for node in root.descendants().collect::<Vec<_>>() {
        let (NodeValue::Link(link) | NodeValue::Image(link)) = node.data().value.clone() else { continue };
        if node.first_child().is_none() {
            node.append(arena.alloc(NodeValue::Text(link.url.clone().into()).into()));
        }
        if link.url.starts_with("https://") || link.url.starts_with("http://") {
            node.data_mut().value = NodeValue::Link(link);
        } else {
            for child in node.children().collect::<Vec<_>>() {
                node.insert_before(child);
            }
            node.detach();
        }
    }
    let mut html = String::new();
    comrak::format_html(root, &options, &mut html).ok()?;
    (html.len() <= text.len() * MAX_GROWTH + FREE_BYTES).then_some(html)
}

/// An upper bound on the number of table cells in `text`.
///
/// The parser fills each short row up to the width of its table, so a few kilobytes can make half a million cells.
/// Counting them first saves the time and memory of building them.
fn most_table_cells(text: &str) -> usize {
    let mut cells = 0;
    let mut columns = 0;
    for line in text.lines().flat_map(|line| line.split('\r')) {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line.chars().all(|character| character.is_whitespace() || "|-:>".contains(character)) {
            // This may be the line of dashes below a header, which gives a table its width.
            columns = columns.max(line.split('|').filter(|cell| cell.contains('-')).count());
        }
        cells += columns;
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::to_html;

    #[test]
    fn a_session_cannot_add_tags_or_fetch_anything() {
        for (text, html) in [
            ("**a** `Vec<u8>`", "<strong>a</strong> <code>Vec&lt;u8&gt;</code>"),
            ("a <img src=x onerror=f()>", "a &lt;img src=x onerror=f()&gt;"),
            ("![plot](https://example.com/a.png)", r#"<a href="https://example.com/a.png">plot</a>"#),
            ("[a *b*](javascript:f()) [c](/api/x) ![](a.png)", "a <em>b</em> c a.png"),
        ] {
            assert_eq!(to_html(text).unwrap(), format!("<p>{html}</p>\n"));
        }
        assert_eq!(to_html("<script>\nf()").unwrap().trim(), "&lt;script&gt;\nf()");
    }

    #[test]
    fn deep_nesting_is_rendered_and_long_text_is_not() {
        for unit in ["> ", "[", "*a ", "- "] {
            assert!(to_html(&(unit.repeat(30_000) + "end")).unwrap().contains("end"));
        }
        assert_eq!(to_html(&"a".repeat(100_001)), None);
    }

    #[test]
    fn markdown_that_would_grow_out_of_proportion_is_not_rendered() {
        let table = |row: &str| format!("{}|\n{}|\n{}", "|a".repeat(100), "|-".repeat(100), row.repeat(100));
        let ragged = table("|x\n");
        let quoted = format!("> {}", ragged.replace('\n', "\n> "));
        let references = format!("{}\n\n[r]: https://example.com/{}", "[r] ".repeat(300), "a".repeat(300));
        for text in [&ragged, &ragged.replace('\n', "\r"), &quoted, &references] {
            assert_eq!(to_html(text), None);
        }
        let full = table(&format!("{}|\n", "|x".repeat(100)));
        assert_eq!(to_html(&full).unwrap().matches("<td>").count(), 10_000);
    }
}
