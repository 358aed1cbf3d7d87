//! The agent's persona: one text of the user's own words, of which two devices may have different versions.

use pwarc_core::json::Json;

use crate::json::{is_blank, string};
use crate::secrets::holds_remainder;

/// Adds to `base` the paragraphs of `other` that it lacks. No word of `base` is lost.
pub fn unite(base: &mut Json<'static>, other: &Json<'static>) {
    let ours = string(base).into_owned();
    let theirs = string(other);
    if is_blank(base) || (base.as_text().is_some() && theirs.contains(&ours)) {
        *base = other.clone();
    } else if let Some(text) = base.as_text() {
        let news = theirs.split("\n\n").filter(|paragraph| !holds_remainder(&ours, paragraph.trim()));
        let news: String = news.flat_map(|paragraph| ["\n\n", paragraph]).collect();
        *base = text.concat(&news.into()).into();
    }
}
