//! A program's output, with its terminal escape codes turned into styles.

use anstyle_parse::{Params, Parser, Perform};
use serde::Serialize;

/// After this many changes of style, the rest of the text keeps the last one.
const MAX_SPANS: usize = 10_000;

/// A piece of text in one style.
#[derive(Debug, Serialize)]
pub struct Span {
    text: String,
    #[serde(flatten)]
    style: Style,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
struct Style {
    #[serde(skip_serializing_if = "Option::is_none")]
    color: Option<Color>,
    #[serde(skip_serializing_if = "Option::is_none")]
    background: Option<Color>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    bold: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dim: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    italic: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    underline: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
enum Color {
    /// An index into the terminal's palette of 256 colours.
    Palette(u16),
    Rgb([u16; 3]),
}

/// `text` without its escape codes, in the styles that they set. Text that has no codes gives `None`.
pub fn to_spans(text: &str) -> Option<Vec<Span>> {
    if !text.contains('\x1b') {
        return None;
    }
    let mut output = Output::default();
    for line in text.split_inclusive('\n') {
        // Each line gets a new parser, so that a code which was cut short cannot swallow the rest of the text.
        let mut parser = Parser::<anstyle_parse::DefaultCharAccumulator>::new();
        for byte in line.trim_end_matches('\n').bytes() {
            parser.advance(&mut output, byte);
        }
        if line.ends_with('\n') {
            output.print('\n');
        }
    }
    Some(output.spans)
}

#[derive(Default)]
struct Output {
    spans: Vec<Span>,
    style: Style,
}

impl Perform for Output {
    fn print(&mut self, character: char) {
        let is_full = self.spans.len() == MAX_SPANS;
        match self.spans.last_mut() {
            Some(last) if is_full || last.style == self.style => last.text.push(character),
            _ => self.spans.push(Span { text: character.into(), style: self.style }),
        }
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\t' | b'\r') {
            self.print(byte.into());
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _ignore: bool, action: u8) {
        if action == b'm' && intermediates.is_empty() {
            self.style.apply(params);
        }
    }
}

impl Style {
    /// Applies the numbers of one "select graphic rendition" code, such as the 1 and the 31 of `ESC[1;31m`.
    fn apply(&mut self, params: &Params) {
        let mut params = params.iter();
        while let Some([code, parts @ ..]) = params.next() {
            match *code {
                0 => *self = Self::default(),
                1 => self.bold = true,
                2 => self.dim = true,
                3 | 23 => self.italic = *code == 3,
                4 | 24 => self.underline = *code == 4 && parts != [0],
                22 => *self = Self { bold: false, dim: false, ..*self },
                30..=37 => self.color = Some(Color::Palette(code - 30)),
                90..=97 => self.color = Some(Color::Palette(code - 90 + 8)),
                40..=47 => self.background = Some(Color::Palette(code - 40)),
                100..=107 => self.background = Some(Color::Palette(code - 100 + 8)),
                38 => self.color = extended_color(parts, &mut params),
                48 => self.background = extended_color(parts, &mut params),
                39 => self.color = None,
                49 => self.background = None,
                // The colour of underlines is not shown, but its numbers must not be taken for codes.
                58 => _ = extended_color(parts, &mut params),
                _ => {}
            }
        }
    }
}

/// Reads the colour after a 38 or 48. Its numbers are either `parts` (`38:5:208`) or the next parameters (`38;5;208`).
fn extended_color<'a>(parts: &[u16], params: &mut impl Iterator<Item = &'a [u16]>) -> Option<Color> {
    let mut next = || params.next()?.first().copied();
    match *parts {
        [5, index] => Some(Color::Palette(index)),
        [2, .., red, green, blue] => Some(Color::Rgb([red, green, blue])),
        [] => match next()? {
            5 => next().map(Color::Palette),
            2 => Some(Color::Rgb([next()?, next()?, next()?])),
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{MAX_SPANS, to_spans};

    #[test]
    fn codes_become_styles_and_no_text_is_lost() {
        for (text, spans) in [
            ("plain", json!(null)),
            ("\x1b[1;31m温\x1b[m\tb", json!([{ "text": "温", "color": 1, "bold": true }, { "text": "\tb" }])),
            ("\x1b[38;5;208;48;2;1;2;3ma\nb", json!([{ "text": "a\nb", "color": 208, "background": [1, 2, 3] }])),
            ("\x1b[38:2::1:2:3ma\x1b[92mb", json!([{ "text": "a", "color": [1, 2, 3] }, { "text": "b", "color": 10 }])),
            ("\x1b[2K\x1b]8;;https://example.com\x07link\x1b]8;;\x07", json!([{ "text": "link" }])),
            ("a\x1b]0;cut short\nb", json!([{ "text": "a\nb" }])),
        ] {
            assert_eq!(json!(to_spans(text)), spans, "{text:?}");
        }
        let many = to_spans(&"\x1b[31ma\x1b[32mb".repeat(MAX_SPANS)).unwrap();
        assert_eq!(many.len(), MAX_SPANS);
        assert_eq!(many.iter().map(|span| span.text.len()).sum::<usize>(), 2 * MAX_SPANS);
    }
}
