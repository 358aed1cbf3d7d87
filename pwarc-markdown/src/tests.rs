use proptest::prelude::*;

use super::*;

#[test]
fn harmless_markdown_is_kept_byte_for_byte() {
    for text in [
        "a_b * c, \\(x^2\\) and $a<b$",
        "`<script>` and [a file](src/main.rs:12), <https://example.com>",
        "```html\n<img src=x>\n![a](https://example.com/a.png)\n```",
        "| a | b |\n|---|---|\n| `<b>` | 2 |",
    ] {
        assert_eq!(inert(text), text);
    }
}

#[test]
fn active_markup_is_escaped_outside_code_only() {
    for (text, expected) in [
        ("é <img src=x> `<b>`", "é \\<img src=x> `<b>`"),
        ("![plot](https://example.com/a.png)", "\\![plot](https://example.com/a.png)"),
        ("[a](javascript:f()) [b](https://example.com)", "[a]\\(javascript:f()) [b](https://example.com)"),
        ("![a]\n\n[a]: https://example.com", "\\![a]\n\n[a]\\: https://example.com"),
        ("<div>\n```\n<b>\n```\n<!-- cut", "\\<div>\n```\n<b>\n```\n\\<!-- cut"),
        ("\\\\<b> \\<i>", "\\\\\\<b> \\<i>"),
    ] {
        assert_eq!(inert(text), expected);
    }
}

#[test]
fn an_open_fence_is_closed_where_it_was_opened() {
    assert_eq!(inert("````rust\r\ncut\r\n"), "````rust\ncut\n````");
    assert_eq!(inert("> - ~~~\n>   <b>"), "> - ~~~\n>   <b>\n>   ~~~");
    assert_eq!(quoted("a\n```\nb"), "> a\n> ```\n> b\n> ```");
}

#[test]
fn what_escaping_cannot_mend_becomes_one_code_block() {
    let long = "<b>".repeat(MAX_PARSED);
    for text in ["[a](javascript&#58;f())", "$`$ <img src=x> `", &long] {
        assert!(inert(text) == fenced("text", text));
    }
}

#[test]
fn only_web_addresses_become_links() {
    assert_eq!(web_link("a]", "https://example.com/a?b=1"), "[a\\]](https://example.com/a?b=1)");
    assert_eq!(web_link("a", "javascript:f()"), "a (javascript:f())");
    assert!(check::is_inert(&web_link("a", "https://example.com/)>\n\n<script>")));
}

fn markdown() -> impl Strategy<Value = String> {
    let pieces = "<script>¦<img src=x>¦<!--¦![a](http://b)¦![a]¦[a]: http://b¦[a](javascript:b)¦```¦~~~¦`¦\n¦\n¦\n\n¦\r¦\
                  \t¦  ¦    ¦- ¦1. ¦> ¦|¦\n|-|-|\n¦\\¦é¦\u{FEFF}¦\0¦http://a.b/";
    let piece = prop::sample::select(pieces.split('¦').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn no_page_runs_or_fetches_anything_or_loses_its_end(a in markdown(), b in markdown(), c in markdown()) {
        let page = format!("# Start\n\n{}\n\n{}\n\n{}\n\n# End\n", inert(&a), inert(&b), quoted(&c));
        for mut options in [comrak::Options::default(), check::github()] {
            options.render.r#unsafe = true;
            let html = comrak::markdown_to_html(&page, &options);
            for active in ["<script", "<img", "<!--", "href=\"javascript"] {
                prop_assert!(!html.contains(active), "{page:?} gives {html:?}");
            }
            prop_assert!(html.ends_with("<h1>End</h1>\n"), "{page:?} gives {html:?}");
        }
    }
}
