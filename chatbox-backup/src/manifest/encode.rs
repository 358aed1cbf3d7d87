//! The manifest as JSON.

use pwarc_core::json::{Json, Object, Text};

use super::{Descriptor, Manifest, ResourceEntry, SessionEntry, Warning, Word};

impl Manifest {
    /// The manifest as compact JSON, with its unknown fields. [`parse`](Self::parse) tells whether it is valid.
    pub fn to_json(&self) -> String {
        let application = Object::new()
            .with("name", "Chatbox")
            .with("version", self.application.version.borrowed())
            .with("platform", self.application.platform.borrowed());
        let mut head = Object::new()
            .with("format", "chatbox-backup")
            .with("formatVersion", 2)
            .with("exportedAt", self.exported_at.as_str())
            .with("application", extended(application, &self.application.extra))
            .with("exportItems", self.items.iter().map(|item| item.word().into()).collect::<Vec<_>>());
        if let Some(version) = self.source_config_version {
            head.push("sourceConfigVersion", version);
        }
        let data =
            self.data.files().map(|(name, entry)| (name.word().into(), extended(file(&entry.file), &entry.extra)));
        head.push("data", extended(data.collect(), &self.data.extra));
        let mut stats: Object<'_> = counts(self).into_iter().map(|(name, count)| (name.into(), count.into())).collect();
        stats.push("deduplicatedResourceCount", self.deduplicated);
        head.push("stats", extended(stats, &self.stats_extra));

        // The long arrays are written an element at a time, in place of the closing brace.
        let mut out = extended(head, &self.extra).to_string();
        out.pop();
        write_array(&mut out, "sessions", self.sessions.iter().map(session));
        write_array(&mut out, "resources", self.resources.iter().map(resource));
        write_array(&mut out, "warnings", self.warnings.iter().map(warning));
        out.push('}');
        out
    }
}

/// The fields of `stats` that must agree with the arrays.
pub fn counts(manifest: &Manifest) -> [(&'static str, usize); 3] {
    [
        ("sessionCount", manifest.sessions.len()),
        ("resourceCount", manifest.resources.len()),
        ("warningCount", manifest.warnings.len()),
    ]
}

fn write_array<'a>(out: &mut String, name: &str, elements: impl Iterator<Item = Json<'a>>) {
    out.extend([",\"", name, "\":["]);
    for (index, element) in elements.enumerate() {
        if index > 0 {
            out.push(',');
        }
        element.write(out);
    }
    out.push(']');
}

fn extended<'a>(known: Object<'a>, extra: &Object<'a>) -> Json<'a> {
    Json::Object(known.into_iter().chain(extra.clone()).collect())
}

fn texts<'a>(texts: &'a [Text<'_>]) -> Json<'a> {
    Json::Array(texts.iter().map(|text| text.borrowed().into()).collect())
}

fn file(file: &Descriptor) -> Object<'_> {
    let checksum = Object::new().with("algorithm", "sha256").with("value", file.checksum.to_string());
    Object::new().with("path", file.path.as_str()).with("size", file.size).with("checksum", checksum)
}

fn session(entry: &SessionEntry) -> Json<'_> {
    let known = file(&entry.file)
        .with("id", entry.id.borrowed())
        .with("meta", entry.meta.clone())
        .with("resourceIds", texts(&entry.resource_ids));
    extended(known, &entry.extra)
}

fn resource(entry: &ResourceEntry) -> Json<'_> {
    let mut known = file(&entry.file)
        .with("id", entry.id.borrowed())
        .with("originalStorageKeys", texts(&entry.keys))
        .with("sessionIds", texts(&entry.session_ids))
        .with("scope", entry.scope.word())
        .with("encoding", entry.encoding.word())
        .with("mimeType", entry.mime_type.borrowed())
        .with("kind", entry.kind.word());
    if let Some(filename) = &entry.filename {
        known.push("filename", filename.borrowed());
    }
    extended(known, &entry.extra)
}

fn warning(warning: &Warning) -> Json<'_> {
    let mut known = Object::new().with("code", warning.code.word()).with("itemType", warning.item_type.word());
    if let Some(id) = &warning.item_id {
        known.push("itemId", id.borrowed());
    }
    extended(known.with("message", warning.message.borrowed()), &warning.extra)
}
