//! Secrecy, forgery and damage.

use std::fs;
use std::path::Path;

use pwarc_core::Digest;
use pwarc_format::{Compression, NewEntry, Options, Package, Writer};
use pwarc_io::encryption::{Decrypted, Identity, encrypt};
use pwarc_store::Filter;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, read_tree};
use session_backup::{Control, ErrorKind, InitOptions, Selection};

use crate::machine::{Machine, append, line};

fn flip(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// The object at `path` with `old` replaced by `new` in each entry, as someone with the public key could make it.
fn altered(machine: &Machine, path: &Path, old: &str, new: &str) -> Vec<u8> {
    let package = Package::from_source(Decrypted::new(fs::read(path).unwrap(), &machine.identity()).unwrap()).unwrap();
    let mut writer = Writer::new(Vec::new(), &Compression::default(), &Options::default()).unwrap();
    for entry in package.entries() {
        let text = String::from_utf8(package.read(entry).unwrap()).unwrap().replace(old, new);
        writer.add([NewEntry::bytes(entry.id(), entry.path(), text)]).unwrap();
    }
    encrypt(&writer.finish().unwrap().0, &machine.identity().recipients()).unwrap()
}

#[test]
fn neither_the_place_nor_the_settings_show_anything() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("telltale", "telltale");
    laptop.back_up();
    for (name, bytes) in read_tree(&laptop.place()) {
        let text = format!("{name:?}{}", String::from_utf8_lossy(&bytes));
        assert!(!["telltale", "laptop", "work/app"].iter().any(|word| text.contains(word)), "{name:?}");
    }
    let settings = fs::read_to_string(laptop.state().with_file_name("settings.json")).unwrap();
    assert!(!settings.contains("AGE-SECRET-KEY"));
}

#[test]
fn the_public_key_is_not_enough_to_add_or_alter_a_session() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("genuine", "true words");
    laptop.back_up();
    let index = laptop.objects("index").into_iter().find(|path| path.to_str().unwrap().contains("full-")).unwrap();
    let name = index.file_name().unwrap().to_str().unwrap();
    let later = name[..name.len() - 64].replace("-00000001-", "-00000002-");
    // One forgery changes the index, and the other only replays it under a later number.
    for forged in [altered(&laptop, &index, "genuine", "planted"), fs::read(&index).unwrap()] {
        let path = index.with_file_name(format!("{later}{}", Digest::of(&forged)));
        fs::write(&path, forged).unwrap();
        let listing = laptop.vault().list(&laptop.key(), &Filter::new(), &Control::new()).unwrap();
        assert_eq!(listing.sessions.iter().map(|session| &*session.id).collect::<Vec<_>>(), ["genuine"]);
        assert!(listing.problems[0].to_string().contains("has signed it"), "{:?}", listing.problems);
        assert!(!laptop.check().is_sound());
        fs::remove_file(path).unwrap();
    }

    let pack = &laptop.objects("data")[0];
    fs::write(pack, altered(&laptop, pack, "true", "fake")).unwrap();
    laptop.objects("parity").iter().for_each(|path| fs::remove_file(path).unwrap());
    let desktop = Machine::join(root.path(), "desktop");
    assert_eq!(desktop.try_restore(&Selection::ids(["genuine"])).failed[0].kind(), ErrorKind::Damaged);
    assert!(!desktop.path_of("genuine").exists());
}

#[test]
fn init_refuses_a_missing_key_another_key_and_a_key_inside_the_place() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let with_key =
        |key: &Path| laptop.init(InitOptions::new(laptop.place().to_str().unwrap(), key)).unwrap_err().kind();
    let other = root.path().join("other");
    assert_eq!(with_key(&other), ErrorKind::Key);
    assert!(!other.exists());
    fs::write(&other, Identity::generate().to_file_text()).unwrap();
    assert_eq!(with_key(&other), ErrorKind::Key);
    assert_eq!(with_key(&laptop.place().join("key")), ErrorKind::Invalid);
}

#[test]
fn damage_to_any_object_is_read_past_and_mended() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let path = laptop.add("a", &Rng::new(1).token(100_000));
    laptop.back_up();
    append(&path, &line(1, "more"));
    laptop.back_up();
    let sound = read_tree(&laptop.place());
    let objects: Vec<_> = ["data", "index", "changes"].into_iter().flat_map(|folder| laptop.objects(folder)).collect();
    objects.iter().for_each(|path| flip(path, 100));

    let desktop = Machine::join(root.path(), "desktop");
    desktop.restore_all();
    assert_eq!(desktop.read("a"), laptop.read("a"));
    let report = desktop.check();
    assert!(report.is_sound() && report.mended.len() == objects.len(), "{report:?}");
    laptop.objects("parity").iter().for_each(|path| flip(path, 200));
    assert_eq!(desktop.check().mended.len(), objects.len());
    assert_eq!(read_tree(&laptop.place()), sound);
}

#[test]
fn a_lost_pack_is_reported_spares_the_others_and_is_stored_again() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("a", "one");
    laptop.back_up();
    fs::remove_file(&laptop.objects("data")[0]).unwrap();
    laptop.add("b", "two");
    laptop.back_up();

    let desktop = Machine::join(root.path(), "desktop");
    let report = desktop.try_restore(&Selection::all(Filter::new()));
    assert_eq!((report.restored.len(), report.failed.len()), (1, 1));
    assert_eq!(laptop.check().incomplete, ["a"]);
    laptop.back_up();
    assert!(laptop.check().is_sound());
    desktop.restore_all();
    assert_eq!(desktop.read("a"), laptop.read("a"));
}
