//! Separates what the user typed from what was added in the user's name.

use pwarc_core::json::Json;

use crate::content::{blocks_of_item, spelling, words};
use crate::message::{Block, Detail, Message, Role};

/// The content of a record in the user's name, sorted by who wrote it.
///
/// A part that is `Some` becomes a message. It may have no blocks, because tool results and images are decoded only in
/// full detail.
#[derive(Default)]
pub struct Prompt {
    results: Option<Vec<Block>>,
    context: Option<Vec<Block>>,
    own: Option<Vec<Block>>,
}

impl Prompt {
    /// Sorts a `content` value, which is a string or a list of typed items. `add_text` sorts each text.
    pub fn of(content: &Json<'_>, detail: Detail, mut add_text: impl FnMut(&mut Self, String)) -> Self {
        let mut prompt = Self::default();
        if let Some(text) = words(content) {
            add_text(&mut prompt, text);
        }
        for item in content.as_array().unwrap_or_default() {
            let blocks = blocks_of_item(item, detail);
            match spelling(&item["type"]) {
                "tool_result" => prompt.add_results(blocks),
                "image" | "input_image" => prompt.add_attachment(blocks),
                _ => {
                    for block in blocks {
                        if let Block::Text(text) = block {
                            add_text(&mut prompt, text);
                        }
                    }
                }
            }
        }
        prompt
    }

    pub fn add_results(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.results.get_or_insert_default().extend(blocks);
    }

    /// Adds something other than text that the user sent.
    pub fn add_attachment(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.own.get_or_insert_default().extend(blocks);
    }

    pub fn add_context(&mut self, text: impl Into<String>) {
        self.context.get_or_insert_default().push(Block::Text(text.into()));
    }

    /// Adds text that the user typed.
    pub fn add_own(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.own.get_or_insert_default().push(Block::Text(text));
        }
    }

    /// Adds a text that may have elements with the given `tags` before and after the user's words. An element that is
    /// not closed, or that stands among the words, was typed by the user.
    pub fn add_mixed(&mut self, text: String, tags: &[&str]) {
        let mut own = text.trim();
        while let Some(rest) = tags.iter().find_map(|tag| after_element(own, tag)) {
            own = rest.trim_start();
        }
        let own_start = text.trim_end().len() - own.len();
        while let Some(rest) = tags.iter().find_map(|tag| before_element(own, tag)) {
            own = rest.trim_end();
        }
        let added = [&text[..own_start], &text[own_start + own.len()..]].map(str::trim);
        if added == ["", ""] {
            return self.add_own(text);
        }
        for part in added.into_iter().filter(|part| !part.is_empty()) {
            self.add_context(part);
        }
        self.add_own(own);
    }

    /// Takes what seemed to be the user's as context, for a record that says that no person wrote it.
    pub fn demote_to_context(&mut self) {
        if let Some(own) = self.own.take() {
            self.context.get_or_insert_default().extend(own);
        }
    }

    pub fn has_results(&self) -> bool {
        self.results.is_some()
    }

    pub fn has_own(&self) -> bool {
        self.own.is_some()
    }

    /// One message for each part, with the user's own last. An empty record gives one empty message of the user.
    pub fn into_messages(mut self, time: Option<i64>) -> Vec<Message> {
        if self.results.is_none() && self.context.is_none() {
            self.own.get_or_insert_default();
        }
        let parts = [(Role::Tool, self.results), (Role::Context, self.context), (Role::User, self.own)];
        parts.into_iter().filter_map(|(role, blocks)| Some(Message::new(role, time, blocks?))).collect()
    }
}

/// What follows the element `tag`, if `text` starts with one.
fn after_element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let rest = text.strip_prefix('<')?.strip_prefix(tag).filter(|rest| rest.starts_with(['>', ' ']))?;
    Some(rest.split_once(&format!("</{tag}>"))?.1)
}

/// What precedes the element `tag`, if `text` ends with one that starts on a line of its own.
fn before_element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let rest = text.strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    Some(rest.rsplit_once(&format!("\n<{tag}>"))?.0)
}

/// The content of the first element `tag` in `text`.
pub fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}

/// A slash command as the user typed it.
pub fn command(name: &str, arguments: &str) -> String {
    format!("/{} {}", name.trim().trim_start_matches('/'), arguments.trim()).trim_end().to_owned()
}

/// A shell command as the user typed it.
pub fn typed_shell_command(command: &str) -> String {
    format!("!{}", command.trim())
}

/// What a shell command of the user's printed.
pub fn shell_output(output: &str, is_error: bool, detail: Detail) -> Option<Block> {
    let name = Some("shell".to_owned());
    (detail == Detail::Full).then(|| Block::ToolResult { call_id: None, name, text: output.to_owned(), is_error })
}

/// The messages for a shell command that the user ran, and for its output.
pub fn shell_command(command: &str, output: &str, failed: bool, time: Option<i64>, detail: Detail) -> Vec<Message> {
    vec![
        Message::new(Role::User, time, vec![Block::Text(typed_shell_command(command))]),
        Message::new(Role::Tool, time, Vec::from_iter(shell_output(output, failed, detail))),
    ]
}
