//! One line of a Claude Code transcript.

use pwarc_core::json::{Json, Text};

use crate::facts::{Facts, Reader};
use crate::message::{Block, Detail, Message, Role, blocks_of, string, time_of};

/// How the lines start that Claude Code writes in the user's name.
const INJECTED: [&str; 5] =
    ["<local-command-", "<command-name>", "<task-notification>", "<system-reminder>", "[Request interrupted"];

impl Reader for super::Claude {
    fn recognises(&self, line: &Json<'_>) -> bool {
        recognises(line)
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        facts(line, detail)
    }
}

/// Whether only Claude Code writes such a line.
fn recognises(json: &Json<'_>) -> bool {
    json["sessionId"].as_text().is_some()
        || ["parentUuid", "leafUuid", "isSnapshotUpdate"].iter().any(|key| json.get(key).is_some())
}

fn facts<'a>(json: &'a Json<'a>, detail: Detail) -> Facts<'a> {
    let time = time_of(&json["timestamp"]);
    let mut facts = Facts { cwd: string(&json["cwd"]), time, ..Facts::default() };
    if let Some(parent) = json.get("parentUuid") {
        facts.is_start = Some(parent.as_text().is_none());
        facts.stated_id = string(&json["sessionId"]);
        // Version 2.0 wrote the transcripts of subagents beside those of their sessions.
        let is_subagent = json["isSidechain"].as_bool() == Some(true) && json.get("agentId").is_some();
        facts.subagent_of = facts.stated_id.clone().filter(|_| is_subagent);
    }
    let name = |rank, key| string(&json[key]).map(|name| (rank, name));
    match json["type"].as_text().map_or("", Text::spelling) {
        "custom-title" => facts.name = name(2, "customTitle"),
        "summary" => facts.name = name(1, "summary"),
        "ai-title" => facts.name = name(0, "aiTitle"),
        kind @ ("user" | "assistant") => {
            let content = &json["message"]["content"];
            let mut message = Message::new(Role::User, time, blocks_of(content, detail));
            let is_result = |block: &Json<'_>| block["type"] == "tool_result";
            let injected = |text: &str| INJECTED.iter().any(|start| text.starts_with(start));
            let has_own_text = message.blocks.iter().any(|block| matches!(block, Block::Text(text) if !injected(text)));
            if kind == "assistant" {
                (message.role, message.label) = (Role::Assistant, string(&json["message"]["model"]));
            } else if json["isCompactSummary"].as_bool() == Some(true) {
                message = Message { role: Role::Note, ..message }.labelled("Compaction");
            } else if !has_own_text && content.as_array().is_some_and(|blocks| blocks.iter().any(is_result)) {
                message.role = Role::Tool;
            } else if json["isMeta"].as_bool() == Some(true) || (!has_own_text && message.has_text()) {
                message.role = Role::Context;
            }
            (facts.counts, facts.activity, facts.message) = (true, time, Some(message));
        }
        // What the user types while the agent works arrives as an attachment.
        "attachment" if json["attachment"]["type"] == "queued_command" => {
            let typed = json["attachment"].get("commandMode").is_none_or(|mode| mode == "prompt");
            let role = if typed { Role::User } else { Role::Context };
            facts.message = Some(Message::new(role, time, blocks_of(&json["attachment"]["prompt"], detail)));
        }
        _ => {}
    }
    facts
}
