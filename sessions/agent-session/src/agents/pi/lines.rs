//! The facts on one line of a Pi session, versions 1 to 3.
//!
//! ```
//! use agent_session::{Line, pi};
//!
//! let line = Line::new(0, br#"{"type":"message","id":"b2","parentId":"a1","message":{"role":"user"}}"#);
//! let json = line.json(pi::DEPTH).unwrap();
//! let entry = pi::Entry::of(&json);
//! assert_eq!(entry.parent_id.unwrap(), "a1");
//! assert!(entry.is_content() && pi::Header::of(&json).is_none());
//! ```

use std::path::Path;

use pwarc_core::json::{Json, Text};
use pwarc_core::names::last_name;

use crate::facts::{Facts, Link, Reader};
use crate::files::stem;
use crate::message::{Block, Detail, Message, Role, blocks_of, string, time_of};

/// How deep a line must be parsed for [`Header::of`] and [`Entry::of`].
pub const DEPTH: usize = 2;

/// The first line of a session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The session's id. Any string: never build a path from it unchecked.
    pub id: String,
    /// The format's version; 1 where none is written.
    pub version: u64,
    /// The working directory.
    pub cwd: Option<String>,
    /// When the session began, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The path of the session that this one was forked from.
    pub parent_session: Option<String>,
}

impl Header {
    /// The header that `json` is, if it has the type `session` and a string for an id.
    pub fn of(json: &Json<'_>) -> Option<Self> {
        let id = string(&json["id"]).filter(|_| json["type"] == "session")?;
        Some(Self {
            id,
            version: json["version"].as_u64().unwrap_or(1),
            cwd: string(&json["cwd"]),
            time: time_of(&json["timestamp"]),
            parent_session: string(&json["parentSession"]).or_else(|| string(&json["branchedFrom"])),
        })
    }
}

/// Any later line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its `type`.
    pub kind: Option<&'a Text<'a>>,
    /// Its id. Version 1 has none.
    pub id: Option<&'a Text<'a>>,
    /// Its parent's id. A root has none.
    pub parent_id: Option<&'a Text<'a>>,
    /// Its `timestamp` in milliseconds since 1970, if that is a possible time.
    pub time: Option<i64>,
    /// The role, if it is a `message`.
    pub role: Option<&'a Text<'a>>,
}

impl<'a> Entry<'a> {
    /// The facts of `json`. What is missing or of another type is `None`.
    pub fn of(json: &'a Json<'a>) -> Self {
        Self {
            kind: json["type"].as_text(),
            id: json["id"].as_text(),
            parent_id: json["parentId"].as_text(),
            time: time_of(&json["timestamp"]),
            role: json["message"]["role"].as_text().filter(|_| json["type"] == "message"),
        }
    }

    /// Whether it adds to the conversation, unlike bookkeeping such as a title, a label or a system message.
    pub fn is_content(&self) -> bool {
        match self.kind.map(Text::spelling) {
            Some("message") => self.role.is_none_or(|role| role != "system"),
            Some("custom_message" | "compaction" | "branch_summary") => true,
            _ => false,
        }
    }
}

/// The session id in a file's name, which follows the time at which the session began.
pub(super) fn id_in_name(path: &Path) -> String {
    let stem = stem(path);
    match stem.split_once("Z_") {
        Some((_, id)) if !id.is_empty() => id.to_owned(),
        _ => stem,
    }
}

impl Reader for super::Pi {
    fn recognises(&self, line: &Json<'_>) -> bool {
        let has = |key| line.get(key).is_some();
        line["type"] == "session" || (has("type") && has("id") && has("parentId"))
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        facts(line, detail)
    }
}

fn facts<'a>(json: &'a Json<'a>, detail: Detail) -> Facts<'a> {
    if json["type"] == "session" {
        let header = Header::of(json);
        return header.map_or_else(Facts::default, |header| Facts {
            stated_id: Some(header.id.clone()),
            id: Some(header.id),
            forked_from: header.parent_session.map(|path| id_in_name(last_name(&path).as_ref())),
            is_start: Some(true),
            cwd: header.cwd,
            time: header.time,
            ..Facts::default()
        });
    }
    let entry = Entry::of(json);
    let mut facts = Facts { link: Some(Link { id: entry.id, parent: entry.parent_id }), ..Facts::default() };
    let note = |label: &str, content| Message::new(Role::Note, entry.time, blocks_of(content, detail)).labelled(label);
    match entry.kind.map_or("", Text::spelling) {
        "message" => {
            let body = &json["message"];
            let time = time_of(&body["timestamp"]).or(entry.time);
            facts.counts = true;
            facts.activity = time.filter(|_| body["role"] == "user" || body["role"] == "assistant");
            facts.message = message(body, time, detail);
        }
        "compaction" => facts.message = Some(note("Compaction", &json["summary"])),
        "branch_summary" => facts.message = Some(note("Branch summary", &json["summary"])),
        "custom_message" => facts.message = Some(note(&custom_label(json), &json["content"])),
        "session_info" => facts.name = Some((0, string(&json["name"]).unwrap_or_default())),
        _ => {}
    }
    facts
}

fn custom_label(json: &Json<'_>) -> String {
    string(&json["customType"]).unwrap_or_else(|| "Extension".into())
}

fn message(body: &Json<'_>, time: Option<i64>, detail: Detail) -> Option<Message> {
    let with = |role| Message::new(role, time, blocks_of(&body["content"], detail));
    Some(match body["role"].as_text().map_or("", Text::spelling) {
        "system" => return None,
        "user" => with(Role::User),
        "assistant" => {
            let mut message = Message { label: string(&body["model"]), ..with(Role::Assistant) };
            message.blocks.extend(string(&body["errorMessage"]).map(Block::Error));
            message
        }
        "toolResult" | "bashExecution" if detail == Detail::Text => Message::new(Role::Tool, time, Vec::new()),
        "toolResult" => {
            let failed = body["isError"].as_bool() == Some(true);
            let blocks = Block::result(&body["toolCallId"], string(&body["toolName"]), &body["content"], failed);
            Message::new(Role::Tool, time, blocks)
        }
        "bashExecution" => {
            let failed = body["exitCode"].as_i64().is_some_and(|code| code != 0);
            let mut blocks = vec![Block::call(&Json::Null, &"bash".into(), &body["command"])];
            blocks.extend(Block::result(&Json::Null, Some("bash".into()), &body["output"], failed));
            Message::new(Role::Tool, time, blocks)
        }
        _ => with(Role::Note).labelled(&custom_label(body)),
    })
}
