//! A backup in version 1 of the format, which every later version must open. The fixture is never made anew.

use std::path::Path;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::{read_tree, write_tree};

use crate::machine::Machine;

#[test]
fn a_backup_of_version_1_is_restored_and_continued() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1");
    let root = scratch();
    write_tree(root.path(), &read_tree(&fixture));
    let machine = Machine::join(root.path(), "new");
    let report = machine.check();
    assert!(report.is_sound() && report.mended.is_empty(), "{report:?}");
    assert_eq!(machine.listed(), ["grown"]);
    machine.restore_all();
    assert_eq!(machine.read("grown").as_bytes(), std::fs::read(fixture.join("grown.jsonl")).unwrap());

    machine.add("forgotten", "its tombstone still counts");
    machine.add("later", "written today");
    assert_eq!(machine.back_up().forgotten, 1);
    assert_eq!(machine.listed(), ["grown", "later"]);
}
