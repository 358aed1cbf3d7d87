//! The one list of the fields that hold storage keys. Collecting, renaming and pruning all go through it.

use pwarc_core::json::{Json, Text};

use crate::json::{items_mut, named_mut, non_empty, remove, set, string};
use crate::manifest::Kind;

/// One use of a storage key.
#[derive(Debug, Clone)]
pub struct Reference<'a> {
    /// The storage key. It is empty for a picture that has none.
    pub key: Text<'a>,
    pub kind: Kind,
    /// The type that the content has if it is text.
    pub mime_type: Option<Text<'a>>,
    pub filename: Option<Text<'a>>,
}

impl Reference<'_> {
    pub fn into_owned(self) -> Reference<'static> {
        Reference {
            key: self.key.into_owned(),
            kind: self.kind,
            mime_type: self.mime_type.map(Text::into_owned),
            filename: self.filename.map(Text::into_owned),
        }
    }
}

/// What to do with a reference.
pub enum Action {
    Keep,
    Rename(Text<'static>),
    /// Remove it, along with the fields or the picture that are useless without it.
    Prune,
}

/// A function that decides what happens to each reference.
pub type Visit<'v> = &'v mut dyn FnMut(Reference<'_>) -> Action;

/// A function that visits the references in one kind of value, such as [`in_chat`].
pub type Walk = fn(&mut Json<'_>, Visit<'_>);

/// Every reference that `walk` finds, in order.
pub fn collect(walk: Walk, value: &mut Json<'_>) -> Vec<Reference<'static>> {
    let mut found = Vec::new();
    walk(value, &mut |reference| {
        if !reference.key.is_empty() {
            found.push(reference.into_owned());
        }
        Action::Keep
    });
    found
}

pub fn in_settings(settings: &mut Json<'_>, visit: Visit<'_>) {
    for name in ["userAvatarKey", "defaultAssistantAvatarKey", "backgroundImageKey"] {
        Field::new(name, Kind::Background).visit(settings, visit);
    }
}

pub fn in_copilots(copilots: &mut Json<'_>, visit: Visit<'_>) {
    for copilot in items_mut(copilots) {
        image_field(copilot, "avatar", Kind::CopilotImage, visit);
        image_field(copilot, "backgroundImage", Kind::CopilotImage, visit);
        for screenshots in named_mut(copilot, "screenshots").filter_map(Json::as_array_mut) {
            screenshots.retain_mut(|source| image_source(source, Kind::CopilotImage, visit));
        }
    }
}

pub fn in_chat(chat: &mut Json<'_>, visit: Visit<'_>) {
    super::each_message(chat, |message| in_message(message, visit));
    in_record(chat, visit);
}

pub fn in_record(record: &mut Json<'_>, visit: Visit<'_>) {
    Field::new("assistantAvatarKey", Kind::Avatar).visit(record, visit);
    image_field(record, "backgroundImage", Kind::Background, visit);
}

pub fn in_message(message: &mut Json<'_>, visit: Visit<'_>) {
    for pictures in named_mut(message, "pictures").filter_map(Json::as_array_mut) {
        pictures.retain_mut(|element| picture(element, visit));
    }
    super::each_file(message, |file| {
        Field::new("storageKey", Kind::ParsedAttachment).named_by("name").visit(file, visit);
        Field::new("rawStorageKey", Kind::RawAttachment).typed_by("fileType").named_by("name").visit(file, visit);
    });
    for list in ["links", "compactedLinks"] {
        for link in named_mut(message, list).flat_map(items_mut) {
            Field::new("storageKey", Kind::ParsedLink).visit(link, visit);
        }
    }
    for parts in named_mut(message, "contentParts").filter_map(Json::as_array_mut) {
        parts.retain_mut(|part| {
            if part["type"] == "tool-call" {
                tool_call(part, visit);
            }
            part["type"] != "image" || picture(part, visit)
        });
    }
}

fn tool_call(part: &mut Json<'_>, visit: Visit<'_>) {
    Field::new("resultStorageKey", Kind::ToolResult).visit(part, visit);
    if !Field::new("resultImageStorageKey", Kind::Image).typed_by("resultImageMediaType").visit(part, visit) {
        remove(part, "resultImageMediaType");
    }
    let is_download = part["toolName"] == "create_download" && part["state"] == "result";
    let Some(result) = part.get_mut("result") else { return };
    Field::new("image_storage_key", Kind::Image).typed_by("media_type").visit(result, visit);
    if is_download {
        let artifacts = named_mut(result, "artifacts").flat_map(items_mut);
        for artifact in artifacts.filter(|artifact| string(&artifact["path"]).starts_with("artifacts/")) {
            Field::new("storageKey", Kind::RawAttachment).typed_by("mimeType").named_by("name").visit(artifact, visit);
        }
    }
}

/// Visits a picture and returns whether it stays. One that has a URL stays even if its key is removed.
fn picture(picture: &mut Json<'_>, visit: Visit<'_>) -> bool {
    let kept = if picture["storageKey"].as_text().is_some() {
        Field::new("storageKey", Kind::Image).visit(picture, visit)
    } else {
        let nothing = Reference { key: Text::default(), kind: Kind::Image, mime_type: None, filename: None };
        !matches!(visit(nothing), Action::Prune)
    };
    kept || non_empty(&picture["url"]).is_some()
}

/// Visits an image source and returns whether it stays.
fn image_source(source: &mut Json<'_>, kind: Kind, visit: Visit<'_>) -> bool {
    source["type"] != "storage-key" || Field::new("storageKey", kind).visit(source, visit)
}

fn image_field(holder: &mut Json<'_>, name: &str, kind: Kind, visit: Visit<'_>) {
    if holder.get_mut(name).is_some_and(|source| !image_source(source, kind, visit)) {
        remove(holder, name);
    }
}

/// A field that holds a key, and the fields beside it that describe the content.
struct Field {
    name: &'static str,
    kind: Kind,
    mime_type: Option<&'static str>,
    filename: Option<&'static str>,
}

impl Field {
    fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, mime_type: None, filename: None }
    }

    fn typed_by(self, field: &'static str) -> Self {
        Self { mime_type: Some(field), ..self }
    }

    fn named_by(self, field: &'static str) -> Self {
        Self { filename: Some(field), ..self }
    }

    /// Visits the field in `holder`. Returns `false` if it was removed.
    fn visit(self, holder: &mut Json<'_>, visit: Visit<'_>) -> bool {
        let Some(key) = holder[self.name].as_text() else { return true };
        let beside = |field: Option<&str>| Some(non_empty(&holder[field?])?.borrowed());
        let mime_type = beside(self.mime_type);
        let filename = beside(self.filename);
        match visit(Reference { key: key.borrowed(), kind: self.kind, mime_type, filename }) {
            Action::Keep => {}
            Action::Rename(key) => set(holder, self.name, key),
            Action::Prune => return remove(holder, self.name).is_none(),
        }
        true
    }
}
