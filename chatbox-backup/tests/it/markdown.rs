//! Chats as Markdown.

use chatbox_backup::{Backup, write_markdown};
use pwarc_core::Control;
use pwarc_core::fs::Existing;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree};

use crate::common::*;

/// The files, and all pages as one text.
fn render(backup: &Backup) -> (Tree, String) {
    let folder = scratch();
    let written = write_markdown(backup, &[], folder.path(), Existing::Refuse, &Control::new()).unwrap();
    let files = read_tree(folder.path());
    assert_eq!((written.pages.len(), files.len()), (backup.chats().len(), written.pages.len() + written.files));
    let text = written.pages.iter().map(|page| String::from_utf8(files[page].clone()).unwrap()).collect();
    (files, text)
}

#[test]
fn every_thread_and_branch_is_shown_and_every_file_is_linked() {
    let (files, text) = render(&open("full.zip"));
    let said = [
        "# Harbour plans",
        "Sail at **06:10**.",
        "> Check the table first.",
        "A red boat.",
        "First answer: stay overnight.",
        "Draw a kite",
        "Quota used up",
        "[Image](https://example.com/kite.png)",
    ];
    said.iter().for_each(|words| assert!(text.contains(words), "{words} is not in {text}"));
    assert!(files.keys().filter(|path| path.contains('/')).all(|path| text.contains(&format!("]({path})"))));
    assert!(files.iter().any(|(path, bytes)| path.ends_with("-tides.pdf") && bytes.starts_with(b"%PDF")));
}

#[test]
fn old_messages_are_shown_as_the_app_loads_them() {
    let loaded = backup_of(&store_of(&read_json("legacy/v5-array.loaded.json")), &KEYLESS);
    let (files, text) = render(&open("legacy/v5-array.json"));
    let (expected, _) = render(&loaded);
    assert_eq!(files.len(), 4);
    let lines = |files: Tree| {
        files
            .into_values()
            .flat_map(|page| String::from_utf8(page).unwrap().lines().map(String::from).collect::<Vec<_>>())
            .collect::<Vec<_>>()
    };
    assert_eq!(lines(files), lines(expected));
    assert!(text.contains("Real text") && text.contains("*An image is missing from the backup.*"));
}

#[test]
fn names_stay_text_and_inside_the_folder() {
    assert_eq!(
        render(&open("ids.zip")).0.keys().filter(|name| name.ends_with(".md") && !name.contains('/')).count(),
        15
    );
    let source = store(
        r#"{"kv":{"session:a":{"id":"a","name":"../<b>\n# x","messages":[{"role":"user","content":"```rust\ncut",
        "files":[{"name":"../../a](b).sh/x","rawStorageKey":"k"}],"links":[{"title":"t","url":"javascript:alert(1)"}]}]}},"blobs":{"k":"x"}}"#,
    );
    let (files, text) = render(&backup_of(&source, &KEYLESS));
    assert!(files.keys().all(|path| path.starts_with("b-x-") && !path.contains("..")));
    assert!(
        text.starts_with("# ../\\<b\\> \\# x\n") && text.contains("cut\n```\n") && !text.contains("](javascript"),
        "{text}"
    );
}

#[test]
fn a_branch_is_named_by_the_message_that_it_follows() {
    let fork = |id| format!(r#"{{"lists":[{{"messages":[{{"id":"{id}","content":"Text {id}"}}]}}]}}"#);
    let forks = format!(r#""1":{},"2":{},"gone":{}"#, fork(2), fork(3), fork(4));
    let chat = format!(
        r#"{{"id":"a","name":"A","messages":[{{"id":"1","content":"Text 1"}}],"messageForksHash":{{{forks}}}}}"#
    );
    let (_, text) = render(&backup_of(&store(&format!(r#"{{"kv":{{"session:a":{chat}}}}}"#)), &KEYLESS));
    let named: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("## Another branch after ")).collect();
    assert_eq!(named, ["“Text 1”", "“Text 2”", "message gone"]);
}

#[test]
fn a_second_run_finishes_the_first_and_replaces_nothing() {
    let backup = open("full.zip");
    let folder = scratch();
    let write = || write_markdown(&backup, &[], folder.path(), Existing::Refuse, &Control::new());
    let page = folder.path().join(&write().unwrap().pages[0]);
    std::fs::remove_file(&page).unwrap();
    write().unwrap();
    assert_eq!(read_tree(folder.path()), render(&backup).0);

    std::fs::write(&page, "My notes").unwrap();
    assert!(write().unwrap_err().to_string().contains("already exists"));
    assert_eq!(std::fs::read(&page).unwrap(), b"My notes");
}

#[test]
fn no_page_or_file_name_holds_a_key_that_an_export_removes() {
    let source = store(
        r#"{"kv":{"settings":{"openaiKey":"Zq81xv0Lp2"},"session:a":{"id":"a","name":"My Zq81xv0Lp2",
        "messages":[{"error":"Refused Zq81xv0Lp2"}],"threads":[{"name":"Zq81xv0Lp2","messages":[]}]}}}"#,
    );
    let backup = backup_of(&source, &WITH_KEYS);
    let (files, text) = render(&backup);
    assert!(!text.contains("Zq81") && text.contains(r"Refused \[removed\]"), "{text}");
    assert!(files.keys().all(|name| name.starts_with("My-removed-")));
    let written = write_markdown(&backup, &[], scratch().path(), Existing::Refuse, &Control::new()).unwrap();
    assert_eq!(written.remarks, ["chat a: what looks like a key was removed from name, threads.0.name"]);
}

#[test]
fn a_reply_runs_nothing_fetches_nothing_and_does_not_swallow_the_next() {
    let reply = r"<script>f()</script>\n\n![x](https://example.invalid/p.png)\n\n1. Run:\n   ```sh\n   make";
    let messages =
        format!(r#"[{{"content":"{reply}","reasoningContent":"{reply}"}},{{"role":"user","content":"Next"}}]"#);
    let source = store(&format!(r#"{{"kv":{{"session:a":{{"id":"a","name":"A","messages":{messages}}}}}}}"#));
    let (_, text) = render(&backup_of(&source, &KEYLESS));
    for active in ["<script", "![x]"] {
        assert_eq!(text.matches(active).count(), 2);
        assert_eq!(text.matches(&format!("\\{active}")).count(), 2, "{text}");
    }
    assert!(text.ends_with("   make\n   ```\n\n### User\n\nNext\n"), "{text}");
}
