//! Merges two versions of the agent's persona, which is one text that the user wrote.

use pwarc_core::json::Json;

use crate::json::{is_blank, string};
use crate::secrets::contains_cleaned_copy;

/// Adds to `base` the paragraphs of `other` that it lacks. No word of `base` is lost.
pub fn unite(base: &mut Json<'static>, other: &Json<'static>) {
    let ours = string(base).into_owned();
    let theirs = string(other);
    if is_blank(base) || (base.as_text().is_some() && theirs.contains(&ours)) {
        *base = other.clone();
    } else if let Some(text) = base.as_text() {
        let additions = theirs.split("\n\n").filter(|paragraph| !contains_cleaned_copy(&ours, paragraph.trim()));
        let additions: String = additions.flat_map(|paragraph| ["\n\n", paragraph]).collect();
        *base = text.concat(&additions.into()).into();
    }
}
