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

use crate::content::{blocks_of, count, spelling, string, time_of};
use crate::facts::{Facts, Name, Place, Reader, Request};
use crate::files::stem;
use crate::message::{Block, Detail, Message, Role};
use crate::prompt::{Prompt, command, shell_command};
use crate::usage::{Tokens, request_key};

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
        // Event logs have the same three keys, but their types have a dot, as in `user.message`.
        line["type"] == "session"
            || (has("type") && has("id") && has("parentId") && !spelling(&line["type"]).contains('.'))
    }

    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a> {
        if line["type"] == "session" {
            return Header::of(line).map(header_facts).unwrap_or_default();
        }
        let entry = Entry::of(line);
        // Version 1 has no ids, and its entries follow one another.
        let place = if entry.id.is_some() { Place::Child(entry.parent_id) } else { Place::NEXT };
        let mut facts = Facts { entry_id: entry.id, place, ..Facts::default() };
        let note = |label: &str, content| {
            vec![Message::new(Role::Note, entry.time, blocks_of(content, detail)).labelled(label)]
        };
        match spelling(&line["type"]) {
            "message" => read_message(&line["message"], entry.time, detail, &mut facts),
            "compaction" => facts.messages = note("Compaction", &line["summary"]),
            "branch_summary" => facts.messages = note("Branch summary", &line["summary"]),
            "custom_message" => facts.messages = note(&custom_label(line), &line["content"]),
            "session_info" => {
                // An entry without a name clears the title.
                facts.name = Some(Name { rank: 0, text: string(&line["name"]).unwrap_or_default(), of_entry: None });
            }
            _ => {}
        }
        let body = line.get("message").unwrap_or(line);
        if let Some(usage) = body.get("usage") {
            facts.model = body["model"].as_text();
            facts.request = Some(request(line, usage, entry.time));
        }
        facts
    }
}

fn header_facts<'a>(header: Header) -> Facts<'a> {
    Facts {
        stated_id: Some(header.id.clone()),
        id: Some(header.id),
        forked_from: header.parent_session.map(|path| id_in_name(last_name(&path).as_ref())),
        is_start: Some(true),
        cwd: header.cwd,
        time: header.time,
        ..Facts::default()
    }
}

/// The request behind an entry. It is known by the entry's id and time, because an id alone is unique only within its
/// file, and a fork keeps both.
fn request(line: &Json<'_>, usage: &Json<'_>, time: Option<i64>) -> Request {
    let tokens = Tokens::new(
        count(&usage["input"]),
        count(&usage["output"]),
        count(&usage["cacheWrite"]),
        count(&usage["cacheRead"]),
    );
    let key = request_key(&["pi", spelling(&line["id"]), spelling(&line["timestamp"])]);
    Request { key, is_per_thread: false, time, tokens }
}

fn custom_label(json: &Json<'_>) -> String {
    string(&json["customType"]).unwrap_or_else(|| "Extension".into())
}

fn read_message(body: &Json<'_>, entry_time: Option<i64>, detail: Detail, facts: &mut Facts<'_>) {
    let time = time_of(&body["timestamp"]).or(entry_time);
    let role = spelling(&body["role"]);
    let content = || blocks_of(&body["content"], detail);
    facts.counts = true;
    facts.activity = time.filter(|_| matches!(role, "user" | "assistant"));
    facts.messages = match role {
        "system" => Vec::new(),
        "user" => Prompt::of(&body["content"], detail, add_user_text).into_messages(time),
        "assistant" => {
            let mut blocks = content();
            blocks.extend(string(&body["errorMessage"]).map(Block::Error));
            vec![Message { label: string(&body["model"]), ..Message::new(Role::Assistant, time, blocks) }]
        }
        "toolResult" if detail == Detail::Text => vec![Message::new(Role::Tool, time, Vec::new())],
        "toolResult" => {
            let failed = body["isError"].as_bool() == Some(true);
            let blocks = Block::result(&body["toolCallId"], string(&body["toolName"]), &body["content"], failed);
            vec![Message::new(Role::Tool, time, blocks)]
        }
        "bashExecution" => {
            facts.is_housekeeping = true;
            let failed = body["exitCode"].as_i64().is_some_and(|code| code != 0);
            let typed = body["command"].as_str_lossy().unwrap_or_default();
            let output = body["output"].as_str_lossy().unwrap_or_default();
            shell_command(&typed, &output, failed, time, detail)
        }
        _ => vec![Message::new(Role::Note, time, content()).labelled(&custom_label(body))],
    };
}

/// Pi replaces `/skill:name arguments` by the text of the skill followed by the arguments, and puts the files that
/// were named on its command line before the prompt.
fn add_user_text(prompt: &mut Prompt, text: String) {
    if let Some((name, _)) = text.strip_prefix("<skill name=\"").and_then(|rest| rest.split_once('"'))
        && let Some(end) = text.find("\n</skill>")
    {
        let (skill, arguments) = text.split_at(end + "\n</skill>".len());
        prompt.add_context(skill);
        prompt.add_own(command(&format!("skill:{name}"), arguments));
    } else if text.starts_with("<file name=\"") {
        prompt.add_mixed(text, &["file"]);
    } else {
        prompt.add_own(text);
    }
}
