//! A conversation as Markdown.

use std::io::{self, Write};

use pwarc_core::ReadAt;
use pwarc_core::names::printable;
use pwarc_core::time::format_iso;

use crate::{Agent, Block, Branch, Error, Message, Role, Transcript};

impl<S: ReadAt> Transcript<S> {
    /// Writes the messages of `branch` as one Markdown document, one message in memory at a time.
    /// Prose is copied as it is; tool calls, results and thinking go in fences that their content cannot close.
    ///
    /// # Errors
    /// Those of the source and of `out`.
    pub fn write_markdown(&self, branch: Branch, mut out: impl Write) -> Result<(), Error> {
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
            value.map_or(Ok(()), |value| writeln!(out, "- {name}: {}", inline(&value)))?;
        }
        let mut speaker = None;
        for message in self.messages(branch, 0) {
            let message = message?;
            if message.blocks.is_empty() {
                continue;
            }
            if message.starts_turn(&mut speaker) {
                writeln!(out, "\n## {}", heading(&message))?;
            }
            message.blocks.iter().try_for_each(|block| write_block(block, message.role, &mut out))?;
        }
        Ok(out.flush()?)
    }
}

fn heading(message: &Message) -> String {
    let name = message.role.name();
    let role = name[..1].to_uppercase() + &name[1..];
    message.label.as_ref().map_or_else(|| role.clone(), |label| format!("{role} ({})", inline(label)))
}

fn write_block(block: &Block, role: Role, out: &mut impl Write) -> io::Result<()> {
    match block {
        Block::Text(text) if role == Role::Context => fenced("Added by the agent", text, out),
        Block::Text(text) => {
            writeln!(out, "\n{}", text.trim_end())?;
            open_fence(text).map_or(Ok(()), |fence| writeln!(out, "{fence}"))
        }
        Block::Thinking(text) => fenced("Thinking", text, out),
        Block::Error(text) => fenced("Error", text, out),
        Block::ToolCall { name, input, .. } => fenced(&format!("Tool call: {}", inline(name)), input, out),
        Block::ToolResult { text, is_error, .. } => fenced(if *is_error { "Failed" } else { "Result" }, text, out),
        Block::Image { mime, data } => {
            let plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=.-".contains(&byte));
            if mime.starts_with("image/") && plain(mime) && plain(data) {
                writeln!(out, "\n![image](data:{mime};base64,{data})")
            } else {
                writeln!(out, "\n*An image that is not valid*")
            }
        }
    }
}

fn fenced(title: &str, text: &str, out: &mut impl Write) -> io::Result<()> {
    let longest = text.as_bytes().split(|&byte| byte != b'`').map(<[u8]>::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    writeln!(out, "\n**{title}**\n\n{fence}text\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// The fence that `text` opens and never closes, as an interrupted reply does. It would swallow what follows.
fn open_fence(text: &str) -> Option<&str> {
    let mut open: Option<&str> = None;
    for line in text.lines().filter(|line| !line.starts_with("    ")) {
        let start = line.trim_start_matches(' ');
        let Some(mark) = start.chars().next().filter(|mark| matches!(mark, '`' | '~')) else { continue };
        let rest = start.trim_start_matches(mark);
        // With its indent, so that it closes inside the same list item.
        let fence = &line[..line.len() - rest.len()];
        match open {
            None if fence.trim_start().len() >= 3 && !(mark == '`' && rest.contains('`')) => open = Some(fence),
            Some(opening) if start.starts_with(opening.trim_start()) && rest.trim().is_empty() => open = None,
            _ => {}
        }
    }
    open
}

/// `text` on one line, with no character that Markdown would act on.
fn inline(text: &str) -> String {
    let escape = |c| "\\`*_[]<>&#~|".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).chars().flat_map(escape).collect()
}
