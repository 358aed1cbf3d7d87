//! Every string on a line, whether or not it is part of a message and whether or not the line is whole.

use std::borrow::Cow;

use agent_session::{Block, Message};
use pwarc_core::json::Json;

use crate::file_row::FileRow;

/// The text of a `line` of `file`, which holds `messages`. In JSON, each string is decoded and put on a line of its own,
/// as is each stretch between two strings. The data of the messages' images is left out.
pub fn strings_on<'a>(line: &'a [u8], messages: &[(u64, Message)], file: &FileRow) -> Cow<'a, str> {
    let line = String::from_utf8_lossy(line);
    let is_json = file.may_hold_messages() || file.path.extension().is_some_and(|extension| extension == "json");
    if !is_json {
        return line;
    }
    let blocks = messages.iter().flat_map(|(_, message)| &message.blocks);
    let images: Vec<_> = blocks.filter_map(image_data).collect();
    let mut text = String::with_capacity(line.len());
    for piece in between_quotes(&line).map(decode) {
        text.push_str(images.iter().find_map(|data| piece.strip_suffix(data)).unwrap_or(&piece));
        text.push('\n');
    }
    text.into()
}

fn image_data(block: &Block) -> Option<&str> {
    match block {
        Block::Image { data, .. } if !data.is_empty() => Some(data),
        _ => None,
    }
}

/// Splits `line` at each quote that is not escaped. On a torn line there is no telling which pieces are strings.
fn between_quotes(line: &str) -> impl Iterator<Item = &str> {
    let is_escaped =
        |quote: usize| line.as_bytes()[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let ends = memchr::memchr_iter(b'"', line.as_bytes()).filter(move |&quote| !is_escaped(quote)).chain([line.len()]);
    let mut start = 0;
    ends.map(move |end| &line[std::mem::replace(&mut start, end + 1)..end])
}

/// The value of the JSON string that is `spelled` so. What is not valid JSON stays as it is.
fn decode(spelled: &str) -> Cow<'_, str> {
    if !spelled.contains('\\') {
        return spelled.into();
    }
    let quoted = format!("\"{spelled}\"");
    let json = Json::parse(&*quoted).ok();
    json.as_ref().and_then(Json::as_text).map_or(spelled.into(), |text| text.to_str_lossy().into_owned().into())
}
