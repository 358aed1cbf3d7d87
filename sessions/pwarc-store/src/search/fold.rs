//! Turns text into plain lower-case words, so that letter case, accents, Unicode forms and punctuation do not matter.
//!
//! Each character is folded by itself. So if one text is part of another, its folded words are part of the other's.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// The accents of Latin, Greek and Cyrillic letters. Other scripts need their marks to tell words apart.
const ACCENTS: Range<char> = '\u{300}'..'\u{370}';
/// These choose how the character before them is drawn.
const VARIATION_SELECTORS: Range<char> = '\u{FE00}'..'\u{FE10}';

/// The words of a text, with one or more spaces between them.
pub struct Folded {
    text: String,
    /// For each character that is not ASCII, where it is in the folded text and where in the original.
    replaced: Vec<(Range<usize>, Range<usize>)>,
}

impl Folded {
    /// Folds `original`, and remembers where each part came from.
    pub fn new(original: &str) -> Self {
        let mut replaced = Vec::new();
        let text = fold_with(original, |folded, source| replaced.push((folded, source)));
        Self { text, replaced }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The part of the original that gave the `range` of the folded text, which must not be empty.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        self.source_of_byte(range.start).start..self.source_of_byte(range.end - 1).end
    }

    fn source_of_byte(&self, position: usize) -> Range<usize> {
        let earlier = &self.replaced[..self.replaced.partition_point(|(folded, _)| folded.start <= position)];
        let start = match earlier.last() {
            Some((folded, source)) if position < folded.end => return source.clone(),
            Some((folded, source)) => source.end + (position - folded.end),
            None => position,
        };
        start..start + 1
    }
}

/// The words of `original`, with one or more spaces between them.
pub fn fold(original: &str) -> String {
    fold_with(original, |_, _| {})
}

/// The words of a folded text.
pub fn words(folded: &str) -> impl Iterator<Item = &str> {
    folded.split_ascii_whitespace()
}

/// Folds `original`, and tells `on_replaced` the new and the old place of each character that is not ASCII.
fn fold_with(original: &str, mut on_replaced: impl FnMut(Range<usize>, Range<usize>)) -> String {
    let mut folded = Vec::with_capacity(original.len());
    let mut position = 0;
    loop {
        let ascii = ascii_start(&original.as_bytes()[position..]);
        folded.extend(ascii.iter().map(|&byte| fold_ascii(byte)));
        position += ascii.len();
        let Some(character) = original[position..].chars().next() else { break };
        let start = folded.len();
        fold_character(character, &mut folded);
        on_replaced(start..folded.len(), position..position + character.len_utf8());
        position += character.len_utf8();
    }
    String::from_utf8(folded).expect("only whole characters were appended")
}

/// The bytes before the first one that is not ASCII.
fn ascii_start(bytes: &[u8]) -> &[u8] {
    const STEP: usize = 32;
    let whole_steps = bytes.as_chunks::<STEP>().0.iter().take_while(|chunk| chunk.is_ascii()).count() * STEP;
    &bytes[..whole_steps + bytes[whole_steps..].iter().take_while(|byte| byte.is_ascii()).count()]
}

fn fold_ascii(byte: u8) -> u8 {
    // Setting this bit makes a letter lower case, and leaves a digit as it is.
    if byte.is_ascii_alphanumeric() { byte | 0x20 } else { b' ' }
}

fn fold_character(character: char, out: &mut Vec<u8>) {
    let mut push = |character: char| out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
    // A symbol such as ™ or ℃ is not part of the word before it, although it decomposes into letters.
    let is_symbol = !character.is_alphanumeric() && !is_combining_mark(character);
    if is_symbol {
        return push(' ');
    }
    decompose_compatible(character, |part| {
        if ACCENTS.contains(&part) || VARIATION_SELECTORS.contains(&part) {
            return;
        }
        if is_written_without_spaces(part) {
            [' ', part, ' '].into_iter().for_each(&mut push);
        } else if part.is_alphanumeric() || is_combining_mark(part) {
            // Going through upper case also makes ß and ss equal, and the two forms of sigma.
            part.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase).for_each(&mut push);
        } else {
            push(' ');
        }
    });
}

/// Whether `character` belongs to a script in which nothing shows where a word ends. Each such character counts as a
/// word, and a run of them is searched as a phrase.
fn is_written_without_spaces(character: char) -> bool {
    matches!(
        character,
        '\u{E00}'..='\u{EFF}' // Thai and Lao
            | '\u{3005}'..='\u{30FF}' // Japanese syllables
            | '\u{3400}'..='\u{9FFF}' // Chinese characters
            | '\u{20000}'..='\u{3FFFF}' // Rare Chinese characters
    )
}
