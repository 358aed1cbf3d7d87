//! `list` and `verify` for one Chatbox backup.

use std::io;

use anyhow::{Context as _, Result};
use chatbox_backup::manifest::ResourceEntry;
use chatbox_backup::{Backup, Listing};
use pwarc_core::json::Json;
use pwarc_core::time::format_iso;
use pwarc_core::{ReadAt, Span};
use serde_json::{Value, json};

use crate::archive::Source;
use crate::context::{Context, Exit};
use crate::inspect::{Findings, Format, Problem};
use crate::ui;

pub const FORMAT: Format = Format { name: "chatbox-backup", recognises, list, verify, fail_if_damaged: None };

fn recognises(source: &Source) -> io::Result<bool> {
    Ok(Backup::recognises(&source.read_span(Span::first(source.size()?.min(4096)))?))
}

fn open(source: Source) -> Result<Backup> {
    let name = source.name.clone();
    Ok(Backup::from_source(source).with_context(|| name.clone())?.named(name))
}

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

fn list(source: Source, context: &Context) -> Result<Exit> {
    let backup = open(source)?;
    backup.check_complete()?;
    let manifest = backup.manifest();
    let resources = manifest.map_or(&[][..], |manifest| &manifest.resources);
    if context.json {
        ui::json(&json!({
            "format": FORMAT.name,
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

fn verify(source: Source, context: &Context) -> Result<Findings> {
    let report = open(source)?.verify(&context.control)?;
    let problem = |damage: &chatbox_backup::Error| Problem {
        entry: damage.entry().map(String::from),
        error: damage.reason().to_owned(),
    };
    Ok(Findings {
        entries: report.chats + report.resources,
        bytes: report.bytes,
        problems: report.damage.iter().map(problem).collect(),
        warnings: report.dangling.iter().map(ToString::to_string).chain(report.remarks).collect(),
    })
}
