//! Failures, kills and power cuts at every step.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use chatbox_backup::{
    Backup, Blob, Change, Error, ErrorKind, FolderStore, ImportOptions, Imported, MemoryStore, Source, Store, export,
    to_file,
};
use pwarc_core::fs::Existing;
use pwarc_core::json::{Object, Text};
use pwarc_core::{CancelFlag, Control};
use pwarc_testkit::faults::{Fault, every_fault, scratch};
use pwarc_testkit::{read_tree, write_tree};

use crate::common::*;

/// A store whose `nth` call reports a failure, even though a write has happened. If it has a `cancel` flag, that call
/// cancels the work instead.
struct Flaky {
    store: MemoryStore,
    nth: usize,
    calls: AtomicUsize,
    cancel: Option<CancelFlag>,
}

impl Flaky {
    fn call<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        match (self.calls.fetch_add(1, Ordering::Relaxed) == self.nth, &self.cancel) {
            (true, None) => return Err(Error::new(ErrorKind::Io, "injected")),
            (true, Some(flag)) => flag.cancel(),
            (false, _) => {}
        }
        result
    }
}

impl Source for Flaky {
    fn keys(&self) -> Result<Vec<Text<'static>>, Error> {
        self.call(self.store.keys())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>, Error> {
        self.call(self.store.value(key))
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>, Error> {
        self.call(self.store.blob(key))
    }

    fn records(&self) -> Result<Vec<Object<'static>>, Error> {
        self.call(self.store.records())
    }
}

impl Store for Flaky {
    fn apply(&self, change: Change) -> Result<(), Error> {
        self.call(self.store.apply(change))
    }
}

#[test]
fn c30_a_failure_or_cancellation_at_any_store_call_leaves_the_store_as_it_was() {
    let backup = open("full.zip");
    let target = read_json("collision.target.json");
    let before = dump(&store_of(&target));
    for (replace, cancels) in [(false, false), (true, false), (true, true)] {
        let first_success = (0..).find(|nth| {
            let flag = CancelFlag::default();
            let flaky =
                Flaky { store: store_of(&target), nth: *nth, calls: 0.into(), cancel: cancels.then(|| flag.clone()) };
            let result = chatbox_backup::import(
                &backup,
                &flaky,
                &ImportOptions::new().replace(replace),
                &Control::new().with_cancel(flag),
            );
            assert!(result.is_ok() || dump(&flaky.store) == before, "call {nth}");
            assert!(result.is_err() || cancels || flaky.calls.into_inner() <= *nth, "call {nth} failed unnoticed");
            result.is_ok()
        });
        assert!(first_success > Some(50));
    }
}

#[test]
fn a_failure_of_the_source_is_never_a_mere_warning() {
    let source = read_json("full.store.json");
    let succeeds = |nth: usize| {
        let flaky = Flaky { store: store_of(&source), nth, calls: 0.into(), cancel: None };
        let result = export(&flaky, Vec::new(), &options(&KEYLESS).skip_broken(true), &Control::new());
        assert_eq!(result.is_ok(), flaky.calls.into_inner() <= nth);
        result.is_ok()
    };
    assert!((0..).find(|nth| succeeds(*nth)) > Some(30));
}

fn import_into(folder: &Path, backup: &Backup, control: &Control) -> Result<Imported, Error> {
    chatbox_backup::import(backup, &FolderStore::open_or_new(folder, control)?, &ImportOptions::new(), control)
}

/// The content of a folder store, as a backup that can be compared.
fn content(folder: &Path) -> Vec<u8> {
    zip_of(&FolderStore::open_or_new(folder, &Control::new()).unwrap(), &WITH_KEYS)
}

#[test]
fn c30_a_folder_has_the_old_content_or_the_new_after_any_fault_and_a_rerun_converges() {
    let grown = store(
        r#"{"kv":{"session:a":{"id":"a","name":"A","messages":[{"pictures":[{"storageKey":"k"}]}]},"myCopilots":[]},"blobs":{"k":"x"}}"#,
    );
    let backup = backup_of(&grown, &WITH_KEYS);
    let control = Control::new();
    for is_new in [true, false] {
        let model = scratch();
        if !is_new {
            import_into(model.path(), &backup_of(&chats(&[("a", ""), ("b", "x")]), &WITH_KEYS), &control).unwrap();
        }
        let start = read_tree(model.path());
        let old = content(model.path());
        import_into(model.path(), &backup, &control).unwrap();
        let files = read_tree(model.path()).len();
        let new = content(model.path());
        every_fault(
            |root| write_tree(&root.join("store"), &start),
            |root, control| import_into(&root.join("store"), &backup, control),
            |root, outcome| {
                let folder = root.join("store");
                let may_be_done = outcome.succeeded || outcome.fault != Fault::Error;
                let found = content(&folder);
                assert!((found == new && may_be_done) || (found == old && !outcome.succeeded));
                import_into(&folder, &backup, &control).unwrap();
                assert_eq!(content(&folder), new);
                assert_eq!(read_tree(&folder).keys().filter(|name| !name.starts_with(".pwarc-")).count(), files);
            },
        );
    }
}

#[test]
fn a_replaced_backup_is_the_old_or_the_new_after_any_fault() {
    let store = chats(&[("a", "x")]);
    let new = zip_of(&store, &WITH_KEYS);
    every_fault(
        |root| fs::write(root.join("b.zip"), "old").unwrap(),
        |root, control| {
            to_file(root.join("b.zip"), Existing::Replace, control, |out| {
                export(&store, out, &options(&WITH_KEYS), control)
            })
        },
        |root, outcome| {
            let found = fs::read(root.join("b.zip")).unwrap();
            assert!(found == new || (found == b"old" && !outcome.succeeded));
        },
    );
}

#[test]
fn a_refused_backup_leaves_no_folder_and_a_store_without_its_index_is_not_touched() {
    let root = scratch();
    let control = Control::new();
    let folder = root.path().join("store");
    assert!(import_into(&folder, &open("bad/session-no-name.zip"), &control).is_err() && !folder.exists());
    import_into(&folder, &open("ids.zip"), &control).unwrap();
    let names: std::collections::BTreeSet<_> = read_tree(&folder).keys().map(|name| name.to_lowercase()).collect();
    assert_eq!((names.len(), root.path().read_dir().unwrap().count()), (read_tree(&folder).len(), 1));

    fs::remove_file(folder.join("chatbox-store.json")).unwrap();
    assert!(import_into(&folder, &open("empty.zip"), &control).unwrap_err().reason().contains("no chatbox-store.json"));
}

#[test]
fn of_two_first_imports_at_once_the_later_is_refused() {
    let folder = scratch();
    let control = Control::new();
    let later = FolderStore::open_or_new(folder.path(), &control).unwrap();
    import(&open("ids.zip"), &FolderStore::open_or_new(folder.path(), &control).unwrap());
    let before = read_tree(folder.path());
    assert!(chatbox_backup::import(&open("full.zip"), &later, &ImportOptions::new(), &control).is_err());
    assert_eq!(read_tree(folder.path()), before);
}

#[test]
fn a_folder_whose_lock_file_cannot_be_written_can_be_read_but_not_changed() {
    let folder = scratch();
    import_into(folder.path(), &open("ids.zip"), &Control::new()).unwrap();
    let expected = content(folder.path());
    // The store opens the lock file for writing, then for reading, and then for writing again to commit.
    let opens = AtomicUsize::new(0);
    let control = pwarc_testkit::faults::watching(move |call| match call {
        pwarc_core::fs::Call::Open(path) if path.ends_with("chatbox-store.lock") => {
            let is_for_reading = opens.fetch_add(1, Ordering::Relaxed) == 1;
            if is_for_reading { Ok(()) } else { Err(std::io::ErrorKind::ReadOnlyFilesystem.into()) }
        }
        _ => Ok(()),
    });
    let store = FolderStore::open(folder.path(), &control).unwrap();
    assert_eq!(zip_of(&store, &WITH_KEYS), expected);
    assert!(chatbox_backup::import(&open("full.zip"), &store, &ImportOptions::new(), &control).is_err());
    assert_eq!(content(folder.path()), expected);
}
