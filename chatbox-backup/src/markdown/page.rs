//! One chat as Markdown.

use std::collections::HashMap;

use pwarc_core::json::{Json, Text};
use pwarc_core::time::format_iso;
use pwarc_markdown::{fenced, inert, inline, quoted, web_link};

use super::Files;
use crate::error::Result;
use crate::json::{items, members, non_empty, string};

/// The page of a chat whose messages have been upgraded.
pub fn render(chat: &Json<'_>, files: &mut Files<'_>) -> Result<String> {
    let mut page = Page { blocks: vec![format!("# {}", inline(&string(&chat["name"])))], files };
    let threads = items(&chat["threads"]);
    for thread in threads {
        page.blocks.push(format!("## Earlier thread: {}", inline(&string(&thread["name"]))));
        page.messages(thread)?;
    }
    match non_empty(&chat["threadName"]) {
        Some(name) => page.blocks.push(format!("## Current thread: {}", inline(&name.to_str_lossy()))),
        None if !threads.is_empty() => page.blocks.push("## Current thread".to_owned()),
        None => {}
    }
    page.messages(chat)?;
    let by_id = messages_by_id(chat);
    for (after, fork) in members(&chat["messageForksHash"]) {
        for list in items(&fork["lists"]).iter().filter(|list| !items(&list["messages"]).is_empty()) {
            page.blocks.push(format!("## Another branch after {}", describe(by_id.get(after).copied(), after)));
            page.messages(list)?;
        }
    }
    Ok(page.blocks.join("\n\n") + "\n")
}

/// The first message with each id.
fn messages_by_id<'j, 'a>(chat: &'j Json<'a>) -> HashMap<&'j Text<'a>, &'j Json<'a>> {
    let lists = members(&chat["messageForksHash"]).flat_map(|(_, fork)| items(&fork["lists"]));
    let mut by_id = HashMap::new();
    let threads = [chat].into_iter().chain(items(&chat["threads"])).chain(lists);
    for message in threads.flat_map(|thread| items(&thread["messages"])) {
        if let Some(id) = message["id"].as_text() {
            by_id.entry(id).or_insert(message);
        }
    }
    by_id
}

/// Describes the message `id` by its first words, or by its id if it has no text.
fn describe(message: Option<&Json<'_>>, id: &Text<'_>) -> String {
    let parts = message.into_iter().flat_map(|message| items(&message["contentParts"]));
    match parts.filter(|part| part["type"] == "text").find_map(|part| non_empty(&part["text"])) {
        Some(text) => format!("“{}”", inline(&text.to_str_lossy().chars().take(60).collect::<String>())),
        None => format!("message {}", inline(&id.to_str_lossy())),
    }
}

fn heading(message: &Json<'_>) -> String {
    let role = match &*string(&message["role"]) {
        _ if message["isSummary"].as_bool() == Some(true) => "Summary".to_owned(),
        "user" => "User".to_owned(),
        "assistant" => "Assistant".to_owned(),
        "system" => "System".to_owned(),
        "tool" => "Tool".to_owned(),
        other => inline(other),
    };
    let model = non_empty(&message["model"]).map(|model| inline(&model.to_str_lossy()));
    let time = message["timestamp"].as_i64().map(format_iso);
    format!("### {}", [Some(role), model, time].into_iter().flatten().collect::<Vec<_>>().join(" · "))
}

struct Page<'p, 'f> {
    blocks: Vec<String>,
    files: &'p mut Files<'f>,
}

impl Page<'_, '_> {
    fn messages(&mut self, thread: &Json<'_>) -> Result<()> {
        let is_shown = |message: &&Json<'_>| message["isForkMarker"].as_bool() != Some(true);
        items(&thread["messages"]).iter().filter(is_shown).try_for_each(|message| self.message(message))
    }

    fn message(&mut self, message: &Json<'_>) -> Result<()> {
        self.blocks.push(heading(message));
        let parts = items(&message["contentParts"]);
        if !parts.iter().any(|part| part["type"] == "reasoning") {
            self.aside("Reasoning", &message["reasoningContent"]);
        }
        for part in parts.iter().filter(|part| part["protocolOnly"].as_bool() != Some(true)) {
            self.part(part)?;
        }
        let is_a_part = |picture: &&Json<'_>| {
            parts.iter().any(|part| part["storageKey"] == picture["storageKey"] && part["url"] == picture["url"])
        };
        for picture in items(&message["pictures"]).iter().filter(|picture| !is_a_part(picture)) {
            self.image(&picture["storageKey"], &picture["url"])?;
        }
        for (_, call) in members(&message["toolCalls"]) {
            self.call(&call["function"]["name"], &call["function"]["arguments"]);
        }
        for file in items(&message["files"]).iter().chain(items(&message["compactedFiles"])) {
            self.attachment(file)?;
        }
        for link in items(&message["links"]).iter().chain(items(&message["compactedLinks"])) {
            let url = string(&link["url"]);
            let title = non_empty(&link["title"]).map_or_else(|| url.clone(), |title| title.to_str_lossy());
            let copy = self.files.save(&link["storageKey"], "page")?.map(|path| format!(" ([saved text]({path}))"));
            self.blocks.push(format!("Link: {}{}", web_link(&title, &url), copy.unwrap_or_default()));
        }
        let error = non_empty(&message["error"]).map(|error| inline(&error.to_str_lossy()));
        self.blocks.extend(error.map(|error| format!("> **Error:** {error}")));
        Ok(())
    }

    fn part(&mut self, part: &Json<'_>) -> Result<()> {
        match &*string(&part["type"]) {
            "text" => self.blocks.extend(non_empty(&part["text"]).map(|text| inert(&text.to_str_lossy()).into_owned())),
            "reasoning" => self.aside("Reasoning", &part["text"]),
            "info" => self.blocks.push(format!("> {}", inline(&string(&part["text"])))),
            "image" => {
                self.image(&part["storageKey"], &part["url"])?;
                self.aside("Text in the image", &part["ocrResult"]);
            }
            "tool-call" => self.tool_call(part)?,
            _ => self.code(part),
        }
        Ok(())
    }

    /// Adds a quotation with a title, if `text` is not empty.
    fn aside(&mut self, title: &str, text: &Json<'_>) {
        self.blocks.extend(non_empty(text).map(|text| quoted(&format!("**{title}**\n\n{text}"))));
    }

    fn code(&mut self, value: &Json<'_>) {
        match value {
            Json::Null => {}
            Json::String(text) => self.blocks.push(fenced("", &text.to_str_lossy())),
            other => self.blocks.push(fenced("json", &other.to_string())),
        }
    }

    /// Adds a picture. One on the web only becomes a link, so that opening the page contacts no server.
    fn image(&mut self, key: &Json<'_>, url: &Json<'_>) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=.-:;,%".contains(&byte);
        let is_inline = |url: &str| url.starts_with("data:image/") && url.bytes().all(is_plain);
        let shown = match (self.files.save(key, "image")?, non_empty(url).map(|url| url.to_str_lossy())) {
            (Some(path), _) => format!("![Image]({path})"),
            (None, Some(url)) if is_inline(&url) => format!("![Image]({url})"),
            (None, Some(url)) => web_link("Image", &url),
            (None, None) if non_empty(key).is_some() => "*An image is missing from the backup.*".to_owned(),
            (None, None) => return Ok(()),
        };
        self.blocks.push(shown);
        Ok(())
    }

    fn call(&mut self, tool: &Json<'_>, arguments: &Json<'_>) {
        self.blocks.push(format!("**Tool call: {}**", inline(&string(tool))));
        self.code(arguments);
    }

    fn tool_call(&mut self, call: &Json<'_>) -> Result<()> {
        self.call(&call["toolName"], &call["args"]);
        self.code(&call["result"]);
        let whole = self.files.save(&call["resultStorageKey"], "result")?;
        self.blocks.extend(whole.map(|path| format!("[Full result]({path})")));
        self.image(&call["resultImageStorageKey"], &Json::Null)?;
        self.image(&call["result"]["image_storage_key"], &Json::Null)?;
        let artifacts = items(&call["result"]["artifacts"]).iter();
        artifacts
            .filter(|artifact| non_empty(&artifact["storageKey"]).is_some())
            .try_for_each(|file| self.attachment(file))
    }

    fn attachment(&mut self, file: &Json<'_>) -> Result<()> {
        let name = string(&file["name"]);
        let original = self.files.save(&file["rawStorageKey"], &name)?;
        let line = match (original, self.files.save(&file["storageKey"], &name)?, inline(&name)) {
            (Some(original), Some(text), name) => format!("[{name}]({original}) ([extracted text]({text}))"),
            (Some(only), None, name) | (None, Some(only), name) => format!("[{name}]({only})"),
            (None, None, name) => format!("{name} (*missing from the backup*)"),
        };
        self.blocks.push(format!("Attachment: {line}"));
        Ok(())
    }
}
