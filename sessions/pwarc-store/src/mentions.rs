//! Looks for session ids in other programs' files, whose formats we do not read.

use std::io::BufRead;

use pwarc_core::Control;
use pwarc_core::fs::File;
use regex::bytes::RegexBuilder;

use crate::content::whole_file;
use crate::error::{Error, ErrorKind, Result};

/// How many of the bytes before a match are kept for judging it. SQLite keeps the start of a row within one page, and
/// this is the usual size of a page.
const CONTEXT: usize = 4096;

/// The first of `words` that stands in `file` at a place that `accept` agrees to. `accept` gets the word, and the bytes
/// before it.
pub fn find_any<'w>(
    file: &File,
    words: &[&'w str],
    accept: impl Fn(&str, &[u8]) -> bool,
    control: &Control,
) -> Result<Option<&'w str>> {
    let words: Vec<_> = words.iter().copied().filter(|word| !word.is_empty()).collect();
    let Some(longest) = words.iter().map(|word| word.len()).max() else { return Ok(None) };
    let pattern = words.iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join("|");
    let pattern = RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
    let pattern = pattern.map_err(|error| Error::new(ErrorKind::Invalid, error))?;

    let mut reader = whole_file(file)?;
    let mut window = Vec::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        control.check()?;
        window.drain(..window.len().saturating_sub(CONTEXT + longest));
        let mut position = window.len().saturating_sub(longest);
        window.extend_from_slice(bytes);
        let len = bytes.len();
        reader.consume(len);
        while let Some(found) = pattern.find_at(&window, position) {
            let (before, rest) = window.split_at(found.start());
            // One word may be the start of another, so all are tried here.
            if let Some(word) = words.iter().find(|word| rest.starts_with(word.as_bytes()) && accept(word, before)) {
                return Ok(Some(word));
            }
            position = found.start() + 1;
        }
    }
    Ok(None)
}
