//! `list` for one Chatbox backup.

use anyhow::Result;
use chatbox_backup::Listing;
use chatbox_backup::manifest::ResourceEntry;
use pwarc_any::{Format, Source};
use pwarc_core::json::Json;
use pwarc_core::time::format_iso;
use serde_json::{Value, json};

use crate::context::{Context, Exit};
use crate::ui;

fn field<'a>(chat: &Listing<'a>, name: &str) -> &'a Json<'static> {
    static NULL: Json<'static> = Json::Null;
    chat.record.get(name).unwrap_or(&NULL)
}

fn chat_json(chat: Listing<'_>) -> Value {
    json!({
        "id": chat.id.to_string(),
        "name": chat.name(),
        "size": chat.size,
        "createdAt": field(&chat, "createdAt").as_i64(),
        "starred": field(&chat, "starred").as_bool().unwrap_or(false),
        "hidden": field(&chat, "hidden").as_bool().unwrap_or(false),
    })
}

fn resource_json(resource: &ResourceEntry) -> Value {
    json!({
        "path": resource.file.path,
        "size": resource.file.size,
        "mimeType": resource.mime_type.to_string(),
        "kind": resource.kind.to_string(),
        "filename": resource.filename.as_ref().map(ToString::to_string),
    })
}

pub fn list(source: Source, context: &Context) -> Result<Exit> {
    let backup = pwarc_any::chatbox::from_source(source)?;
    backup.check_complete()?;
    let manifest = backup.manifest();
    let resources = manifest.map_or(&[][..], |manifest| &manifest.resources);
    if context.json {
        ui::json(&json!({
            "format": Format::Chatbox.name(),
            "formatVersion": manifest.map(|_| 2),
            "exportedAt": manifest.map(|manifest| &manifest.exported_at),
            "items": manifest.map(|manifest| super::names(&manifest.items)),
            "sessions": backup.chats().map(chat_json).collect::<Value>(),
            "resources": resources.iter().map(resource_json).collect::<Value>(),
        }))?;
        return Ok(Exit::Done);
    }
    let what = manifest.map_or("Legacy Chatbox backup".to_owned(), |manifest| {
        format!("Chatbox backup of {} ({})", manifest.exported_at, super::names(&manifest.items).join(", "))
    });
    ui::lines([format!("{what}: {}", super::contents(backup.chats().len(), resources.len()))])?;
    let row = |chat: Listing<'_>| {
        let created = field(&chat, "createdAt").as_i64().map(format_iso).unwrap_or_default();
        let day = created.split('T').next().unwrap_or_default().to_owned();
        [chat.id.to_string(), day, chat.size.to_string(), chat.name().into()]
    };
    ui::table(["ID", "CREATED", ">BYTES", "NAME"], backup.chats().map(row))?;
    Ok(Exit::Done)
}
