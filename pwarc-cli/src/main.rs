//! The `pwarc` command: arguments, output and signals. The work itself is the libraries'.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod archive;
mod backup;
mod chatbox;
mod context;
mod environment;
mod gunnar;
mod help;
mod inspect;
mod keys;
mod mcp;
mod output;
mod package;
mod parity;
mod progress;
mod sessions;
mod sync;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::context::{Context, Exit};

const OVERVIEW: &str = "\
Where to start:
  The sessions of Claude Code, Codex and Pi:  pwarc sessions status
  Any files:                                  pwarc pack FOLDER -o FILE.pwarc
  A znippy-plugin-git repository:             pwarc gunnar --help
  A backup of the Chatbox app:                pwarc verify FILE

The exit status is 0 on success, 1 for a negative answer (damage, no match, a conflict), and 2 if the command could \
not run.";

/// Compact, verifiable archives of AI agent sessions, git stores and Chatbox backups.
#[derive(Parser)]
#[command(name = "pwarc", version, after_help = OVERVIEW)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Report as JSON on standard output
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Common options")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The file of a secret key that opens encrypted archives; may be repeated [default: $PWARC_IDENTITY]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Common options")]
    identity: Vec<OsString>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Package(package::Command),
    #[command(flatten)]
    Inspect(inspect::Command),
    #[command(flatten)]
    Parity(parity::Command),
    /// Make a pair of keys for encrypting archives
    Keygen(keys::Keygen),
    /// Back up and restore a git store: a repository kept by the znippy-plugin-git crate
    #[command(subcommand, after_help = gunnar::TERMS)]
    Gunnar(gunnar::Command),
    /// Archive, search, read and restore the sessions of AI coding agents
    Sessions(sessions::Command),
    Backup(backup::Command),
    Sync(sync::Command),
    /// Browse sessions in a web page; while it runs, it also archives old ones
    Serve(sessions::serve::Command),
    /// Let an agent search and read past sessions, as a Model Context Protocol (MCP) server
    Mcp(mcp::Command),
    /// Convert, merge and read backups of the Chatbox app
    #[command(subcommand, after_help = chatbox::TERMS)]
    Chatbox(chatbox::Command),
    #[command(flatten)]
    Help(help::Command),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let context = Context::new(cli.json, cli.threads, cli.identity);
    let result = match cli.command {
        Command::Package(command) => command.run(&context),
        Command::Inspect(command) => command.run(&context),
        Command::Parity(command) => command.run(&context),
        Command::Keygen(command) => command.run(&context),
        Command::Gunnar(command) => command.run(&context),
        Command::Sessions(command) => command.run(&context),
        Command::Backup(command) => command.run(&context),
        Command::Sync(command) => command.run(&context),
        Command::Serve(command) => command.run(&context),
        Command::Mcp(command) => command.run(&context),
        Command::Chatbox(command) => command.run(&context),
        Command::Help(command) => command.run(&context),
    };
    context.finish(result)
}

/// The exit status for `error`, and a hint at what to do next. An error that is an answer, such as damage, gives 1.
fn explain(error: &anyhow::Error) -> (Exit, Option<&'static str>) {
    let exists =
        context::cause(error).is_some_and(|error: &std::io::Error| error.kind() == std::io::ErrorKind::AlreadyExists);
    let by_area =
        [archive::explain, package::explain, gunnar::explain, sessions::explain, backup::explain, chatbox::explain];
    by_area.iter().find_map(|explain| explain(error)).unwrap_or_else(|| {
        let is_other_file =
            error.downcast_ref().map(pwarc_any::Error::kind) == Some(pwarc_any::ErrorKind::NotAnArchive);
        let exit = if is_other_file { Exit::Negative } else { Exit::Failed };
        (exit, exists.then_some(output::FORCE_HINT))
    })
}
