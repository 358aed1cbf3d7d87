//! One line of a Codex rollout, with or without the `type` and `payload` envelope that early files lack.

use pwarc_core::json::{Json, Text};

use crate::facts::{Base, Facts, Reader};
use crate::message::{Block, Detail, Message, Role, blocks_of, string, time_of};

/// How the texts start that Codex writes in the user's name.
const INJECTED: [&str; 6] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<subagent_notification>",
    "<skill>",
];

impl Reader for super::Codex {
    fn recognises(&self, line: &Json<'_>) -> bool {
        recognises(line)
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        facts(line, detail)
    }
}

/// Whether only Codex writes such a line.
fn recognises(json: &Json<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    (json.get("payload").is_some() && kinds.iter().any(|kind| json["type"] == *kind)) || is_early_header(json)
}

fn is_early_header(json: &Json<'_>) -> bool {
    json.get("type").is_none() && json["id"].as_text().is_some() && json.get("instructions").is_some()
}

fn facts<'a>(json: &'a Json<'a>, detail: Detail) -> Facts<'a> {
    let time = time_of(&json["timestamp"]);
    let mut facts = Facts { time, ..Facts::default() };
    let body = json.get("payload").unwrap_or(json);
    match json["type"].as_text().map_or("", Text::spelling) {
        kind if kind == "session_meta" || is_early_header(json) => {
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
        }
        "turn_context" => facts.cwd = string(&body["cwd"]),
        // Other events repeat the text of the items.
        "event_msg" => facts.name = string(&body["thread_name"]).map(|name| (0, name)),
        "compacted" => {
            let blocks = blocks_of(&body["message"], detail);
            facts.message = Some(Message::new(Role::Note, time, blocks).labelled("Compaction"));
        }
        _ => {
            facts.message = item(body, time, detail);
            facts.counts = facts.message.is_some();
            facts.activity = time.filter(|_| facts.counts);
            facts.cwd = facts.message.as_ref().filter(|message| message.role == Role::Context).and_then(stated_cwd);
        }
    }
    facts
}

/// Early files name their folder only in the context that they give the model.
fn stated_cwd(message: &Message) -> Option<String> {
    message.blocks.iter().find_map(|block| match block {
        Block::Text(text) if text.starts_with(INJECTED[0]) => {
            Some(text.split_once("<cwd>")?.1.split_once("</cwd>")?.0.to_owned())
        }
        _ => None,
    })
}

fn item(body: &Json<'_>, time: Option<i64>, detail: Detail) -> Option<Message> {
    let kind = body["type"].as_text()?.spelling();
    let (role, blocks) = match kind {
        "message" => {
            let blocks = blocks_of(&body["content"], detail);
            let injected = |block: &Block| matches!(block, Block::Text(text) if INJECTED.iter().any(|start| text.trim_start().starts_with(start)));
            match body["role"].as_text()?.spelling() {
                "assistant" => (Role::Assistant, blocks),
                "user" if !blocks.is_empty() && blocks.iter().all(injected) => (Role::Context, blocks),
                "user" => (Role::User, blocks),
                _ => return None,
            }
        }
        "reasoning" => {
            let parts = [&body["summary"], &body["content"]].into_iter().filter_map(Json::as_array).flatten();
            let blocks: Vec<_> = parts.filter_map(|part| string(&part["text"])).map(Block::Thinking).collect();
            if blocks.is_empty() {
                return None;
            }
            (Role::Assistant, blocks)
        }
        _ if kind.ends_with("_call") && detail == Detail::Text => (Role::Assistant, Vec::new()),
        _ if kind.ends_with("_call") => {
            let input = ["arguments", "input", "action"].iter().find_map(|key| body.get(key)).unwrap_or(&Json::Null);
            let name = body.get("name").cloned().unwrap_or_else(|| kind.trim_end_matches("_call").into());
            (Role::Assistant, vec![Block::call(&body["call_id"], &name, input)])
        }
        _ if kind.ends_with("_output") && detail == Detail::Text => (Role::Tool, Vec::new()),
        _ if kind.ends_with("_output") => {
            // Some tools wrap their output in JSON of its own.
            let text = body["output"].as_text().filter(|text| text.spelling().starts_with(r#"{\"output\":"#));
            let text = text.map(Text::to_str_lossy);
            let inner = text.as_deref().and_then(|text| Json::parse_shallow(text, 2).ok()).unwrap_or_default();
            let failed = inner["metadata"]["exit_code"].as_i64().is_some_and(|code| code != 0);
            (Role::Tool, Block::result(&body["call_id"], None, inner.get("output").unwrap_or(&body["output"]), failed))
        }
        _ => return None,
    };
    Some(Message::new(role, time, blocks))
}
