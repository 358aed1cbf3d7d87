//! `show` and `export`.

use std::io::{self, Write};
use std::path::PathBuf;

use agent_session::{Block, Branch, MarkdownOptions, Message, Role};
use anyhow::{Result, anyhow, ensure};
use pwarc_core::fs::AtomicFile;
use pwarc_core::names::{printable, printable_lines};
use pwarc_server::wire;
use pwarc_store::{Conversation, Session, Store};

use super::list::state;
use super::local_time::minute;
use super::pager;
use crate::context::{Context, Exit};
use crate::output::{Output, Target};
use crate::ui;

/// The most characters of a folded block.
const FOLDED_WIDTH: usize = 100;

/// One session, and which of its messages.
#[derive(clap::Args)]
struct Which {
    /// The session's id, or a unique prefix of it
    id: String,
    /// Include the turns that were undone or replaced, and put everything in the file's order
    #[arg(long)]
    branches: bool,
}

impl Which {
    fn find(&self, store: &Store, context: &Context) -> Result<Session> {
        let session = store.find(&self.id, &context.control)?;
        if let Some(missing) = session.missing() {
            ui::note(format_args!(
                "warning: its first turns are in the file of {missing}, which is neither live nor archived"
            ));
        }
        Ok(session)
    }

    fn branch(&self) -> Branch {
        if self.branches { Branch::All } else { Branch::Active }
    }
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    /// Show tool calls, their results and thinking in full, not one line of each
    #[arg(long)]
    all: bool,
    /// Start at a hit of `search`, by the number after its "at"
    #[arg(long, value_name = "HIT", conflicts_with = "tail")]
    at: Option<u64>,
    /// Only the last N messages
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    /// Print all at once, even in a terminal, and do not use $PAGER or less
    #[arg(long)]
    no_pager: bool,
}

impl Show {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let session = self.which.find(store, context)?;
        let conversation = store.conversation(&session, &context.control)?;
        let (branch, start) = self.first_message(&conversation)?;
        let mut messages = conversation.messages(branch, start).map(|message| {
            context.control.check()?;
            Ok(message?)
        });
        if context.json {
            write_json(&session, &mut messages, &mut ui::stdout())?;
        } else if self.no_pager {
            self.write_text(&session, start, &mut messages, &mut ui::stdout())?;
        } else {
            pager::page(|out| self.write_text(&session, start, &mut messages, out))?;
        }

        let elsewhere = conversation.count(Branch::All).saturating_sub(conversation.count(branch));
        if elsewhere > 0 {
            let messages = ui::count(elsewhere, "message is", "messages are");
            ui::note(format_args!("{messages} on other branches; --branches shows them"));
        }
        if branch != self.which.branch() {
            ui::note("that message was undone or replaced later, so every branch is shown");
        }
        let bad_lines = conversation.summary().bad_lines as usize;
        if bad_lines > 0 {
            ui::note(format_args!("{} not JSON, and left out", ui::count(bad_lines, "line is", "lines are")));
        }
        Ok(Exit::Done)
    }

    /// The branch to show, and the index in it of the first message to show.
    fn first_message(&self, conversation: &Conversation) -> Result<(Branch, usize)> {
        let branch = self.which.branch();
        let Some(offset) = self.at else {
            return Ok((branch, conversation.count(branch).saturating_sub(self.tail.unwrap_or(usize::MAX))));
        };
        conversation.locate(branch, offset).ok_or_else(|| {
            anyhow!("no message is at {offset}; `export` gives every line, also those that are not messages")
        })
    }

    fn write_text(
        &self,
        session: &Session,
        skipped: usize,
        messages: &mut Messages<'_>,
        out: &mut dyn Write,
    ) -> Result<()> {
        write_head(session, out)?;
        if skipped > 0 {
            writeln!(out, "\n({} left out)", ui::count(skipped, "earlier message is", "earlier messages are"))?;
        }
        let mut speaker = None;
        for (index, message) in messages.enumerate() {
            let is_hit = index == 0 && self.at.is_some();
            write_message(&message?, self.all || is_hit, &mut speaker, out)?;
        }
        Ok(out.flush()?)
    }
}

type Messages<'a> = dyn Iterator<Item = Result<Message>> + 'a;

/// Writes `{session, messages}` with one message in memory at a time.
fn write_json(session: &Session, messages: &mut Messages<'_>, out: &mut dyn Write) -> Result<()> {
    write!(out, "{{\"session\":{},\"messages\":[", serde_json::to_string(&wire::Session::from(session))?)?;
    for (index, message) in messages.enumerate() {
        let separator = if index > 0 { "," } else { "" };
        write!(out, "{separator}{}", serde_json::to_string(&wire::Message::from(&message?))?)?;
    }
    out.write_all(b"]}\n")?;
    Ok(out.flush()?)
}

fn write_message(
    message: &Message,
    is_unfolded: bool,
    speaker: &mut Option<Role>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if message.blocks.is_empty() {
        return Ok(());
    }
    if message.starts_turn(speaker) {
        let label = message.label.as_ref().map(|label| format!(" ({})", printable(label))).unwrap_or_default();
        let time = message.time.map(|time| format!(", {}", minute(time))).unwrap_or_default();
        writeln!(out, "\n== {}{label}{time}", message.role.name())?;
    }
    for block in &message.blocks {
        let text = block.text().unwrap_or("").trim_end().replace("\r\n", "\n");
        let title = match block {
            Block::Text(_) if message.role != Role::Context => {
                writeln!(out, "{}", printable_lines(&text))?;
                continue;
            }
            Block::ToolCall { name, .. } => name,
            Block::ToolResult { is_error: true, .. } => "failed",
            Block::ToolResult { .. } => "result",
            Block::Image { mime, .. } => mime,
            _ => block.kind(),
        };
        if is_unfolded {
            writeln!(out, "  [{}]", printable(title))?;
            text.lines().try_for_each(|line| writeln!(out, "    {}", printable_lines(line)))?;
        } else {
            writeln!(out, "  [{}] {}", printable(title), printable(&folded(&text)))?;
        }
    }
    Ok(())
}

fn write_head(session: &Session, out: &mut dyn Write) -> io::Result<()> {
    let agent = session.agent.map(|agent| agent.to_string());
    let facts = [Some(session.key()), agent, Some(state(session)), session.cwd.clone()];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    writeln!(out, "{}\n{}", printable(session.title.as_deref().unwrap_or("(no title)")), printable(&facts.join("  ")))
}

/// The first words of `text`.
fn folded(text: &str) -> String {
    let mut words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start: String = words.by_ref().take(FOLDED_WIDTH).collect();
    start + if words.next().is_some() { "…" } else { "" }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The original file, byte for byte
    Jsonl,
    /// Markdown
    Md,
}

#[derive(clap::Args)]
#[command(mut_arg("output", |arg| arg.required(false).default_value("-")))]
pub struct Export {
    #[command(flatten)]
    which: Which,
    /// What to write
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Jsonl)]
    format: Format,
    /// In Markdown, only what you and the assistant wrote: no tool calls, results, thinking or images
    #[arg(long)]
    conversation_only: bool,
    /// Copy all its files into this folder instead, with those of its subagents and of the sessions that it continues
    #[arg(long, value_name = "DIR", conflicts_with_all = ["format", "branches", "Output"])]
    to: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        ensure!(!self.conversation_only || self.format == Format::Md, "--conversation-only needs --format md");
        let session = self.which.find(store, context)?;
        if let Some(folder) = &self.to {
            let paths = store.export_files(&session, folder, &context.control)?;
            if context.json {
                ui::json(&wire::paths(&paths))?;
            } else {
                ui::lines(paths.iter().map(|path| path.display()))?;
            }
            return Ok(Exit::Done);
        }
        let write = |out: &mut dyn Write| -> Result<()> {
            match self.format {
                Format::Jsonl => drop(store.export(&session, out, &context.control)?),
                Format::Md => {
                    let options = MarkdownOptions::new(self.which.branch()).conversation_only(self.conversation_only);
                    store.conversation(&session, &context.control)?.write_markdown(options, out)?;
                }
            }
            Ok(())
        };
        if self.output.path().is_none() && !self.output.dry_run {
            return write(&mut ui::stdout()).map(|()| Exit::Done);
        }
        match self.output.target(context)? {
            Target::Stream(mut stream) => write(&mut stream)?,
            Target::File(path, existing) => {
                AtomicFile::create(path, existing, &context.control)?.fill_and_commit(write)?;
            }
        }
        ui::note(self.output.done());
        Ok(Exit::Done)
    }
}
