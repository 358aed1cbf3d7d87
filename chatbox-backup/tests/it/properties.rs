//! Laws that hold for generated stores.

use std::collections::BTreeSet;

use chatbox_backup::{Backup, FolderStore, MemoryStore};
use proptest::prelude::*;
use pwarc_core::Control;
use pwarc_core::json::Json;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, seeded};

use crate::common::*;

/// Awkward ids and texts, in their JSON spelling.
const AWKWARD: [&str; 10] = ["a", "A", "..", "a/b", "CON", r"\ud83d", r"\u0000\n", "温", "a-diverged-2", r#"\"\\"#];
const BLOBS: [&str; 5] = ["", "text", "\u{FEFF}温", "data:image/png;base64,AAEC", "data:text/plain;base64,dGV4dA=="];

/// A random store. It draws on few ids, keys and texts, so that two such stores overlap in every possible way.
fn generate(seed: u64) -> MemoryStore {
    let mut rng = Rng::new(seed);
    let mut values = Vec::new();
    let mut records = Vec::new();
    let mut keys = BTreeSet::new();
    for id in AWKWARD.into_iter().filter(|_| Rng::new(seed).one_in(2) || rng.one_in(3)).collect::<Vec<_>>() {
        let mut list = || {
            let messages = (0..rng.below(3)).map(|number| {
                let text = AWKWARD[number + usize::from(rng.one_in(4)) * 5];
                let key = rng.pick(&AWKWARD);
                let image = rng.one_in(4).then(|| format!(r#",{{"type":"image","storageKey":"{key}"}}"#));
                keys.extend(image.is_some().then_some(key));
                format!(
                    r#"{{"id":"{number}","n":1e+21,"contentParts":[{{"type":"text","text":"{text}"}}{}]}}"#,
                    image.unwrap_or_default()
                )
            });
            format!(r#""messages":[{}]"#, messages.collect::<Vec<_>>().join(","))
        };
        let main = list();
        let thread = list();
        let fork = list();
        let head = format!(r#""id":"{id}","name":"{}""#, rng.pick(&AWKWARD));
        values.push(format!(r#""session:{id}":{{{head},{main},"threads":[{{{thread}}}],"messageForksHash":{{"0":{{"lists":[{{{fork}}}]}}}}}}"#));
        records.push(format!(r#"{{{head},"sortOrder":{},"createdAt":1.5}}"#, rng.below(9)));
    }
    values.push(format!(r#""myCopilots":[{{"id":"c","name":"C","prompt":"{}"}}]"#, rng.pick(&AWKWARD)));
    let blobs: Vec<_> = keys.iter().map(|key| format!(r#""{key}":"{}""#, rng.pick(&BLOBS))).collect();
    store(&format!(
        r#"{{"kv":{{{}}},"blobs":{{{}}},"meta":[{}]}}"#,
        values.join(","),
        blobs.join(","),
        records.join(",")
    ))
}

/// Every message of a store, described by the original id of its chat, its own id, its text and the content of its
/// picture.
fn messages(store: &Json<'_>) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for (_, chat) in store["kv"].as_object().unwrap().iter().filter(|(_, chat)| chat.get("messages").is_some()) {
        let id = chat["id"].as_text().unwrap().spelling().split("-diverged-").next().unwrap();
        let lists = [
            chat,
            &chat["threads"].as_array().unwrap()[0],
            &chat["messageForksHash"]["0"]["lists"].as_array().unwrap()[0],
        ];
        for message in lists.into_iter().flat_map(|list| list["messages"].as_array().unwrap()) {
            let parts = message["contentParts"].as_array().unwrap();
            let said = format!("{id} {} {}", message["id"], parts[0]["text"]);
            let blobs = store["blobs"].as_object().unwrap().iter();
            let pictures =
                blobs.filter(|(key, _)| parts.get(1).and_then(|part| part["storageKey"].as_text()) == Some(key));
            all.extend(pictures.map(|(_, picture)| format!("{said} {picture}")).chain([said.clone()]));
        }
    }
    all
}

fn copy(backup: &Backup) -> Backup {
    merged(std::slice::from_ref(backup), &options(&WITH_KEYS))
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn export_then_import_is_the_identity(seed: u64) {
        let store = generate(seed);
        let backup = backup_of(&store, &KEYLESS);
        prop_assert_eq!(imported(&backup), dump(&store));

        let folder = scratch();
        import(&backup, &FolderStore::open_or_new(folder.path(), &Control::new()).unwrap());
        let reopened = FolderStore::open(folder.path(), &Control::new()).unwrap();
        prop_assert_eq!(zip_of(&reopened, &KEYLESS), zip_of(&store, &KEYLESS));
    }

    #[test]
    fn c29_merging_loses_nothing_and_is_idempotent(seeds: [u64; 3]) {
        let stores = seeds.map(generate);
        let backups = || stores.iter().map(|store| backup_of(store, &WITH_KEYS));
        let expected: BTreeSet<_> = stores.iter().flat_map(|store| messages(&dump(store))).collect();
        let joined = merged(&backups().collect::<Vec<_>>(), &options(&WITH_KEYS));
        let once = imported(&joined);
        prop_assert_eq!(&messages(&once), &expected);
        for again in backups().chain([copy(&joined)]) {
            prop_assert_eq!(&imported(&merged(&[copy(&joined), again], &options(&WITH_KEYS))), &once);
        }

        let target = MemoryStore::new();
        backups().for_each(|backup| drop(import(&backup, &target)));
        let once = dump(&target);
        prop_assert_eq!(messages(&once), expected);
        backups().for_each(|backup| drop(import(&backup, &target)));
        prop_assert_eq!(dump(&target), once);
    }
}
