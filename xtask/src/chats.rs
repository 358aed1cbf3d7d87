//! Invented Chatbox data for the benchmarks and checks, written as a folder store.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use chatbox_backup::{Blob, Change, FolderStore, Store, Transaction};
use pwarc_core::Control;
use pwarc_core::json::Object;
use pwarc_testkit::{Rng, png};
use serde_json::{Value, json};

use crate::project::files_below;

const START: i64 = 1_750_000_000_000;

/// The longer texts in the sessions below `folder`: prompts, answers and the output of tools.
pub fn texts_of(folder: &Path) -> Result<Vec<String>> {
    fn collect(value: Value, texts: &mut Vec<String>) {
        match value {
            Value::String(text) if text.len() >= 40 && text.contains(' ') => texts.push(text),
            Value::Array(items) => items.into_iter().for_each(|item| collect(item, texts)),
            Value::Object(members) => members.into_iter().for_each(|(_, value)| collect(value, texts)),
            _ => {}
        }
    }
    let mut texts = Vec::new();
    for file in files_below(folder, &[])? {
        let bytes = fs::read(file)?;
        let lines = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        lines.for_each(|line| collect(line, &mut texts));
    }
    ensure!(!texts.is_empty(), "{} has no sessions to take text from", folder.display());
    Ok(texts)
}

/// Chats of 8 kB to 2 MB, `text_bytes` in all, with pictures of `image_bytes` spread over them.
pub fn write_ordinary(folder: &Path, texts: &[String], text_bytes: u64, image_bytes: u64) -> Result<()> {
    let mut rng = Rng::new(4);
    let mut texts = texts.iter().cycle();
    let mut text_done = 0;
    let mut images_done = 0;
    fill(folder, |store| {
        while text_done < text_bytes {
            let end = text_done + 8_000 * (1 + rng.skewed(250) as u64);
            let mut messages = Vec::new();
            while let Some(text) = texts.next().filter(|_| text_done < end) {
                let mut parts = vec![json!({ "type": "text", "text": text })];
                // Add a picture whenever the pictures have fallen behind the text, so that they are spread evenly.
                if u128::from(images_done) * u128::from(text_bytes) < u128::from(image_bytes) * u128::from(text_done) {
                    let len = 50_000 + rng.below(900_000);
                    parts.push(add_picture(store, png(&mut rng, len), &mut rng)?);
                    images_done += len as u64;
                }
                let message = message(parts, messages.len(), &mut rng);
                text_done += message.to_string().len() as u64;
                messages.push(message);
            }
            add_chat(store, messages, &mut rng)?;
        }
        Ok(())
    })
}

/// `count` chats of one short message, of which the first `pictures` have a tiny picture of their own.
pub fn write_tiny(folder: &Path, count: u64, pictures: u64) -> Result<()> {
    let mut rng = Rng::new(5);
    fill(folder, |store| {
        (0..count).try_for_each(|number| {
            let mut parts = vec![json!({ "type": "text", "text": "Hello" })];
            if number < pictures {
                parts.push(add_picture(store, rng.bytes(40), &mut rng)?);
            }
            add_chat(store, vec![message(parts, 0, &mut rng)], &mut rng)
        })
    })
}

fn fill(folder: &Path, add: impl FnOnce(&dyn Transaction) -> Result<()>) -> Result<()> {
    let store = FolderStore::open_or_new(folder, &Control::new())?;
    let transaction = store.transaction()?;
    add(&*transaction)?;
    Ok(transaction.commit()?)
}

fn message(parts: Vec<Value>, position: usize, rng: &mut Rng) -> Value {
    let role = ["user", "assistant"][position % 2];
    let time = START + 20_000 * position as i64 + rng.below(20_000) as i64;
    json!({ "id": rng.uuid(None), "role": role, "contentParts": parts, "timestamp": time })
}

fn add_picture(store: &dyn Transaction, bytes: Vec<u8>, rng: &mut Rng) -> Result<Value> {
    let key = format!("picture:input-box:{}", rng.uuid(None));
    store.stage(Change::Blob {
        key: key.clone().into(),
        blob: Some(Blob::Data { mime_type: "image/png".into(), bytes }),
    })?;
    Ok(json!({ "type": "image", "storageKey": key }))
}

fn add_chat(store: &dyn Transaction, messages: Vec<Value>, rng: &mut Rng) -> Result<()> {
    let id = rng.uuid(None);
    let name = pwarc_testkit::text::words(rng, 3);
    let chat = json!({ "id": id, "name": name, "type": "chat", "messages": messages });
    store.stage(Change::Value { key: format!("session:{id}").into(), json: Some(chat.to_string().into_bytes()) })?;
    let record =
        Object::new().with("id", id.clone()).with("name", name).with("sortOrder", START).with("createdAt", START);
    Ok(store.stage(Change::Record { id: id.into(), record: Some(record) })?)
}
