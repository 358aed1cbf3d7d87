//! The command lines of local MCP servers. Any argument may be a credential, so only the program's name is kept.

use pwarc_core::json::Json;

use crate::json::{items, string};

/// Programs whose first argument names the package that they run.
const LAUNCHERS: [&str; 5] = ["npx", "bunx", "pnpx", "uvx", "pipx"];

/// The program in a command line, without its arguments. It is empty if the line starts with a variable assignment.
pub fn program(command: &str) -> &str {
    let is_windows_path = command.get(1..3) == Some(":\\") && !command.contains(['=', '"']);
    let suffix_end =
        [".exe", ".cmd", ".bat"].iter().filter_map(|suffix| command.find(suffix)).min().map(|offset| offset + 4);
    match suffix_end {
        Some(end) if is_windows_path => &command[..end],
        _ => command.split_whitespace().next().filter(|first| !first.contains(['=', '@'])).unwrap_or_default(),
    }
}

/// The leading `arguments` that only say which package `command` launches.
pub fn package_arguments<'a>(command: &str, arguments: &Json<'a>) -> Vec<Json<'a>> {
    let name = command.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".cmd").trim_end_matches(".exe");
    let arguments = if LAUNCHERS.contains(&name) { items(arguments) } else { &[] };
    let switches = arguments.iter().take_while(|word| matches!(&*string(word), "-y" | "--yes" | "run")).count();
    let is_package = |word: &Json<'_>| {
        let word = string(word);
        word.starts_with(|c: char| c == '@' || c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "@/-_.".contains(c))
            && !super::shape::looks_generated(&word)
    };
    arguments[..switches + usize::from(arguments.get(switches).is_some_and(is_package))].to_vec()
}
