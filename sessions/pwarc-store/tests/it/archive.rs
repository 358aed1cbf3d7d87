//! What is archived, where it goes, and what has to stay.

use std::fs;
use std::sync::Once;
use std::time::UNIX_EPOCH;

use agent_session::Agent;
use archive_record::State;
use pwarc_core::fs::Call;
use pwarc_core::{Control, Digest};
use pwarc_format::Compression;
use pwarc_store::{ArchiveOptions, ArchivedFiles, ErrorKind, Reason};
use pwarc_testkit::faults::{steps, watching};
use pwarc_testkit::read_tree;
use pwarc_testkit::sessions::{self, Sessions};

use crate::home::{DAY, Home, append, entry, ids, pi_session, write_old};

fn reasons(skipped: &[pwarc_store::Skipped]) -> Vec<(&str, Reason)> {
    skipped.iter().map(|left| (&*left.session.id, left.reason)).collect()
}

#[test]
fn old_and_large_sessions_are_due_and_fresh_files_wait_unless_named() {
    let home = Home::new();
    write_old(
        &home.store.root().join("config/settings.json"),
        "\u{FEFF}{\"maxLiveSizeMb\":0.001,\r\n\"x\":1}",
        UNIX_EPOCH,
    );
    let old = home.add("old", "a", 91, "hello");
    home.add("young", "a", 89, "hello");
    home.add("large", "b", 1, &"x".repeat(2000));
    home.add("fresh", "b", 0, &"x".repeat(2000));
    let bytes = fs::read(&old).unwrap();

    let plan = home.store.plan_archive(&ArchiveOptions::new(), &Control::new()).unwrap();
    assert!(ids(&plan.sessions) == ["large", "old"] && old.exists() && read_tree(home.store.root()).len() == 1);
    let report = home.archive_due();
    assert_eq!((ids(&report.archived), report.removed, report.packages.len()), (vec!["large", "old"], 2, 2));
    assert_eq!(reasons(&report.skipped), [("fresh", Reason::Recent)]);
    assert_eq!(home.recorded(&old), Some(State::Archived));
    let for_sync =
        |digest| ArchivedFiles::new(&Control::new()).read(home.store.root(), old.file_name().unwrap(), digest).unwrap();
    assert_eq!((for_sync(Digest::of(&bytes)), for_sync(Digest::of(b""))), (Some(bytes.clone()), None));

    let report = home.archive(ArchiveOptions::new().ids(["fre", "young", "old"]));
    assert_eq!((ids(&report.archived), ids(&report.unchanged)), (vec!["fresh", "young"], vec!["old"]));
    assert!(home.list(false).is_empty() && old.parent().unwrap().is_dir());
}

#[test]
fn wrong_settings_and_ids_move_nothing() {
    let home = Home::new();
    let path = home.add("old", "a", 100, "hello");
    let error = |options: ArchiveOptions| home.store.archive(&options, &Control::new()).unwrap_err();
    assert_eq!(error(ArchiveOptions::new().ids(["old", "other"])).kind(), ErrorKind::NotFound);
    assert_eq!(error(ArchiveOptions::new().ids([""])).kind(), ErrorKind::NotFound);
    assert_eq!(error(ArchiveOptions::new().age_days(f64::NAN)).kind(), ErrorKind::Invalid);
    for (text, cause) in [(r#"{"archiveAgeDays":"365"}"#, "archiveAgeDays must be"), ("{\"a\":", "settings.json")] {
        write_old(&home.store.root().join("config/settings.json"), text, UNIX_EPOCH);
        assert!(error(ArchiveOptions::new()).to_string().contains(cause));
    }
    assert!(path.exists());
}

#[test]
fn packages_hold_one_project_and_at_most_200_sessions() {
    let home = Home::new();
    let march = UNIX_EPOCH + DAY * 20_157;
    for number in 0..201 {
        let id = format!("s{number}");
        write_old(&home.path_of(&id, "a"), pi_session(&id, "/my app", march + DAY * number, "hi"), march);
    }
    // The same folder holds another project.
    write_old(&home.path_of("other", "a"), pi_session("other", "/my/app.v2", march, "hi"), march);
    home.archive_due();
    let names: Vec<_> =
        home.packages().iter().map(|name| name[..name.len() - "-12345678.pwarc".len()].to_owned()).collect();
    assert_eq!(names, ["my-app-2025-03", "my-app-2025-09", "my-app-v2-2025-03"]);
}

#[test]
fn packages_roll_over_at_50_mib() {
    let home = Home::new();
    for (day, mib) in [(1, 1), (2, 51), (3, 49), (4, 1)] {
        let path = home.path_of(&day.to_string(), "a");
        write_old(&path, "", UNIX_EPOCH);
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_len(mib << 20).and_then(|()| file.set_modified(UNIX_EPOCH + DAY * day)).unwrap();
    }
    home.archive(ArchiveOptions::new().compression(Compression::default().codec("zstd").level(1)));
    let [a, b, c, d] = ["1", "2", "3", "4"].map(|id| home.find(id).archived.unwrap().package);
    assert!(a == c && a != b && a != d && b != d && a.starts_with("misc-1970-01-"));
}

#[test]
fn any_bytes_come_back_exactly() {
    for compression in [Compression::default(), Compression::dense()] {
        let home = Home::new();
        let contents: [&[u8]; 4] =
            [b"", b"\xFF\x00 not JSON", b"{\"type\":\"session\",\"id\":\"../x\"}\r\n{\"torn", b"[1]\n"];
        for (number, bytes) in contents.iter().enumerate() {
            write_old(&home.path_of(&number.to_string(), "a"), bytes, UNIX_EPOCH + DAY);
        }
        let before = read_tree(home.store.sessions_root());
        let keys: Vec<_> =
            home.archive(ArchiveOptions::new().compression(compression)).archived.iter().map(|s| s.key()).collect();
        assert!(keys.len() == 4 && read_tree(home.store.sessions_root()).is_empty());
        let copy = home.store.extract(&home.find("../x"), &Control::new()).unwrap();
        assert_eq!(copy, home.store.root().join("cache/archive-extract/%2E%2E%2Fx.jsonl"));
        assert!(home.store.restore(&keys, None, &Control::new()).unwrap().failed.is_empty());
        assert!(read_tree(home.store.sessions_root()) == before && home.packages().is_empty());
    }
}

#[test]
fn an_open_session_stays_even_if_it_is_named_or_opened_at_the_last_moment() {
    let home = Home::new();
    let path = home.add("open", "a", 100, "hello");
    home.mark_open(&path);
    let open = [("open", Reason::Open(std::process::id()))];
    assert_eq!(reasons(&home.archive_due().skipped), open);
    assert_eq!(reasons(&home.archive(ArchiveOptions::new().ids(["open"])).skipped), open);
    assert!(home.packages().is_empty());

    let home = Home::new();
    let path = home.add("open", "a", 100, "hello");
    let other = Home::at(&home.path);
    let control = watching(move |call| {
        if matches!(call, Call::Rename(_, to) if to.extension().is_some_and(|ending| ending == "pwarc")) {
            other.mark_open(&other.path_of("open", "a"));
        }
        Ok(())
    });
    assert_eq!(reasons(&home.store.archive(&ArchiveOptions::new(), &control).unwrap().skipped), open);
    assert!(path.exists() && home.recorded(&path).is_none());
}

#[cfg(target_os = "linux")] // Its Pi is a link to `/bin/sh`.
#[test]
fn a_running_pi_protects_its_project_up_to_the_age_threshold() {
    let home = Home::new();
    let project = home.path.canonicalize().unwrap();
    for (id, days) in [("recent", 5), ("ancient", 100)] {
        let time = std::time::SystemTime::now() - DAY * days;
        write_old(&home.path_of(id, "a"), pi_session(id, project.to_str().unwrap(), time, "hi"), time);
    }
    std::os::unix::fs::symlink("/bin/sh", project.join("pi")).unwrap();
    let mut command = std::process::Command::new(project.join("pi"));
    let piped = std::process::Stdio::piped;
    let mut pi =
        command.args(["-c", "echo; read line"]).current_dir(&project).stdin(piped()).stdout(piped()).spawn().unwrap();
    std::io::Read::read_exact(pi.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let by_size = home.archive(ArchiveOptions::new().max_size_mb(0.0));
    let named = home.archive(ArchiveOptions::new().ids(["recent"]));
    let running = [("recent", Reason::AgentRunning(pi.id()))];
    pi.wait().unwrap();
    assert_eq!(ids(&by_size.archived), ["ancient"]);
    assert!(reasons(&by_size.skipped) == running && reasons(&named.skipped) == running);
    assert_eq!(home.archive(ArchiveOptions::new().max_size_mb(0.0)).removed, 1);
}

#[test]
fn an_entry_appended_at_any_step_is_never_lost() {
    for nth in steps() {
        let home = Home::new();
        let path = home.add("s", "a", 100, "first");
        let late = entry("e2", Some("e1"), "late");
        let whole = fs::read_to_string(&path).unwrap() + &late;
        let calls = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
        let file = path.clone();
        let seen = calls.clone();
        let control = watching(move |_| {
            if seen.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == nth {
                append(&file, &late);
            }
            Ok(())
        });
        home.store.archive(&ArchiveOptions::new(), &control.with_threads(1)).unwrap();
        if calls.load(std::sync::atomic::Ordering::Relaxed) <= nth {
            assert!(nth > 20);
            break;
        }
        let is_whole = || fs::read_to_string(&path).is_ok_and(|text| text == whole);
        assert!(!is_whole() || home.recorded(&path) != Some(State::Archived), "call {nth}");
        assert!(home.store.restore(&["s"], None, &Control::new()).unwrap().failed.is_empty(), "call {nth}");
        assert!(is_whole() && home.list(true).is_empty(), "call {nth}");
    }
}

#[test]
fn a_package_that_does_not_read_back_removes_nothing() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "hello");
    let once = Once::new();
    let control = watching(move |call| {
        if let Call::Sync(file) = call
            && file.is_file()
            && file.parent().is_some_and(|folder| folder.ends_with("archive"))
        {
            once.call_once(|| {
                std::io::Write::write_all(&mut fs::File::options().write(true).open(file).unwrap(), &[0; 12]).unwrap()
            });
        }
        Ok(())
    });
    assert!(home.store.archive(&ArchiveOptions::new(), &control).is_err());
    assert!(path.exists() && home.packages().is_empty());
}

#[test]
fn keep_stores_only_what_changed_and_a_damaged_copy_does_not_count() {
    let home = Home::new();
    let same = home.add("same", "a", 100, "same");
    let grows = home.add("grows", "a", 100, "first");
    let keep = || home.archive(ArchiveOptions::new().keep(true).ids(["same", "grows"]));
    assert_eq!((keep().archived.len(), home.recorded(&same)), (2, None));
    let packages = home.packages();
    let again = keep();
    assert!(again.archived.is_empty() && again.unchanged.len() == 2 && home.packages() == packages);
    assert!(home.list(None).iter().map(|session| session.has_archived_copy).eq([true, true]));

    append(&grows, &entry("e2", Some("e1"), "second"));
    assert_eq!(ids(&keep().archived), ["grows"]);
    assert_eq!(ids(&home.list(true)), ["grows", "same"]);

    // This edit keeps the file's length and time. The new content does not start with the old, so both copies stay.
    let modified = fs::metadata(&same).unwrap().modified().unwrap();
    write_old(&same, fs::read_to_string(&same).unwrap().replace(":\"same\"}", ":\"edit\"}"), modified);
    let report = keep();
    assert_eq!(ids(&home.list(true)), ["grows", "same", "same"]);

    let package = home.store.root().join("state/archive").join(&report.packages[0].0);
    let bytes = fs::read(&same).unwrap();
    home.remove_parity();
    let mut damaged = fs::read(&package).unwrap();
    damaged[20] ^= 1;
    fs::write(&package, damaged).unwrap();
    let report = home.archive(ArchiveOptions::new().ids(["same", "grows"]));
    assert_eq!((ids(&report.archived), ids(&report.unchanged), report.removed), (vec!["same"], vec!["grows"], 2));
    assert_eq!(home.bytes(&report.archived[0]), bytes);
}

#[test]
fn other_agents_are_archived_only_on_request_and_claude_code_keeps_its_copy() {
    let home = Home::new();
    let made = Sessions::new(1)
        .count(2)
        .agents(&[sessions::Agent::Claude, sessions::Agent::Codex])
        .write_home(&home.path)
        .unwrap();
    let folders = [".claude/projects", ".codex/sessions"];
    let before = folders.map(|folder| read_tree(&home.path.join(folder)));
    assert_eq!(home.archive(ArchiveOptions::new().age_days(0.0)).candidates, 0);

    assert_eq!(home.store.set_hidden(&[&made[0].id[..8]], true, &Control::new()).unwrap(), [&*made[0].id]);
    home.store.clear_cache(&Control::new()).unwrap();
    assert_eq!(ids(&home.list(None)), [&made[1].id]);
    home.store.set_hidden(&[&made[0].id], false, &Control::new()).unwrap();

    assert_eq!(home.archive(ArchiveOptions::new().age_days(0.0).agents([Agent::Claude, Agent::Codex])).removed, 2);
    let packages = home.packages();
    assert!(packages[0].starts_with("ext-claude-") && packages[1].starts_with("ext-codex-"));
    home.store.restore(&[&made[0].id, &made[1].id], None, &Control::new()).unwrap();
    assert!(folders.map(|folder| read_tree(&home.path.join(folder))) == before);
    assert_eq!((ids(&home.list(true)), home.list(None).len()), (vec![&*made[0].id], 2));
}
