//! One line of a Gemini CLI chat.
//!
//! A reply is written again under the same id whenever one of its tool calls makes progress. `$set` lines change the
//! chat's details, and `$rewindTo` takes messages back. `$patch` lines only change what the model is sent later.

use pwarc_core::json::Json;

use crate::content::{count, is_true, items, spelling, string, time_of, words};
use crate::facts::{Facts, Name, Place, Reader, Repeat, Request, Undo};
use crate::message::{Block, Detail, Message, Role};
use crate::prompt::{Prompt, shell_command};
use crate::usage::{Tokens, request_key};

/// The elements that Gemini CLI adds in the user's name.
const ADDED_TAGS: &[&str] = &["session_context", "hook_context", "state_snapshot"];
/// How the other texts start that it adds.
const ADDED_STARTS: [&str; 3] = [
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor",
    "System: Please continue.",
];
/// The parts from this one on hold the files that the user named with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

impl Reader for super::Gemini {
    fn recognises(&self, line: &Json<'_>) -> bool {
        let has = |key: &str| line.get(key).is_some();
        let is_message =
            matches!(spelling(&line["type"]), "user" | "gemini") && has("id") && has("timestamp") && has("content");
        is_message || is_header(line) || ["$set", "$rewindTo"].into_iter().any(has)
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        let mut facts = Facts { time: time_of(&line["timestamp"]), ..Facts::default() };
        facts.name = Name::of(0, &line.get("$set").unwrap_or(line)["summary"]);
        if is_header(line) {
            facts.id = string(&line["sessionId"]);
            facts.stated_id = facts.id.clone();
            facts.is_start = Some(true);
            facts.time = time_of(&line["startTime"]);
        } else if let Some(id) = line["$rewindTo"].as_text() {
            facts.place = Place::Undo(Undo::FromEntry(id));
        } else if let Some(id) = line["id"].as_text() {
            facts.entry_id = Some(id);
            facts.repeat = Repeat::Revision;
            facts.place = Place::NEXT;
            match spelling(&line["type"]) {
                "user" => read_prompt(line, detail, &mut facts),
                "gemini" => read_reply(line, detail, &mut facts),
                _ => {}
            }
            facts.counts = !facts.messages.is_empty();
            facts.activity = facts.time.filter(|_| facts.counts);
        }
        facts
    }
}

fn is_header(line: &Json<'_>) -> bool {
    line["sessionId"].as_text().is_some() && line.get("projectHash").is_some()
}

/// The texts of a `content` value, which is a string or a list of parts. The model's thoughts are left out.
fn texts(content: &Json<'_>) -> Vec<String> {
    let parts = items(content).iter().filter(|part| !is_true(&part["thought"]));
    words(content).into_iter().chain(parts.filter_map(|part| words(&part["text"]))).collect()
}

fn read_prompt(line: &Json<'_>, detail: Detail, facts: &mut Facts<'_>) {
    let content = &line["content"];
    let sent = texts(content);
    // Where a command or a file name was expanded, `displayContent` has what was typed.
    let typed = texts(&line["displayContent"]);
    let is_result = |part: &Json<'_>| part.get("functionResponse").is_some();
    if sent.is_empty() && items(content).iter().any(is_result) {
        // The reply that made the calls holds their results too.
        return;
    }
    if let [text] = &sent[..]
        && let Some((command, output)) = shell_command_in(text)
    {
        facts.is_housekeeping = true;
        facts.messages = shell_command(command, output, false, facts.time, detail);
        return;
    }

    let mut prompt = Prompt::default();
    let mut is_in_files = false;
    for text in sent {
        is_in_files |= text.trim_start().starts_with(REFERENCED_FILES);
        if text.starts_with("<session_context>") {
            facts.cwd = first_workspace_folder(&text);
        }
        if typed.contains(&text) {
            continue;
        }
        if is_in_files || !typed.is_empty() || ADDED_STARTS.iter().any(|start| text.starts_with(start)) {
            prompt.add_context(text);
        } else {
            prompt.add_mixed(text, ADDED_TAGS);
        }
    }
    for text in typed {
        prompt.add_own(text);
    }
    for image in items(content).iter().filter_map(|part| part.get("inlineData")) {
        prompt.add_attachment((detail == Detail::Full).then(|| Block::image(image)).flatten());
    }
    facts.messages = prompt.into_messages(facts.time);
}

/// The command and the output in the text with which Gemini CLI tells the model of a shell command of the user's.
fn shell_command_in(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix("I ran the following shell command:\n```sh\n")?;
    let (command, output) = rest.split_once("\n```\n\nThis produced the following result:\n```\n")?;
    Some((command, output.strip_suffix("\n```").unwrap_or(output)))
}

/// The project's folder, as the context for the model names it. The header has only a hash of it.
fn first_workspace_folder(context: &str) -> Option<String> {
    let (_, list) = context.split_once("**Workspace Directories:**\n")?;
    Some(list.lines().next()?.trim_start().strip_prefix("- ")?.to_owned())
}

fn read_reply<'a>(line: &'a Json<'a>, detail: Detail, facts: &mut Facts<'a>) {
    let mut blocks = Vec::new();
    if detail == Detail::Full {
        for thought in items(&line["thoughts"]) {
            let parts: Vec<_> = ["subject", "description"].iter().filter_map(|key| words(&thought[key])).collect();
            blocks.push(Block::Thinking(parts.join("\n")));
        }
    }
    blocks.extend(texts(&line["content"]).into_iter().map(Block::Text));
    if detail == Detail::Full {
        blocks.extend(items(&line["toolCalls"]).iter().flat_map(call_and_result));
    }
    facts.messages =
        vec![Message { label: string(&line["model"]), ..Message::new(Role::Assistant, facts.time, blocks) }];

    let usage = &line["tokens"];
    let input = count(&usage["input"]).saturating_add(count(&usage["tool"]));
    let output = count(&usage["output"]).saturating_add(count(&usage["thoughts"]));
    facts.model = line["model"].as_text();
    facts.request = Some(Request {
        key: request_key(&["gemini", spelling(&line["id"])]),
        is_per_thread: false,
        time: facts.time,
        tokens: Tokens::new(input, output, 0, count(&usage["cached"])).without_cached_input(),
    });
}

fn call_and_result(call: &Json<'_>) -> Vec<Block> {
    let mut blocks = vec![Block::call(&call["id"], &call["name"], &call["args"])];
    let failed = matches!(spelling(&call["status"]), "error" | "cancelled");
    for part in items(&call["result"]) {
        if let Some(response) = part["functionResponse"].get("response") {
            let text = response.get("output").unwrap_or(&response["error"]);
            blocks.extend(Block::result(&call["id"], string(&call["name"]), text, failed));
        }
        blocks.extend(Block::image(&part["inlineData"]));
    }
    blocks
}
