//! Files that are not as Pi writes them.

use std::fs;

use session_sync::Action::{Conflict, Download, Merge, Upload};
use session_sync::{ConflictKind, Level};

use crate::world::*;

enum Expect {
    /// The copy has the entries with these line indexes in `v3/linear`. The flag says whether there is a warning.
    Lines(&'static [usize], bool),
    /// The copy has the same bytes.
    Itself,
    /// It is copied with this many entries, and a warning.
    Count(usize),
    /// It is a conflict, and the message has these words.
    Refused(&'static str),
}

const CASES: [(&str, Expect); 21] = [
    ("bad-timestamp", Expect::Refused("line 2 has no valid timestamp")),
    ("blank-lines", Expect::Lines(&[1, 2, 3, 4], false)),
    ("bom", Expect::Lines(&[1, 2, 3, 4], false)),
    ("child-before-parent", Expect::Itself),
    ("crlf", Expect::Lines(&[1, 2, 3, 4], false)),
    ("duplicate-id", Expect::Refused("line 6 repeats an earlier id")),
    ("empty", Expect::Refused("it is empty")),
    ("fused-line", Expect::Refused("line 6 has a parent that is not in the file")),
    ("future-version", Expect::Refused("format version 4")),
    ("git-conflict-markers", Expect::Count(8)),
    ("header-only", Expect::Itself),
    ("invalid-utf8", Expect::Itself),
    ("no-final-newline", Expect::Lines(&[1, 2, 3, 4], false)),
    ("no-header", Expect::Refused("no session header")),
    ("nul-tail", Expect::Lines(&[1, 2, 3, 4], true)),
    ("orphan", Expect::Refused("has a parent that is not in the file")),
    ("parent-cycle", Expect::Refused("descends from itself")),
    ("portable-cwd", Expect::Lines(&[1, 2, 3, 4], false)),
    ("repeated-prefix", Expect::Lines(&[1, 2, 3, 4], false)),
    ("torn-last-line", Expect::Lines(&[1, 2, 3], true)),
    ("torn-then-resumed", Expect::Count(4)),
];

#[test]
pub fn every_damaged_file_has_its_result_on_either_side() {
    assert_eq!(
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/damaged")).unwrap().count(),
        CASES.len()
    );
    let linear = fixture("v3/linear");
    let linear: Vec<_> = linear.split_inclusive(|&byte| byte == b'\n').collect();
    for ((name, expect), from_mirror) in CASES.iter().flat_map(|case| [(case, false), (case, true)]) {
        let (_root, a, _) = pair();
        let bytes = fixture(&format!("damaged/{name}"));
        let sides = [(a.path(FILE), a.localised(&bytes)), (a.mirrored(FILE), portable(&bytes))];
        let (source, written) = &sides[usize::from(from_mirror)];
        let (target, _) = &sides[usize::from(!from_mirror)];
        let as_copied = |bytes: &[u8]| if from_mirror { a.localised(bytes) } else { portable(bytes) };
        write(source, written);

        let report = a.sync();
        let copy = fs::read(target).ok();
        let warned = report.level() == Level::Warning;
        match expect {
            Expect::Lines(places, warns) => {
                let lines: Vec<_> = [0].iter().chain(*places).map(|&at| linear[at]).collect();
                assert_eq!(copy, Some(as_copied(&lines.concat())), "{name}");
                assert_eq!(warned, *warns, "{name}");
            }
            Expect::Itself => assert_eq!((copy, warned), (Some(as_copied(&bytes)), false), "{name}"),
            Expect::Count(count) => {
                assert_eq!(copy.unwrap().iter().filter(|&&byte| byte == b'\n').count(), count + 1, "{name}");
                assert!(warned, "{name}");
            }
            Expect::Refused(words) => {
                assert_notes(&report, words);
                let conflict = &a.syncer().conflicts().unwrap()[0];
                let snapshot = format!("{}.{}", conflict.id, if from_mirror { "external" } else { "local" });
                assert_eq!(copy, None, "{name}");
                assert_eq!(&fs::read(conflict.folder.join(snapshot)).unwrap(), written, "{name}");
            }
        }
        // Only a local file that Pi could not open is rewritten.
        let repaired = !from_mirror && matches!(*name, "bom" | "portable-cwd");
        assert_eq!(
            fs::read(source).unwrap(),
            if repaired { a.localised(linear.concat()) } else { written.clone() },
            "{name}"
        );
        let again = actions(&a.sync());
        assert_eq!(again, if matches!(expect, Expect::Refused(_)) { &[Conflict][..] } else { &[] }, "{name}");
    }
}

#[test]
pub fn headers_and_entries_need_their_fields() {
    let time = "2026-01-01T00:00:00.000Z";
    for (from, to, words) in [
        (r#""id":"s","#, "", "no valid id"),
        (r#""cwd""#, r#""dir""#, "no valid cwd"),
        (time, "2026-13-01T00:00:00.000Z", "header has no valid timestamp"),
        (time, "2026-02-31T00:00:00.000Z", "header has no valid timestamp"),
        (time, "2026-01-01T00:00:60.000Z", "header has no valid timestamp"),
        (time, "2026-01-01", "header has no valid timestamp"),
        (r#""parentId":null,"#, "", "line 2 has no parentId"),
        (r#""parentId":null"#, r#""parentId":7"#, "line 2 has no parentId"),
        (r#""2026-01-01T00:01:37.000Z""#, "1767225697000", "line 2 has no valid timestamp"),
        ("}}\n", &format!("}}}}\n{}", header("t")), "line 3 starts another session"),
        ("\n", "\r", "no line of it is JSON"),
    ] {
        let (_root, a, _) = pair();
        a.put(FILE, session("a").replace(from, to));
        assert_notes(&a.sync(), words);
        assert!(!a.mirrored(FILE).exists());
    }
}

#[test]
pub fn a_cwd_of_another_project_is_never_rewritten_by_guess() {
    for cwd in ["", "projects/demo", "/elsewhere/projects/demo", "pi-session-sync://HOME%2Fother", "pi-session-sync://"]
    {
        let (_root, a, _) = pair();
        let foreign = |id| header(id).replace("/home/alice/projects/demo", cwd);
        a.put("here.jsonl", foreign("here"));
        write(&a.mirrored("there.jsonl"), foreign("there"));
        assert_eq!(actions(&a.sync()), [Conflict; 2], "{cwd}");
        assert!(!a.has("there.jsonl") && !a.mirrored("here.jsonl").exists());
    }
}

#[test]
pub fn one_id_under_two_names_is_an_identity_conflict() {
    let (_root, a, b) = synced("a");
    a.put("s-1.jsonl", session("a b<a"));
    write(&a.mirrored("renamed.jsonl"), portable(session("a c<a")));
    a.append(FILE, &turns("d<a"));
    assert_eq!(actions(&a.sync()), [Conflict, Conflict, Upload]);
    assert!(a.syncer().conflicts().unwrap().iter().all(|conflict| conflict.kind == ConflictKind::Identity));
    assert!(a.ids() == ["a d"; 2] && !a.has("renamed.jsonl") && !a.mirrored("s-1.jsonl").exists());

    // A renamed file is a conflict and no deletion. One name with two ids is a conflict too.
    fs::remove_file(a.mirrored("renamed.jsonl")).unwrap();
    fs::rename(b.path(FILE), b.path("mine.jsonl")).unwrap();
    b.put("other.jsonl", header("not-other"));
    assert_eq!(actions(&b.sync()), [Conflict; 2]);
    assert_eq!(b.tombstones(), (0, 0));
}

#[test]
pub fn a_cloud_services_conflict_copy_is_merged() {
    let (_root, a, _) = synced("a b<a");
    let copy = a.mirrored("s (Bob's conflicted copy 2026-01-02).jsonl");
    write(&copy, portable(session("a c<a")));
    assert_eq!(actions(&a.sync()), [Merge]);
    assert!(a.ids() == ["a b c"; 2] && !copy.exists() && a.files()[0].len() == 2);
}

#[test]
fn a_torn_line_is_synced_once_it_is_whole_and_backed_up_if_it_never_is() {
    let (_root, a, b) = synced("a");
    let line = turns("b<a");
    a.append(FILE, &line[..40]);
    assert_eq!(actions(&a.sync()), []);
    a.append(FILE, &line[40..]);
    assert_eq!(actions(&a.sync()), [Upload]);

    b.append(FILE, &line[..40]);
    let torn = b.get(FILE);
    assert_eq!(actions(&b.sync()), [Download]);
    assert!(pwarc_testkit::read_tree(&b.state("backups/altered")).into_values().eq([torn]));
}

#[test]
pub fn a_file_that_pi_recreated_without_its_header_is_rejoined() {
    for gone in ["from here", "to an archive", "everywhere"] {
        let (_root, a, _) = synced("a b<a c<a");
        match gone {
            "to an archive" => {
                a.archive(FILE);
                fs::remove_file(a.mirrored(FILE)).unwrap();
            }
            _ => a.remove(FILE),
        }
        if gone == "everywhere" {
            a.sync();
        }
        a.append(FILE, &turns("d<c"));
        assert_eq!(actions(&a.sync()), [Merge], "{gone}");
        assert_eq!(a.get(FILE), a.localised(session("a b<a c<a d<c")));
    }
}

#[test]
fn an_open_fragment_is_joined_once_to_a_fork_of_version_1() {
    let (_root, a, _) = pair();
    let without_id = turns("x").replace(r#""id":"x","parentId":null,"#, "");
    a.put(FILE, header("s") + &without_id + &turns("a"));
    a.sync();
    let marker = a.open(FILE);
    a.put(FILE, turns("b<a"));
    a.sync();
    a.append(FILE, &turns("c<b"));
    a.sync();
    fs::remove_file(marker).unwrap();
    a.sync();
    assert_eq!(a.ids(), ["a b c"; 2]);
}
