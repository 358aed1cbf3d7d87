//! One line of a Codex rollout, with or without the `type` and `payload` envelope that early files lack.

use pwarc_core::json::Json;

use super::items::read_item;
use crate::content::{blocks_of, count, spelling, string, time_of};
use crate::facts::{Base, Facts, Name, Place, Reader, Request, Undo};
use crate::message::{Detail, Message, Role};
use crate::usage::{Tokens, request_key};

impl Reader for super::Codex {
    fn recognises(&self, line: &Json<'_>) -> bool {
        let kinds = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        (line.get("payload").is_some() && kinds.contains(&spelling(&line["type"]))) || is_early_header(line)
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        let mut facts = Facts { time: time_of(&line["timestamp"]), ..Facts::default() };
        let body = line.get("payload").unwrap_or(line);
        let ordinal = line["ordinal"].as_u64();
        match spelling(&line["type"]) {
            kind if kind == "session_meta" || is_early_header(line) => read_header(body, ordinal, &mut facts),
            "turn_context" => {
                facts.cwd = string(&body["cwd"]);
                facts.model = body["model"].as_text();
            }
            "event_msg" => read_event(line, &mut facts),
            "compacted" => {
                let blocks = blocks_of(&body["message"], detail);
                facts.messages = vec![Message::new(Role::Note, facts.time, blocks).labelled("Compaction")];
            }
            _ => {
                read_item(body, detail, &mut facts);
                facts.counts = !facts.messages.is_empty();
                facts.activity = facts.time.filter(|_| facts.counts);
            }
        }
        if !facts.messages.is_empty() {
            let has_prompt = facts.messages.iter().any(|message| message.role == Role::User);
            let starts_turn = has_prompt && body["type"] == "message" && !facts.is_housekeeping;
            facts.place = Place::Next { ordinal, starts_turn };
        }
        facts
    }
}

fn is_early_header(line: &Json<'_>) -> bool {
    line.get("type").is_none() && line["id"].as_text().is_some() && line.get("instructions").is_some()
}

fn read_header(body: &Json<'_>, ordinal: Option<u64>, facts: &mut Facts<'_>) {
    facts.id = string(&body["id"]);
    facts.stated_id = facts.id.clone();
    facts.cwd = string(&body["cwd"]);
    facts.is_start = Some(true);
    facts.forked_from = string(&body["forked_from_id"]);
    let spawned_by = &body["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
    facts.subagent_of = string(&body["parent_thread_id"]).or_else(|| string(spawned_by));
    // Despite its name, this `thread_id` is the id of a page.
    let base = &body["history_base"];
    facts.base = string(&base["thread_id"]).map(|page| Base { page, len: base["end_byte_offset"].as_u64() });

    // A page is one file of a thread, and its header has the number that follows the lines which it keeps of earlier
    // pages. A header with any other number starts no page: it is the copy that a subagent has of its parent's.
    let kept_lines = base["end_ordinal_exclusive"].as_u64();
    facts.starts_page = match ordinal {
        Some(ordinal) => ordinal == kept_lines.unwrap_or(0),
        None => facts.base.is_some(),
    };
    if let Some(first_cut) = kept_lines.or(ordinal).filter(|_| facts.starts_page) {
        facts.place = Place::Undo(Undo::FromOrdinal(first_cut));
    }
}

/// Reads rollbacks, token counts and renames. The other events only repeat the text of the items.
fn read_event(line: &Json<'_>, facts: &mut Facts<'_>) {
    let event = &line["payload"];
    match spelling(&event["type"]) {
        "thread_rolled_back" => facts.place = Place::Undo(Undo::Turns(count(&event["num_turns"]))),
        "token_count" => facts.request = request(line, facts.time),
        _ => facts.name = Name::of(0, &event["thread_name"]),
    }
}

fn request(line: &Json<'_>, time: Option<i64>) -> Option<Request> {
    let info = &line["payload"]["info"];
    let usage = info.get("last_token_usage")?;
    let tokens = Tokens::new(
        count(&usage["input_tokens"]),
        count(&usage["output_tokens"]),
        count(&usage["cache_write_input_tokens"]),
        count(&usage["cached_input_tokens"]),
    );
    // The event has no id, and is sent again with a new time. The thread's running total tells requests apart.
    let running_total = info.get("total_token_usage").map(Json::to_string);
    let key = request_key(&["codex", running_total.as_deref().unwrap_or(spelling(&line["timestamp"]))]);
    Some(Request { key, is_per_thread: true, time, tokens: tokens.without_cached_input() })
}
