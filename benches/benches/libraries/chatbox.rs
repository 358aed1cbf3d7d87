//! chatbox-backup. Only the Markdown is written to files; the rest works in memory.

use std::io::sink;

use chatbox_backup::{
    Backup, Change, Control, Existing, ExportOptions, ImportOptions, Json, MemoryStore, Object, Store, export, import,
    merge, write_markdown,
};
use criterion::{BatchSize, Criterion};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, text};

/// A store of `chats` chats with `messages` messages each, and its size. A call with more messages gives the same chats
/// with messages added, so that the two can be merged.
fn store(chats: u64, messages: usize) -> (MemoryStore, usize) {
    let store = MemoryStore::new();
    let mut size = 0;
    for number in 0..chats {
        let mut rng = Rng::new(number);
        let id = format!("chat-{number}");
        let message = |_| -> Json<'_> {
            let part = Object::new().with("type", "text").with("text", text::prose(&mut rng, 1000));
            Object::new().with("id", rng.uuid(None)).with("role", "user").with("contentParts", vec![part.into()]).into()
        };
        let settings = Object::new().with("provider", "openai").with("modelId", "gpt-4o").with("temperature", 1);
        let chat = Object::new().with("id", id.clone()).with("name", "Tides").with("settings", settings);
        let json = Json::from(chat.with("messages", (0..messages).map(message).collect::<Vec<_>>())).to_string();
        size += json.len();
        store.apply(Change::Value { key: format!("session:{id}").into(), json: Some(json.into_bytes()) }).unwrap();
    }
    (store, size)
}

pub fn chatbox(criterion: &mut Criterion) {
    let control = Control::new();
    let options = ExportOptions::new();
    let zip_of = |store: &MemoryStore| {
        let mut zip = Vec::new();
        export(store, &mut zip, &options, &control).map(|_| zip).unwrap()
    };
    for (name, chats, messages) in [("tiny", 1, 2), ("ordinary", 100, 60)] {
        let (source, size) = store(chats, messages);
        let zip = zip_of(&source);
        let backups = [zip_of(&store(chats, messages - 1).0), zip.clone()].map(|zip| Backup::from_source(zip).unwrap());
        let backup = &backups[1];

        let mut group = crate::group(criterion, &format!("chatbox/{name}"), size);
        group.bench_function("export", |bencher| bencher.iter(|| export(&source, sink(), &options, &control).unwrap()));
        group.bench_function("verify", |bencher| bencher.iter(|| assert!(backup.verify(&control).unwrap().is_sound())));
        group.bench_function("import", |bencher| {
            bencher.iter(|| import(backup, &MemoryStore::new(), &ImportOptions::new(), &control).unwrap());
        });
        group.bench_function("merge", |bencher| bencher.iter(|| merge(&backups, sink(), &options, &control).unwrap()));
        group.bench_function("markdown", |bencher| {
            let write = |folder: &mut _| write_markdown(backup, &[], folder, Existing::Refuse, &control).unwrap();
            bencher.iter_batched_ref(scratch, write, BatchSize::PerIteration);
        });
        drop(group);

        let mut group = crate::group(criterion, &format!("chatbox/{name}"), size / chats as usize);
        group.bench_function("open and read one", |bencher| {
            let read = |zip: Vec<u8>| Backup::from_source(zip).unwrap().chat(&"chat-0".into()).unwrap().unwrap();
            bencher.iter_batched(|| zip.clone(), read, BatchSize::LargeInput);
        });
    }
}
