//! Messages in one shape for every agent.

use std::fmt;

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The person. A slash command reads as `/name arguments`, and a shell command as `!command`.
    User,
    /// The model.
    Assistant,
    /// A tool, or the output of a shell command that the person ran.
    Tool,
    /// A summary of compacted history or of a branch that was left, or an extension's text.
    Note,
    /// What the agent, an editor, a skill or a command added in the user's name.
    Context,
}

impl Role {
    /// `user`, `assistant`, `tool`, `note` or `context`.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Note => "note",
            Self::Context => "context",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How much of a message to decode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Its text. Tool calls, results and images are left out, which is much quicker.
    Text,
    /// Every block.
    Full,
}

impl Detail {
    /// How many levels of a line are parsed. Four reach the fields of a block, and seven those of an image inside a
    /// tool's result.
    pub(crate) fn depth(self) -> usize {
        match self {
            Self::Text => 4,
            Self::Full => 7,
        }
    }
}

/// A change to a file that a tool call asks for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Edit {
    /// The file, as the model named it.
    pub path: String,
    /// The text that is replaced. It is empty if the whole file is written.
    pub old: String,
    /// The text that replaces it.
    pub new: String,
}

/// One part of a message. A lone surrogate reads as U+FFFD.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Block {
    /// Prose, usually Markdown.
    Text(String),
    /// The model's reasoning.
    Thinking(String),
    /// A request to run a tool.
    ToolCall {
        /// What its result refers to.
        id: Option<String>,
        /// The tool.
        name: String,
        /// The arguments for reading: one `key: value` each, with strings unescaped.
        input: String,
        /// The changes to files that it asks for. A patch gives one for each hunk.
        edits: Vec<Edit>,
    },
    /// What a tool gave back. Its images follow as blocks of their own.
    ToolResult {
        /// The id of the call.
        call_id: Option<String>,
        /// The tool, where the file names it.
        name: Option<String>,
        /// The output.
        text: String,
        /// Whether the tool failed.
        is_error: bool,
    },
    /// A picture. Both fields are as the file has them, so check them before use.
    Image {
        /// The media type, such as `image/png`.
        mime: String,
        /// The bytes, in base64.
        data: String,
    },
    /// Why a reply failed, or why something cannot be shown.
    Error(String),
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// When it was written, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The model of a reply, or the kind of a note.
    pub label: Option<String>,
    /// Its parts, in order.
    pub blocks: Vec<Block>,
}

impl Message {
    pub(crate) fn new(role: Role, time: Option<i64>, blocks: Vec<Block>) -> Self {
        Self { role, time, label: None, blocks }
    }

    pub(crate) fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..self }
    }

    /// Whether it is part of the talk itself: the user's words, or a reply that has text.
    pub fn is_conversation(&self) -> bool {
        self.role == Role::User || (self.role == Role::Assistant && self.texts().next().is_some())
    }

    /// Whether it starts a new turn, and so needs a heading. Replies and their tools' results read as one turn.
    /// `speaker` remembers whose turn it is: start with `None`, and pass it to each message in order.
    pub fn starts_turn(&self, speaker: &mut Option<Role>) -> bool {
        let continues = matches!((*speaker, self.role), (Some(Role::Assistant), Role::Assistant | Role::Tool));
        *speaker = if continues { *speaker } else { Some(self.role) };
        !continues
    }

    /// Its [`Block::Text`] parts.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(&**text) } else { None })
    }
}

impl Block {
    /// `text`, `thinking`, `tool call`, `tool result`, `image` or `error`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Thinking(_) => "thinking",
            Self::ToolCall { .. } => "tool call",
            Self::ToolResult { .. } => "tool result",
            Self::Image { .. } => "image",
            Self::Error(_) => "error",
        }
    }

    /// Its text, or `None` for an image.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Thinking(text) | Self::Error(text) | Self::ToolResult { text, .. } => Some(text),
            Self::ToolCall { input, .. } => Some(input),
            Self::Image { .. } => None,
        }
    }
}
