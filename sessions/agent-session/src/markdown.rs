//! A conversation as Markdown.

use std::io::{self, Write};

use pwarc_core::ReadAt;
use pwarc_core::time::format_iso;
use pwarc_markdown::{fenced, inert, inline};

use crate::agent::Agent;
use crate::branches::Branch;
use crate::error::Error;
use crate::message::{Block, Message, Role};
use crate::transcript::Transcript;

/// What [`Transcript::write_markdown`] writes. A [`Branch`] converts to the options for everything on that branch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MarkdownOptions {
    branch: Branch,
    conversation_only: bool,
}

impl MarkdownOptions {
    /// Everything on `branch`.
    pub fn new(branch: Branch) -> Self {
        Self { branch, conversation_only: false }
    }

    /// Whether to write only the text of the user and the assistant. Tool calls, results, thinking, notes, context and
    /// the data of images are then left out.
    #[must_use]
    pub fn conversation_only(self, conversation_only: bool) -> Self {
        Self { conversation_only, ..self }
    }
}

impl From<Branch> for MarkdownOptions {
    fn from(branch: Branch) -> Self {
        Self::new(branch)
    }
}

impl<S: ReadAt> Transcript<S> {
    /// Writes the session as one Markdown document, with one message in memory at a time.
    ///
    /// A preview of it runs nothing and fetches nothing: HTML and remote images in prose become plain text. Tool calls,
    /// results and thinking go in code blocks that their content cannot close.
    ///
    /// # Errors
    /// Those of the source and of `out`.
    pub fn write_markdown(&self, options: impl Into<MarkdownOptions>, mut out: impl Write) -> Result<(), Error> {
        let options = options.into();
        self.write_front_matter(options.branch, &mut out)?;
        let mut speaker = None;
        for message in self.messages(options.branch, 0) {
            let mut message = message?;
            if options.conversation_only {
                message.blocks = spoken_blocks(&message);
            }
            if message.blocks.is_empty() {
                continue;
            }
            if message.starts_turn(&mut speaker) {
                writeln!(out, "\n## {}", heading(&message))?;
            }
            for block in &message.blocks {
                write_block(block, message.role, &mut out)?;
            }
        }
        Ok(out.flush()?)
    }

    fn write_front_matter(&self, branch: Branch, out: &mut impl Write) -> io::Result<()> {
        let summary = self.summary();
        writeln!(out, "# {}\n", inline(summary.title().unwrap_or(&summary.id)))?;
        let left_out = self.count(Branch::All) - self.count(branch);
        let facts = [
            ("Session", Some(summary.id.clone())),
            ("Agent", Some(summary.agent.map_or("none, since no line is that of a session", Agent::name).into())),
            ("Project", summary.cwd.clone()),
            ("Last activity", summary.last_activity.map(format_iso)),
            ("Messages on other branches", (left_out > 0).then(|| left_out.to_string())),
            ("Unreadable lines", (summary.bad_lines > 0).then(|| summary.bad_lines.to_string())),
        ];
        for (name, value) in facts {
            if let Some(value) = value {
                writeln!(out, "- {name}: {}", inline(&value))?;
            }
        }
        Ok(())
    }
}

/// The blocks of `message` that belong in the conversation alone.
fn spoken_blocks(message: &Message) -> Vec<Block> {
    let spoken = |block: &Block| match block {
        Block::Text(_) | Block::Error(_) => Some(block.clone()),
        Block::Image { .. } => Some(Block::Text("*An image*".to_owned())),
        _ => None,
    };
    if message.is_conversation() { message.blocks.iter().filter_map(spoken).collect() } else { Vec::new() }
}

fn heading(message: &Message) -> String {
    let name = message.role.name();
    let role = name[..1].to_uppercase() + &name[1..];
    match &message.label {
        Some(label) => format!("{role} ({})", inline(label)),
        None => role,
    }
}

fn write_block(block: &Block, role: Role, out: &mut impl Write) -> io::Result<()> {
    match block {
        Block::Text(text) if role == Role::Context => write_code("Added by the agent", text, out),
        Block::Text(text) => writeln!(out, "\n{}", inert(text)),
        Block::Thinking(text) => write_code("Thinking", text, out),
        Block::Error(text) => write_code("Error", text, out),
        Block::ToolCall { name, input, .. } => write_code(&format!("Tool call: {}", inline(name)), input, out),
        Block::ToolResult { text, is_error: true, .. } => write_code("Failed", text, out),
        Block::ToolResult { text, .. } => write_code("Result", text, out),
        Block::Image { mime, data } => {
            let is_plain =
                |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=.-".contains(&byte));
            if mime.starts_with("image/") && is_plain(mime) && is_plain(data) {
                writeln!(out, "\n![image](data:{mime};base64,{data})")
            } else {
                writeln!(out, "\n*An image that is not valid*")
            }
        }
    }
}

fn write_code(title: &str, text: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n**{title}**\n\n{}", fenced("text", text))
}
