//! A model's Markdown as HTML that is safe to put in a page.

use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

/// Longer text is not prose, and is better shown as it is.
const MAX_LEN: usize = 100_000;

/// `text` as HTML, unless it is too long. Its own tags stay visible as text, an image becomes a link so that reading
/// fetches nothing, and a link that does not lead to the web is only its label.
pub fn to_html(text: &str) -> Option<String> {
    if text.len() > MAX_LEN {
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
            node.children().collect::<Vec<_>>().into_iter().for_each(|child| node.insert_before(child));
            node.detach();
        }
    }
    let mut html = String::new();
    comrak::format_html(root, &options, &mut html).ok().map(|()| html)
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
}
