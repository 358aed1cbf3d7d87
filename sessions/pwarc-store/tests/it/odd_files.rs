//! Session files that are links, are compressed, or have unusual names.

use std::fs;
use std::time::UNIX_EPOCH;

use agent_session::{Agent, Branch};
use pwarc_codec::{Codec, Zstd};
use pwarc_core::Control;
use pwarc_store::{ArchiveOptions, Query, Reason};

use crate::home::{Home, write_old};

fn zstd(text: &str) -> Vec<u8> {
    let mut stored = Vec::new();
    Zstd.encoder(3).unwrap().encode(&mut text.as_bytes(), text.len() as u64, &mut stored, &Control::new()).unwrap();
    stored
}

#[test]
fn a_rollout_that_codex_has_compressed_is_read_and_stays() {
    let home = Home::new();
    let control = Control::new();
    let head = "{\"type\":\"session_meta\",\"payload\":{\"id\":\"c\",\"cwd\":\"/w\"}}\n";
    let words = "pump ".repeat(100_000) + "swordfish";
    let line =
        format!(r#"{{"type":"response_item","payload":{{"type":"message","role":"user","content":"{words}"}}}}"#);
    let path = home.path.join(".codex/sessions/2026/01/02/rollout-c.jsonl.zst");
    let stored = [zstd(head), zstd(&line)];
    write_old(&path, stored.concat(), UNIX_EPOCH);

    let session = home.find("c");
    assert_eq!((session.agent, session.cwd.as_deref(), session.messages), (Some(Agent::Codex), Some("/w"), 1));
    assert_eq!([false, true].map(|all| home.matching(Query::new("swordfish").all(all))), [["c"], ["c"]]);
    assert_eq!(home.store.conversation(&session, &control).unwrap().messages(Branch::Active, 0).flatten().count(), 1);
    assert_eq!(home.store.cache_usage(&control).unwrap().extracted, 0);
    let copy = fs::read(home.store.extract(&session, &control).unwrap()).unwrap();
    assert!(copy == format!("{head}{line}").as_bytes() && home.bytes(&session) == copy);
    assert_eq!(home.archive(ArchiveOptions::new().ids(["c"])).skipped[0].reason, Reason::Compressed);

    let huge = zstd(&"x".repeat(1 << 20)).repeat(300);
    for damaged in [&stored.concat()[..stored[0].len() + 20], b"not zstd", &huge] {
        fs::write(&path, damaged).unwrap();
        let problems = home.store.status(&control).unwrap().problems;
        assert!(problems[0].error.to_string().contains("rollout-c.jsonl.zst"));
    }
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn a_link_is_read_and_stays() {
    let home = Home::new();
    let link = home.add("s", "a", 100, "swordfish");
    let target = home.path.join("elsewhere");
    fs::rename(&link, &target).and_then(|()| std::os::unix::fs::symlink(&target, &link)).unwrap();
    assert_eq!(home.matching(Query::new("swordfish")), ["s"]);
    assert_eq!(home.archive_due().skipped[0].reason, Reason::Link);
    assert!(link.exists() && home.packages().is_empty());
    fs::remove_file(target).unwrap();
    assert_eq!(home.store.status(&Control::new()).unwrap().problems[0].path, link);
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn a_session_that_is_open_through_a_link_stays() {
    let home = Home::new();
    let target = home.add("s", "a", 100, "hi");
    let link = target.with_file_name("alias.jsonl");
    std::os::unix::fs::symlink(&target, &link).unwrap();
    home.mark_open(&link);
    assert!(matches!(home.archive_due().skipped[0].reason, Reason::Open(_)) && link.exists());
}

#[cfg(target_os = "linux")] // Other systems do not allow all of these names.
#[test]
fn a_file_comes_back_under_its_own_name_or_stays() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let names: [&[u8]; 6] = [br"a\b", b"con", b"C:x", b" \n.", b"\xFF", b"../--\xFF--/s"];
    for (name, to) in names.into_iter().flat_map(|name| [(name, None), (name, Some("to".as_ref()))]) {
        let home = Home::new();
        let control = Control::new();
        let usual = home.add("s", "a", 100, "hi");
        let path = usual.with_file_name(OsStr::from_bytes(&[name, b".jsonl"].concat()));
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::rename(&usual, &path)).unwrap();
        let report = home.archive_due();
        if str::from_utf8(name).is_err() {
            assert!(report.skipped[0].reason == Reason::Name && path.exists() && home.packages().is_empty());
            continue;
        }
        let name = path.file_name().unwrap();
        let digest = report.archived[0].archived.as_ref().unwrap().sha256;
        assert!(pwarc_store::ArchivedFiles::new(&control).read(home.store.root(), name, digest).unwrap().is_some());
        let restored = home.store.restore(&["s"], to, &control).unwrap().restored.remove(0).path;
        assert!(restored.exists() && restored == to.map_or(path.clone(), |to| home.path.join(to).join(name)));
    }
}
