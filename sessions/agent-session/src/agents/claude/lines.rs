//! One line of a Claude Code transcript.
//!
//! Lines name their parents, but the parents do not form one chain: tools that run side by side fork it, and some
//! parents are never written. So only prompts branch the conversation, and every other line belongs to a prompt's turn.

use pwarc_core::json::Json;

use super::prompt::{self, Typed};
use crate::content::{blocks_of, blocks_of_item, count, is_true, spelling, string, time_of, words};
use crate::facts::{Facts, Name, Place, Queue, Reader, Repeat, Request};
use crate::message::{Block, Detail, Message, Role};
use crate::usage::{Tokens, request_key};

/// The kinds of `origin` of a `user` line that a program wrote.
const PROGRAM_ORIGINS: [&str; 3] = ["task-notification", "coordinator", "peer"];

impl Reader for super::Claude {
    fn recognises(&self, line: &Json<'_>) -> bool {
        let has = |key: &str| line.get(key).is_some();
        // Other agents also write a `sessionId`, together with one of these.
        let is_foreign = has("projectHash") || line["message"].get("parts").is_some();
        !is_foreign
            && (line["sessionId"].as_text().is_some()
                || ["parentUuid", "leafUuid", "isSnapshotUpdate"].into_iter().any(has))
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        let mut facts = Facts { cwd: string(&line["cwd"]), time: time_of(&line["timestamp"]), ..Facts::default() };
        read_links(line, &mut facts);
        match spelling(&line["type"]) {
            "assistant" => read_reply(line, detail, &mut facts),
            "user" => read_user_line(line, detail, &mut facts),
            "queue-operation" => read_queue_operation(line, detail, &mut facts),
            "attachment" if line["attachment"]["type"] == "queued_command" => {
                let attachment = &line["attachment"];
                let mut typed = prompt::read(&attachment["prompt"], detail);
                if is_from_program(attachment) || attachment.get("commandMode").is_some_and(|mode| mode != "prompt") {
                    typed.prompt.demote_to_context();
                }
                facts.queue = Some(Queue::Delivered);
                facts.counts = typed.prompt.has_own();
                add_typed(typed, &mut facts);
            }
            "system" if line["subtype"] == "local_command" => {
                let typed = prompt::read(&line["content"], detail);
                facts.queue = Some(Queue::StartsTurn);
                add_typed(Typed { is_housekeeping: true, ..typed }, &mut facts);
            }
            "custom-title" => facts.name = Name::of(2, &line["customTitle"]),
            "summary" => {
                let of_entry = line["leafUuid"].as_text();
                facts.name = Name::of(1, &line["summary"]).map(|name| Name { of_entry, ..name });
            }
            "ai-title" => facts.name = Name::of(0, &line["aiTitle"]),
            _ => {}
        }
        if !facts.messages.is_empty() && matches!(facts.place, Place::Outside) {
            facts.place = Place::InTurn(None);
        }
        facts
    }
}

fn read_links<'a>(line: &'a Json<'a>, facts: &mut Facts<'a>) {
    facts.entry_id = line["uuid"].as_text();
    facts.repeat = Repeat::Replay;
    let Some(parent) = line.get("parentUuid").map(Json::as_text) else { return };
    facts.place = Place::InTurn(parent);
    facts.is_start = Some(parent.is_none());
    facts.stated_id = string(&line["sessionId"]);
    // Version 2.0 wrote the transcripts of subagents beside those of their sessions.
    if is_true(&line["isSidechain"]) && line.get("agentId").is_some() {
        facts.subagent_of = facts.stated_id.clone();
    }
}

/// Whether the line says that no person wrote it. The prompt of a subagent is written by the model.
fn is_from_program(line: &Json<'_>) -> bool {
    is_true(&line["isMeta"])
        || is_true(&line["isSidechain"])
        || PROGRAM_ORIGINS.contains(&spelling(&line["origin"]["kind"]))
}

fn add_typed(typed: Typed, facts: &mut Facts<'_>) {
    facts.is_housekeeping = typed.is_housekeeping;
    facts.messages = typed.prompt.into_messages(facts.time);
}

fn read_user_line<'a>(line: &'a Json<'a>, detail: Detail, facts: &mut Facts<'a>) {
    let content = &line["message"]["content"];
    facts.counts = true;
    facts.activity = facts.time;
    if is_true(&line["isCompactSummary"]) {
        facts.messages = vec![Message::new(Role::Note, facts.time, blocks_of(content, detail)).labelled("Compaction")];
        return;
    }
    // A plan that the user accepted is sent to a fresh session in the user's name, but the model wrote it.
    if let Some(plan) = words(&line["planContent"]) {
        facts.messages = vec![Message::new(Role::Assistant, facts.time, vec![Block::Text(plan)])];
        return;
    }
    let mut typed = prompt::read(content, detail);
    if is_from_program(line) {
        typed.prompt.demote_to_context();
    }
    if typed.prompt.has_results() {
        prompt::add_words_in_results(line, &mut typed.prompt);
    } else if typed.prompt.has_own() {
        facts.queue = Some(Queue::StartsTurn);
        facts.place = line.get("parentUuid").map_or(Place::NEXT, |parent| Place::Turn(parent.as_text()));
    }
    add_typed(typed, facts);
}

fn read_queue_operation(line: &Json<'_>, detail: Detail, facts: &mut Facts<'_>) {
    match spelling(&line["operation"]) {
        "dequeue" => facts.queue = Some(Queue::Taken),
        "enqueue" => {
            let typed = prompt::read(&line["content"], detail);
            if !typed.prompt.has_own() {
                return;
            }
            add_typed(typed, facts);
            facts.messages.retain(|message| message.role == Role::User);
            // Only the line that delivers a command tells whether it is meant for the model.
            let first_text = facts.messages.iter().flat_map(Message::texts).next();
            facts.is_housekeeping = first_text.is_some_and(|text| text.starts_with(['/', '!']));
            facts.queue = Some(Queue::Added);
            facts.counts = true;
        }
        _ => {}
    }
}

fn read_reply<'a>(line: &'a Json<'a>, detail: Detail, facts: &mut Facts<'a>) {
    let body = &line["message"];
    let blocks = match body["content"].as_array() {
        Some(items) => items.iter().flat_map(|item| reply_blocks(item, detail)).collect(),
        None => blocks_of(&body["content"], detail),
    };
    facts.messages =
        vec![Message { label: string(&body["model"]), ..Message::new(Role::Assistant, facts.time, blocks) }];
    facts.counts = true;
    facts.activity = facts.time;
    facts.queue = Some(Queue::Answered);
    facts.model = body["model"].as_text();
    facts.request = body.get("usage").map(|usage| Request {
        key: key_of_request(line),
        is_per_thread: false,
        time: facts.time,
        tokens: Tokens::new(
            count(&usage["input_tokens"]),
            count(&usage["output_tokens"]),
            count(&usage["cache_creation_input_tokens"]),
            count(&usage["cache_read_input_tokens"]),
        ),
    });
}

/// The blocks of one item of a reply. A plan is stored as an argument of the call that asks the user to accept it, and
/// is shown as text of the reply.
fn reply_blocks(item: &Json<'_>, detail: Detail) -> Vec<Block> {
    if item["name"] == "ExitPlanMode"
        && let Some(plan) =
            Json::parse_shallow(&item["input"].to_string(), 1).ok().and_then(|input| words(&input["plan"]))
    {
        let call = (detail == Detail::Full).then(|| Block::call(&item["id"], &item["name"], &Json::Null));
        return [Block::Text(plan)].into_iter().chain(call).collect();
    }
    blocks_of_item(item, detail)
}

/// A key that all the lines of one request share, in this file and in its forks. Each block of a reply has a line of
/// its own with the usage so far.
fn key_of_request(line: &Json<'_>) -> u64 {
    let message_id = spelling(&line["message"]["id"]);
    let request_id = spelling(&line["requestId"]);
    let session = spelling(&line["sessionId"]);
    let is_from_anthropic = message_id.starts_with("msg_");
    // A gateway sends no request id, and may give many replies one message id.
    match (request_id.is_empty(), is_from_anthropic) {
        _ if message_id.is_empty() => request_key(&["claude", spelling(&line["uuid"]), spelling(&line["timestamp"])]),
        (false, true) => request_key(&["claude", message_id]),
        (false, false) => request_key(&["claude", message_id, request_id]),
        (true, true) => request_key(&["claude", message_id, session]),
        (true, false) => request_key(&["claude", message_id, session, spelling(&line["timestamp"])]),
    }
}
