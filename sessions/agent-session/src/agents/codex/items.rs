//! The items of a Codex conversation: messages, reasoning, tool calls and their output.

use pwarc_core::json::Json;

use crate::content::{blocks_of, items, spelling, string, values};
use crate::facts::Facts;
use crate::message::{Block, Detail, Message, Role};
use crate::prompt::{Prompt, element, shell_command};

/// The elements that Codex adds in the user's name.
const ADDED_TAGS: &[&str] = &[
    "environment_context",
    "user_instructions",
    "recommended_plugins",
    "turn_aborted",
    "subagent_notification",
    "skill",
    "user_action",
    "hook_prompt",
    "goal_context",
    "codex_internal_context",
    "in-app-browser-context",
];
/// How the other texts start that Codex adds.
const ADDED_STARTS: [&str; 4] = [
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
    "The following is the Codex agent history",
];
/// Editors put a description of the open files before this heading, and the user's words after it.
const REQUEST_HEADINGS: [&str; 2] = ["\n## My request for Codex:", "\n## My request:"];
/// How the lines start on which a command's output states its exit code.
const EXIT_CODE_STARTS: [&str; 2] = ["Process exited with code ", "Exit code: "];
/// How the output starts of a tool that could not run.
const FAILURE_STARTS: [&str; 5] = [
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse function arguments",
    "execution error:",
];

pub fn read_item(item: &Json<'_>, detail: Detail, facts: &mut Facts<'_>) {
    let time = facts.time;
    let reply = |blocks| vec![Message::new(Role::Assistant, time, blocks)];
    let kind = spelling(&item["type"]);
    facts.messages = match kind {
        "message" if item["role"] == "assistant" => reply(blocks_of(&item["content"], detail)),
        "message" if item["role"] == "user" => return read_user_message(item, detail, facts),
        "reasoning" => {
            let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
            let blocks: Vec<_> = parts.filter_map(|part| string(&part["text"])).map(Block::Thinking).collect();
            if blocks.is_empty() { Vec::new() } else { reply(blocks) }
        }
        _ if kind.ends_with("_call") && detail == Detail::Text => reply(Vec::new()),
        _ if kind.ends_with("_call") => {
            let input = ["arguments", "input", "action"].iter().find_map(|key| item.get(key)).unwrap_or(&Json::Null);
            let name = item.get("name").cloned().unwrap_or_else(|| kind.trim_end_matches("_call").into());
            reply(vec![Block::call(&item["call_id"], &name, input)])
        }
        _ if kind.ends_with("_output") => {
            let mut prompt = Prompt::default();
            prompt.add_results(if detail == Detail::Full { output_blocks(item) } else { Vec::new() });
            add_answers(&item["output"], &mut prompt);
            prompt.into_messages(time)
        }
        _ => Vec::new(),
    };
}

fn read_user_message(item: &Json<'_>, detail: Detail, facts: &mut Facts<'_>) {
    // Newer versions state the kind of each part, such as `user.text` or `compaction.summary`.
    let kinds = items(&item["internal_chat_message_metadata_passthrough"]["content_item_kinds"]);
    let is_added = |kind: &str| kind.contains('.') && !kind.starts_with("user.");
    let is_all_added = !kinds.is_empty() && kinds.iter().map(spelling).all(is_added);

    let mut shell_messages = Vec::new();
    let prompt = Prompt::of(&item["content"], detail, |prompt, text| {
        if text.starts_with("<user_shell_command>")
            && let Some(command) = element(&text, "command")
        {
            let output = element(&text, "result").unwrap_or_default().trim();
            shell_messages = shell_command(command, output, has_failed(output), facts.time, detail);
        } else if is_all_added {
            add_context(prompt, text, &mut facts.cwd);
        } else {
            add_user_text(prompt, text, &mut facts.cwd);
        }
    });
    facts.is_housekeeping = !shell_messages.is_empty() && !prompt.has_own();
    facts.messages = shell_messages;
    if !facts.is_housekeeping {
        facts.messages.extend(prompt.into_messages(facts.time));
    }
}

fn add_context(prompt: &mut Prompt, text: String, cwd: &mut Option<String>) {
    note_cwd(&text, cwd);
    prompt.add_context(text);
}

/// Early files name their folder only in the context that they give the model.
fn note_cwd(text: &str, cwd: &mut Option<String>) {
    if text.starts_with("<environment_context>") {
        *cwd = element(text, "cwd").map(str::to_owned);
    }
}

fn add_user_text(prompt: &mut Prompt, text: String, cwd: &mut Option<String>) {
    let start = text.trim_start();
    let is_image_frame = matches!(start, "<image>" | "</image>")
        || (start.starts_with("<image name=") && start.ends_with('>') && !start.contains('\n'));
    if is_image_frame {
        return;
    }
    if ADDED_STARTS.iter().any(|added| start.starts_with(added)) {
        add_context(prompt, text, cwd);
    } else if start.starts_with(['#', '<'])
        && let Some((editor_state, typed)) = REQUEST_HEADINGS.iter().find_map(|heading| start.split_once(heading))
    {
        prompt.add_context(editor_state.trim_end());
        prompt.add_own(typed.trim());
    } else {
        note_cwd(&text, cwd);
        prompt.add_mixed(text, ADDED_TAGS);
    }
}

fn output_blocks(item: &Json<'_>) -> Vec<Block> {
    let output = &item["output"];
    // Some tools wrap their output in JSON of its own.
    let wrapped = output.as_text().filter(|text| text.spelling().starts_with(r#"{\"output\":"#));
    let wrapped = wrapped.map(|text| text.to_str_lossy()).unwrap_or_default();
    let inner = Json::parse_shallow(&*wrapped, 2).unwrap_or_default();
    let failed = inner["metadata"]["exit_code"].as_i64().is_some_and(|code| code != 0);
    let mut blocks = Block::result(&item["call_id"], None, inner.get("output").unwrap_or(output), failed);
    if let Some(Block::ToolResult { text, is_error, .. }) = blocks.first_mut() {
        *is_error |= has_failed(text);
    }
    blocks
}

/// Whether Codex's own lines, which come before what the command printed, report a failure.
fn has_failed(output: &str) -> bool {
    let header = output.split_once("\nOutput:").map_or("", |(header, _)| header);
    let exit_code =
        header.lines().rev().find_map(|line| EXIT_CODE_STARTS.iter().find_map(|start| line.strip_prefix(start)));
    exit_code.is_some_and(|code| code.trim() != "0") || FAILURE_STARTS.iter().any(|start| output.starts_with(start))
}

/// Adds the user's answers to the model's questions, which Codex records as the output of a tool.
fn add_answers(output: &Json<'_>, prompt: &mut Prompt) {
    if !spelling(output).starts_with(r#"{\"answers\":"#) {
        return;
    }
    let text = output.as_str_lossy().unwrap_or_default();
    let json = Json::parse_shallow(&*text, 4).unwrap_or_default();
    for answer in values(&json["answers"]).flat_map(|question| items(&question["answers"])).filter_map(string) {
        prompt.add_own(answer.strip_prefix("user_note: ").unwrap_or(&answer));
    }
}
