//! Opening a backup, and reading one chat, value or resource.

use chatbox_backup::{Backup, Blob};
use pwarc_any::{Access, Source};
use pwarc_core::json::strip_bom;
use serde::Serialize;
use serde_json::value::RawValue;
use ts_rs::TS;

use crate::failure::{ErrorCode, Failure, Result};
use crate::job::{Job, Reply};
use crate::request::{ArchiveRequest, IdRequest};
use crate::strings::JsString;

/// Any JSON value, as the app wrote it.
#[derive(Serialize, TS)]
#[ts(type = "unknown")]
pub struct AnyJson(Box<RawValue>);

impl AnyJson {
    fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(strip_bom(bytes)).map(Self).map_err(Failure::internal)
    }
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BackupIndex<'a> {
    exported_at: Option<&'a str>,
    items: Option<Vec<String>>,
    chats: Vec<ChatListing>,
    resources: Vec<ResourceListing>,
}

/// What is known of a chat without reading it.
#[derive(Serialize, TS)]
struct ChatListing {
    id: JsString,
    name: JsString,
    /// The size of its JSON.
    size: u64,
    /// Its record in the app's list, with fields such as `starred`, `sortOrder` and `createdAt`.
    #[ts(type = "{ id: string; [field: string]: unknown }")]
    record: AnyJson,
}

/// An image or attachment in a backup.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct ResourceListing {
    /// The storage keys that have this content.
    keys: Vec<JsString>,
    size: u64,
    mime_type: JsString,
    /// Such as `image` or `parsed-attachment`.
    kind: String,
    filename: Option<JsString>,
}

pub fn open(job: &Job<'_>, request: ArchiveRequest) -> Result<Reply<BackupIndex<'static>>> {
    let backup = pwarc_any::chatbox::from_source(Source::open(&request.archive, Access::Parts, &job.context)?)?;
    backup.check_complete()?;
    let mut chats = Vec::new();
    for chat in backup.chats() {
        let mut record = String::new();
        chat.record.write(&mut record);
        let name = chat.record.get("name").and_then(|name| name.as_text()).cloned().unwrap_or_default();
        let record = AnyJson::parse(record.as_bytes())?;
        chats.push(ChatListing { id: JsString::of(chat.id), name: JsString(name), size: chat.size, record });
    }
    let manifest = backup.manifest();
    let resources = manifest.into_iter().flat_map(|manifest| &manifest.resources).map(|resource| ResourceListing {
        keys: resource.keys.iter().map(JsString::of).collect(),
        size: resource.file.size,
        mime_type: JsString::of(&resource.mime_type),
        kind: resource.kind.to_string(),
        filename: resource.filename.as_ref().map(JsString::of),
    });
    let reply: Reply<BackupIndex<'static>> = Reply::of(&BackupIndex {
        exported_at: manifest.map(|manifest| &*manifest.exported_at),
        items: manifest.map(|manifest| manifest.items.iter().map(ToString::to_string).collect()),
        chats,
        resources: resources.collect(),
    })?;
    Ok(reply.with_handle(backup))
}

fn not_found(what: &str, id: &JsString) -> Failure {
    Failure::new(ErrorCode::PwarcNotFound, format_args!("the backup has no {what} {:?}", id.0))
}

pub fn chat(job: &Job<'_>, IdRequest { id, .. }: IdRequest) -> Result<Reply<AnyJson>> {
    let bytes = job.target::<Backup>()?.chat(&id.0)?.ok_or_else(|| not_found("chat", &id))?;
    Reply::of(&AnyJson::parse(&bytes)?)
}

pub fn value(job: &Job<'_>, IdRequest { id, .. }: IdRequest) -> Result<Reply<AnyJson>> {
    let bytes = job.target::<Backup>()?.value(&id.0.to_string())?.ok_or_else(|| not_found("value", &id))?;
    Reply::of(&AnyJson::parse(&bytes)?)
}

/// Gives the bytes of a resource, and its media type unless it is text.
pub fn resource(job: &Job<'_>, IdRequest { id, .. }: IdRequest) -> Result<Reply<Option<String>>> {
    Ok(match job.target::<Backup>()?.blob(&id.0)?.ok_or_else(|| not_found("resource", &id))? {
        Blob::Text(text) => Reply::of(&None)?.with_bytes(text.into_bytes()),
        Blob::Data { mime_type, bytes } => Reply::of(&Some(mime_type))?.with_bytes(bytes),
    })
}
