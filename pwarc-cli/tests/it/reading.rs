//! `pwarc sessions list`, `search`, `show`, `export` and `stats`: finding and reading sessions.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use pwarc_core::time::{format_iso, to_millis};
use pwarc_testkit::faults::scratch;
use serde_json::{Value, json};

use crate::run::{Run, command, finish};

const OLD: &str = "019c0000-a000-7000-8000-00000000000a";
const NEW: &str = "019c0000-b000-7000-8000-00000000000b";

/// Runs `pwarc sessions` with the space-separated `args`, nine hours ahead of UTC and in a terminal of 80 columns.
fn sessions(home: &Path, args: &str) -> Run {
    let args: Vec<_> = ["sessions"].into_iter().chain(args.split(' ')).collect();
    finish(command(home, &args).env("TZ", "JST-9").env("COLUMNS", "80"))
}

/// Writes a Pi session. Each message comes with the index of the one that it follows.
fn write_session(home: &Path, id: &str, time: &str, messages: &[(Option<usize>, Value)]) {
    let cwd = "/home/ann/projects/with/a/long/path/greenhouse";
    let mut lines = format!("{}\n", json!({"type": "session", "version": 3, "id": id, "timestamp": time, "cwd": cwd}));
    for (index, (parent, message)) in messages.iter().enumerate() {
        let parent = parent.map(|parent| format!("e{parent}"));
        let entry = json!({"type": "message", "id": format!("e{index}"), "parentId": parent, "timestamp": time, "message": message});
        lines += &format!("{entry}\n");
    }
    let folder = home.join(".pi/agent/sessions/--greenhouse--");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{id}.jsonl")), lines).unwrap();
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// Writes a large session from the last hours of February 2026 in UTC, and a small one from just now.
fn write_two_sessions(home: &Path) {
    let reply = json!({
        "role": "assistant",
        "model": "large",
        "usage": {"input": 1200, "output": 34, "cacheRead": 5, "cacheWrite": 6},
        "content": [{"type": "text", "text": "Pumps run at dawn."}, {"type": "toolCall", "name": "bash", "arguments": {"command": "crontab"}}],
    });
    let title = "温室的水泵 needs a schedule, and this prompt is much too long for one line of a narrow terminal";
    let messages =
        [(None, user(title)), (Some(0), reply), (Some(1), user("undone wasps")), (Some(1), user("last words"))];
    write_session(home, OLD, "2026-02-28T20:00:00.000Z", &messages);
    write_session(home, NEW, &format_iso(to_millis(SystemTime::now())), &[(None, user("the pump schedule"))]);
}

fn ids(home: &Path, args: &str) -> Vec<String> {
    let rows = sessions(home, &format!("{args} --json")).json();
    rows.as_array().unwrap().iter().map(|row| row["sessionId"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_list_fits_the_terminal_and_its_short_ids_work() {
    let home = scratch();
    write_two_sessions(home.path());
    let table = sessions(home.path(), "list").exits(0).text();
    let width = |line: &str| line.chars().map(|character| if character > '\u{3000}' { 2 } else { 1 }).sum::<usize>();
    assert!(table.lines().all(|line| width(line) <= 80), "{table}");
    let row = table.lines().last().unwrap();
    assert!(row.contains("greenhouse") && row.contains("温室的水泵 needs"), "{table}");
    sessions(home.path(), &format!("show {}", row.split(' ').next().unwrap())).exits(0);
    assert!(finish(&mut command(home.path(), &["sessions", "list"])).text().contains(OLD));
}

#[test]
fn a_list_is_filtered_by_age_and_sorted_by_size() {
    let home = scratch();
    write_two_sessions(home.path());
    assert_eq!(ids(home.path(), "list --agent all"), [NEW, OLD]);
    assert_eq!(ids(home.path(), "list --sort size --limit 1"), [OLD]);
    assert_eq!(ids(home.path(), "list --since 7d"), [NEW]);
    assert_eq!(ids(home.path(), "list --before 12h"), [OLD]);
    sessions(home.path(), "list --since soon").exits(2).says("7d");
}

// Windows does not take its time zone from TZ in this form.
#[cfg(unix)]
#[test]
fn days_and_months_are_local() {
    let home = scratch();
    write_two_sessions(home.path());
    assert!(sessions(home.path(), "list").text().contains("2026-03-01"));
    assert_eq!(ids(home.path(), "list --since 2026-03-01 --before 2026-03-01T06:00"), [OLD]);
    assert_eq!(sessions(home.path(), "stats --by month --json").json()["groups"][0]["name"], "2026-03");
}

#[test]
fn a_search_ranks_words_and_show_opens_its_hits() {
    let home = scratch();
    let home = home.path();
    write_two_sessions(home);
    assert_eq!(ids(home, "search pump schedule"), [NEW, OLD]);
    assert_eq!(ids(home, "search --exact pump schedule"), [NEW]);
    let shown_at_hit = |word: &str| {
        let result = sessions(home, &format!("search {word}")).exits(0).text();
        let hit = result.split(['[', ']']).find_map(|part| part.strip_prefix("at ")).unwrap();
        sessions(home, &format!("show {OLD} --at {hit}")).exits(0)
    };
    let text = shown_at_hit("dawn").text();
    assert!(text.contains("1 earlier message") && text.contains("last words") && !text.contains("wasps"), "{text}");
    assert!(shown_at_hit("wasp").says("every branch").text().contains("undone wasps"));
    sessions(home, &format!("show {OLD} --at 1")).exits(2).says("no message");
    assert_eq!(sessions(home, &format!("show {OLD} --tail 2 --json")).json()["messages"].as_array().unwrap().len(), 2);
}

#[test]
fn a_search_says_when_it_shows_only_the_best() {
    let home = scratch();
    for number in 0..25 {
        write_session(home.path(), &format!("s{number}"), "2026-01-01T00:00:00.000Z", &[(None, user("pump"))]);
    }
    let shown = |args| sessions(home.path(), args).exits(0).text().matches("user:").count();
    assert_eq!(["search pump", "search pump --limit 22", "search pump --exact"].map(shown), [20, 22, 25]);
    sessions(home.path(), "search pump").says("best 20 of 25");
    assert_eq!(ids(home.path(), "search pump").len(), 25);
}

#[test]
fn markdown_can_hold_the_conversation_alone() {
    let home = scratch();
    write_two_sessions(home.path());
    let export = |options: &str| sessions(home.path(), &format!("export {OLD} {options}"));
    assert!(export("--format md").exits(0).text().contains("crontab"));
    let talk = export("--format md --conversation-only").exits(0).text();
    assert!(talk.contains("Pumps run at dawn.") && !talk.contains("crontab"));
    export("--conversation-only").exits(2).says("--format md");
}

#[test]
fn stats_keep_the_tokens_of_archived_sessions() {
    let home = scratch();
    write_two_sessions(home.path());
    let file = home.path().join(format!(".pi/agent/sessions/--greenhouse--/{OLD}.jsonl"));
    fs::File::options().write(true).open(file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    sessions(home.path(), &format!("archive {OLD}")).exits(0);
    let group = &sessions(home.path(), "stats --by model --json").exits(0).json()["groups"][0];
    assert_eq!([&group["name"], &group["archived"]["count"]], [&json!("large"), &json!(1)]);
    assert_eq!(group["tokens"], json!({"input": 1200, "output": 34, "cacheRead": 5, "cacheWrite": 6}));
    assert!(sessions(home.path(), "stats").exits(0).text().contains("1,200"));
}
