//! One event in the log of a Copilot CLI session.
//!
//! Events name their parents, but the log does not branch, so it is read in the file's order.

use pwarc_core::json::Json;

use crate::content::{blocks_of, count, items, spelling, string, time_of, words};
use crate::facts::{Facts, Name, Place, Reader, Repeat, Request};
use crate::message::{Block, Detail, Message, Role};
use crate::prompt::Prompt;
use crate::usage::{Tokens, request_key};

/// The elements that Copilot CLI adds in the user's name.
const ADDED_TAGS: &[&str] =
    &["system_notification", "system_reminder", "reminder", "skill-context", "current_datetime"];
/// What comes before the user's words in the result of a question or of a rejected call.
const TYPED_STARTS: [&str; 3] =
    ["User responded: ", "User selected: ", "The user rejected this tool call. User feedback: "];

impl Reader for super::Copilot {
    fn recognises(&self, line: &Json<'_>) -> bool {
        spelling(&line["type"]).contains('.') && line.get("data").is_some() && line.get("id").is_some()
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        let time = time_of(&line["timestamp"]);
        let data = &line["data"];
        let mut facts = Facts { time, entry_id: line["id"].as_text(), repeat: Repeat::Replay, ..Facts::default() };
        let note = |label, blocks| vec![Message::new(Role::Note, time, blocks).labelled(label)];
        match spelling(&line["type"]) {
            "session.start" => {
                facts.id = string(&data["sessionId"]);
                facts.stated_id = facts.id.clone();
                facts.cwd = string(&data["context"]["cwd"]);
                facts.is_start = Some(true);
            }
            "session.resume" => facts.cwd = string(&data["context"]["cwd"]),
            "session.title_changed" => facts.name = Name::of(0, &data["title"]),
            "session.usage_record" => {
                facts.model = data["usage"]["model"].as_text();
                facts.request = Some(request(line, time));
            }
            "session.compaction_complete" => {
                facts.messages = note("Compaction", blocks_of(&data["summaryContent"], detail));
            }
            "session.error" => {
                facts.messages = note("Error", Vec::from_iter(words(&data["message"]).map(Block::Error)))
            }
            "user.message" => facts.messages = prompt(line, detail).into_messages(time),
            "assistant.message" => facts.messages = vec![reply(data, time, detail)],
            "tool.execution_complete" => facts.messages = result(data, detail).into_messages(time),
            _ => {}
        }
        if !facts.messages.is_empty() {
            facts.place = Place::NEXT;
            facts.counts = true;
            facts.activity = time;
        }
        facts
    }
}

fn prompt(line: &Json<'_>, detail: Detail) -> Prompt {
    let data = &line["data"];
    let mut prompt = Prompt::of(&data["content"], detail, |prompt, text| prompt.add_mixed(text, ADDED_TAGS));
    // A skill, a subagent's caller or the program itself can be the source of a prompt.
    let source = spelling(&data["source"]);
    let is_from_program = ["skill", "agent", "system", "autopilot"].iter().any(|start| source.starts_with(start));
    if is_from_program || line["agentId"].as_text().is_some() {
        prompt.demote_to_context();
    }
    prompt
}

fn reply(data: &Json<'_>, time: Option<i64>, detail: Detail) -> Message {
    let mut blocks = blocks_of(&data["content"], detail);
    if detail == Detail::Full {
        blocks.splice(0..0, words(&data["reasoningText"]).map(Block::Thinking));
        for call in items(&data["toolRequests"]) {
            blocks.push(Block::call(&call["toolCallId"], &call["name"], &call["arguments"]));
        }
    }
    Message { label: string(&data["model"]), ..Message::new(Role::Assistant, time, blocks) }
}

fn result(data: &Json<'_>, detail: Detail) -> Prompt {
    let content = data["result"].get("content").unwrap_or(&data["error"]["message"]);
    let failed = data["success"].as_bool() == Some(false);
    let mut prompt = Prompt::default();
    prompt.add_results(match detail {
        Detail::Text => Vec::new(),
        Detail::Full => Block::result(&data["toolCallId"], None, content, failed),
    });
    if let Some(start) = TYPED_STARTS.iter().find(|start| spelling(content).starts_with(**start)) {
        prompt.add_own(string(content).unwrap_or_default().split_off(start.len()));
    }
    prompt
}

fn request(line: &Json<'_>, time: Option<i64>) -> Request {
    let usage = &line["data"]["usage"];
    let tokens = Tokens::new(
        count(&usage["inputTokens"]),
        count(&usage["outputTokens"]),
        count(&usage["cacheWriteTokens"]),
        count(&usage["cacheReadTokens"]),
    );
    let key = request_key(&["copilot", spelling(&line["id"])]);
    Request { key, is_per_thread: false, time, tokens: tokens.without_cached_input() }
}
