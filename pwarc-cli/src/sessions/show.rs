//! `show` and `export`.

use std::io::{self, Write};
use std::path::PathBuf;

use agent_session::{Block, Branch, Message, Role};
use anyhow::Result;
use pwarc_core::fs::AtomicFile;
use pwarc_core::names::{printable, printable_lines};
use pwarc_server::wire;
use pwarc_store::{Session, Store};

use super::list::state;
use super::minute;
use crate::context::{Context, Exit};
use crate::output::{Output, Target};
use crate::ui;

/// The most characters of a folded block.
const FOLDED_WIDTH: usize = 100;

/// One session, and which of its messages.
#[derive(clap::Args)]
struct Which {
    /// The session's id, or an unambiguous start of it
    id: String,
    /// Every branch in the file's order, not only the conversation that Pi would resume
    #[arg(long)]
    branches: bool,
}

impl Which {
    fn branch(&self) -> Branch {
        if self.branches { Branch::All } else { Branch::Active }
    }
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    /// Tool calls, results and thinking in full, not one line of each
    #[arg(long)]
    all: bool,
}

impl Show {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let session = store.find(&self.which.id, &context.control)?;
        let (conversation, branch) = (store.conversation(&session, &context.control)?, self.which.branch());
        let mut out = ui::stdout();
        if context.json {
            write!(out, "{{\"session\":{},\"messages\":[", serde_json::to_string(&wire::Session::from(&session))?)?;
        } else {
            write_head(&session, &mut out)?;
        }
        let mut speaker = None;
        for (index, message) in conversation.messages(branch, 0).enumerate() {
            context.control.check()?;
            if context.json {
                write!(
                    out,
                    "{}{}",
                    if index > 0 { "," } else { "" },
                    serde_json::to_string(&wire::Message::from(&message?))?
                )?;
            } else {
                self.write_message(&message?, &mut speaker, &mut out)?;
            }
        }
        out.write_all(if context.json { b"]}\n" } else { b"" })?;
        out.flush()?;
        let elsewhere = conversation.count(Branch::All) - conversation.count(branch);
        if elsewhere > 0 {
            ui::note(format_args!(
                "{} on other branches; --branches shows them",
                ui::count(elsewhere, "message is", "messages are")
            ));
        }
        match conversation.summary().bad_lines {
            0 => {}
            lines => {
                ui::note(format_args!("{} not JSON, and left out", ui::count(lines as usize, "line is", "lines are")))
            }
        }
        Ok(Exit::Done)
    }

    fn write_message(&self, message: &Message, speaker: &mut Option<Role>, out: &mut impl Write) -> io::Result<()> {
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
            if self.all {
                writeln!(out, "  [{}]", printable(title))?;
                text.lines().try_for_each(|line| writeln!(out, "    {}", printable_lines(line)))?;
            } else {
                writeln!(out, "  [{}] {}", printable(title), printable(&folded(&text)))?;
            }
        }
        Ok(())
    }
}

fn write_head(session: &Session, out: &mut impl Write) -> io::Result<()> {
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

#[derive(Clone, Copy, clap::ValueEnum)]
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
    /// Copy all its files into this folder instead, with those of its subagents and of the sessions that it continues
    #[arg(long, value_name = "DIR", conflicts_with_all = ["format", "branches", "Output"])]
    to: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let session = store.find(&self.which.id, &context.control)?;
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
                    store.conversation(&session, &context.control)?.write_markdown(self.which.branch(), out)?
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
