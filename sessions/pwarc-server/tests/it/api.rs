//! The routes.

use std::fs;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::running::{Home, Running, each};

fn listed(server: &Running, query: &str) -> Value {
    each(&server.get(&format!("sessions?{query}"))["sessions"], "/sessionId")
}

#[test]
fn a_session_goes_through_every_route() {
    let home = Home::new();
    let file = home.session("a-1", "work", &["how warm?", "**21** degrees"]);
    let original = fs::read(&file).unwrap();
    let server = home.serve();

    let status = server.get("archive/status");
    let candidate = &status["candidates"][0];
    assert_eq!(candidate["sessionId"], "a-1");
    assert_eq!(candidate["cwd"], "/work");
    assert_eq!(candidate["modified"], "2020-01-02T03:04:05.000Z");
    assert_eq!(candidate["sizeBytes"], original.len());
    assert!(candidate["ageDays"].as_u64().unwrap() > 2000);
    assert_eq!(status["settings"]["archiveAgeDays"].as_f64(), Some(90.0));

    assert_eq!(server.post("archive/run", json!({ "ageDays": 99999 }))["archived"], 0);
    let run = server.call("POST", "archive/run", "").1;
    assert_eq!([&run["archived"], &run["deleted"], &run["candidates"]], [1, 1, 1]);
    let package = home.path(".pi/agent/pwarc/state/archive").join(run["packageName"].as_str().unwrap());
    assert_eq!(run["sizeBytes"], fs::metadata(package).unwrap().len());
    assert_eq!(server.get("archive/status")["archived"]["storedBytes"], run["sizeBytes"]);
    assert!(!file.exists());

    let page = server.get("archive/session/a-?html=1");
    assert_eq!(page["messages"][0]["blocks"], json!([{ "type": "text", "kind": "text", "text": "how warm?" }]));
    assert_eq!(page["messages"][1]["blocks"][0]["html"], "<p><strong>21</strong> degrees</p>\n");
    let export = |format| server.try_call("GET", &format!("archive/export/a-1?format={format}"), "").unwrap();
    assert_eq!(export("jsonl").body, original);
    assert_eq!(export("md").header("content-disposition"), Some("attachment; filename*=UTF-8''a-1.md"));
    assert!(String::from_utf8(export("md").body).unwrap().contains("**21** degrees"));

    let copy = server.post("archive/extract", json!({ "id": "a-1" }))["path"].as_str().unwrap().to_owned();
    assert_eq!(fs::read(&copy).unwrap(), original);
    assert_eq!(server.get("archive/cache")["clearedBytes"], 0);
    assert!(server.get("archive/cache?clear=1")["clearedBytes"].as_u64().unwrap() >= original.len() as u64);
    assert!(!fs::exists(copy).unwrap());

    let ids = json!({ "ids": ["a-1"] });
    assert_eq!(server.post("archive/restore", ids.clone())["restored"][0]["path"], file.to_str().unwrap());
    assert_eq!(fs::read(&file).unwrap(), original);
    server.post("archive/run", ids.clone());
    assert_eq!(server.post("archive/delete", ids)["deletedIds"], json!(["a-1"]));
    assert_eq!(server.call("GET", "archive/session/a-1", "").0, 404);
}

#[test]
fn lists_and_searches_are_filtered_and_paged() {
    let home = Home::new();
    home.session("a", "work", &["今天温度 and 温度"]);
    home.session("b", "work", &["nothing"]);
    home.session("c", "work-2", &["温度"]);
    let line = json!({ "type": "user", "sessionId": "d", "cwd": "/work/sub", "timestamp": "2021-01-01T00:00:00Z",
        "message": { "role": "user", "content": "温度" } });
    let transcript = home.put(".claude/projects/-work-sub/d.jsonl", &format!("{line}\n"));
    let server = home.serve();
    server.post("archive/run", json!({ "ids": ["a"] }));
    for (query, ids) in [
        ("", json!(["d", "a", "b", "c"])),
        ("offset=1&limit=2", json!(["a", "b"])),
        ("project=/work", json!(["d", "a", "b"])),
        ("cwd=/work", json!(["a", "b"])),
        ("state=archived", json!(["a"])),
        ("state=live&agent=pi", json!(["b", "c"])),
        ("since=2021-01-01", json!(["d"])),
        ("before=2020-01-02T03:04:05Z", json!([])),
    ] {
        assert_eq!(listed(&server, query), ids, "{query}");
    }
    assert_eq!(each(&server.get("sessions?cwd=/work")["projects"], "/sessions"), json!([1, 2, 1]));

    let found = server.get("search?q=%E6%B8%A9&cwd=/work");
    assert_eq!(
        (&found["total"], &found["results"][0]["hits"][0]["parts"]),
        (&json!(1), &json!(["今天", "温", "度 and ", "温", "度"]))
    );
    assert_eq!(server.get("search?q=%E6%B8%A9&cwd=/work&project=/work-2")["total"], 0);
    assert_eq!(server.get("search?q=n.th&regex=1")["total"], 1);

    for (hidden, shown, put_away) in [(true, 3, json!(["d"])), (false, 4, json!([]))] {
        server.post("archive/ext", json!({ "ids": ["d"], "hidden": hidden }));
        assert_eq!((&server.get("sessions")["total"], listed(&server, "state=hidden")), (&json!(shown), put_away));
        assert!(transcript.exists());
    }
}

#[test]
fn a_plan_is_applied_once_and_takes_only_what_it_listed() {
    let home = Home::new();
    let listed = home.session("listed", "work", &["x"]);
    let server = home.serve();
    let plan = server.post("archive/plan", json!({ "agent": "all" }));
    assert_eq!(each(&plan["sessions"], "/sessionId"), json!(["listed"]));
    assert!(listed.exists());

    let later = home.session("later", "work", &["x"]);
    let run = json!({ "plan": plan["id"] });
    assert_eq!(server.post("archive/run", run.clone())["archived"], 1);
    assert_eq!(server.call("POST", "archive/run", &run.to_string()).0, 404);
    assert!(!listed.exists() && later.exists());

    let trial = server.post("archive/delete", json!({ "ids": ["listed"], "dryRun": true }));
    assert_eq!(trial["deletedIds"], json!(["listed"]));
    assert_eq!(server.get("archive/resume/listed")["command"], Value::Null);
    assert!(server.get("archive/resume/later")["command"].as_str().unwrap().contains("pi --session"));
}

#[test]
fn edits_are_given_as_diffs() {
    let home = Home::new();
    let file = home.session("a", "work", &["x"]);
    let edits =
        json!([{ "oldText": "1\n2\n3\n4\n5", "newText": "1\n2\n3\n4\n5\n6" }, { "oldText": "a", "newText": "b" }]);
    let call = json!({ "type": "toolCall", "id": "1", "name": "edit", "arguments": { "path": "f", "edits": edits } });
    let message = json!({ "role": "assistant", "content": [call] });
    let line = json!({ "type": "message", "id": "1", "parentId": "0", "message": message });
    fs::write(&file, format!("{}{line}\n", fs::read_to_string(&file).unwrap())).unwrap();
    let page = home.serve().get("archive/session/a?html=1");
    let expected = json!([{ "path": "f", "lines": [" 3", " 4", " 5", "+6", "@", "-a", "+b"] }]);
    assert_eq!(page["messages"][1]["blocks"][0]["diffs"], expected);
}

#[test]
fn an_open_session_is_reported_as_skipped() {
    let home = Home::new();
    let file = home.session("a", "work", &["x"]);
    home.put(".pi/agent/pwarc-local/open/1-a.json", &json!({ "pid": std::process::id(), "session": file }).to_string());
    assert_eq!(home.serve().post("archive/run", json!({ "ids": ["a"] }))["skippedIds"], json!(["a"]));
    assert!(file.exists());
}

#[test]
fn a_delete_names_where_the_session_may_still_be() {
    let home = Home::new();
    let id = "11111111-1111-4111-8111-111111111111";
    let folder = home.session(id, "work", &["x"]).with_extension("");
    fs::create_dir(&folder).unwrap();
    let server = home.serve();
    let ids = json!({ "ids": [id] });
    assert_eq!(server.post("archive/run", ids.clone())["leftBehind"], json!([folder]));
    home.put(".pi/agent/pwarc/state/archive/cut.pwarc", "PWARC1\n");
    let index = home.put(".pi/agent/pwarc/cache/index.sqlite", id);
    let reply = server.post("archive/delete", ids);
    assert!(reply["problems"][0].as_str().unwrap().contains("cut.pwarc"));
    assert_eq!([&reply["leftBehind"], &reply["piWebIndex"]], [&json!([folder]), &json!([index])]);
}

#[test]
fn wrong_requests_name_their_fault_and_change_nothing() {
    let home = Home::new();
    let live = home.session("live", "work", &["x"]);
    home.session("packed", "work", &["x"]);
    let server = home.serve();
    server.post("archive/run", json!({ "ids": ["packed"] }));
    for (method, route, body, status, cause) in [
        ("POST", "archive/run", r#"{"id":"packed"}"#, 400, "unknown field `id`"),
        ("POST", "archive/run?ids=packed", "", 400, "unknown parameter"),
        ("POST", "archive/run", r#"{"ids":[]}"#, 400, "ids is empty"),
        ("POST", "archive/run", r#"{"ageDays":-1}"#, 400, "-1"),
        ("POST", "archive/run", "[null,null,null]", 400, "JSON object"),
        ("POST", "archive/run", r#"{"plan":"0","keep":true}"#, 400, "cannot be combined"),
        ("POST", "archive/plan", r#"{"agent":"nobody"}"#, 400, "nobody"),
        ("POST", "archive/run", "{", 400, "EOF"),
        ("POST", "archive/run", r#"{"ids":["live","absent"]}"#, 404, "absent"),
        ("POST", "archive/delete", "", 400, "missing field `ids`"),
        ("POST", "archive/delete", r#"{"ids":["pack"]}"#, 400, "whole ids"),
        ("POST", "archive/delete", r#"{"ids":["live"]}"#, 404, "live"),
        ("POST", "archive/restore", r#"{"ids":["packed"],"to":"/x"}"#, 400, "unknown field `to`"),
        ("GET", "archive/run", "", 405, "method"),
        ("GET", "archive/export/packed?format=pdf", "", 400, "jsonl, md"),
        ("GET", "archive/export/..%2F..%2Fx", "", 404, "../../x"),
        ("GET", "archive/session/%FF", "", 400, "UTF-8"),
        ("GET", "sessions?limit=-1", "", 400, "limit must be"),
        ("GET", "sessions?since=2026-02-31", "", 400, "since must be"),
        ("GET", "search", "", 400, "q must"),
        ("GET", "search?q=(&regex=1", "", 400, "unclosed group"),
        ("GET", "nothing", "", 404, "no such route"),
    ] {
        let (found, reply) = server.call(method, route, body);
        assert!(found == status && reply["error"].as_str().unwrap().contains(cause), "{route} {body}: {found} {reply}");
    }
    assert!(live.exists());
    assert_eq!(listed(&server, "state=archived"), json!(["packed"]));
}

#[test]
fn a_batch_that_partly_fails_says_what_it_did() {
    let home = Home::new();
    let files = ["a", "b"].map(|id| home.session(id, "work", &["old"]));
    let server = home.serve();
    server.post("archive/run", json!({}));
    let other = fs::read(home.session("a", "work", &["new"])).unwrap();
    let (status, reply) = server.call("POST", "archive/restore", r#"{"ids":["a","b"]}"#);
    assert_eq!((status, each(&reply["restored"], "/sessionId")), (409, json!(["b"])), "{reply}");
    assert_eq!(reply["failed"][0]["error"], reply["error"]);
    assert_eq!(fs::read(&files[0]).unwrap(), other);
}

#[test]
fn a_damaged_session_never_downloads_as_whole() {
    for (repeats, answered) in [(10, true), (20_000_000, false)] {
        let home = Home::new();
        let file = home.session("a", "work", &["x".repeat(repeats)]);
        let digest = pwarc_core::Digest::of(&fs::read(file).unwrap()).to_string();
        let server = home.serve();
        let name = server.post("archive/run", json!({}))["packageName"].as_str().unwrap().to_owned();
        let package = home.path(".pi/agent/pwarc/state/archive").join(&name);
        let mut bytes = fs::read(&package).unwrap();
        let at = bytes.windows(64).position(|window| window == digest.as_bytes()).unwrap();
        bytes[at..at + 64].fill(b'0');
        // With its parity file, the package would be repaired.
        fs::remove_file(package.with_extension("pwarc.parity")).unwrap();
        fs::write(package, bytes).unwrap();
        let status = server.try_call("GET", "archive/export/a", "").map(|response| response.status);
        assert_eq!(status.ok(), answered.then_some(422));
        assert!(server.call("GET", "archive/session/a", "").1["error"].as_str().unwrap().contains(&name));
    }
}

#[test]
fn every_hit_of_one_session_is_listed() {
    let home = Home::new();
    home.session("a", "work", &["rain 1", "sun", "rain 2", "rain 3", "rain 4", "rain 5"]);
    home.session("b", "work", &["rain 6"]);
    let server = home.serve();
    let found = server.get("search/a?q=rain");
    assert_eq!(each(&found["hits"], "/snippet"), json!(["rain 1", "rain 2", "rain 3", "rain 4", "rain 5"]));
    assert_eq!(found["more"], false);
    assert_eq!(server.get("search/a?q=rain&limit=2")["more"], true);
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(12))]

    #[test]
    fn pages_join_into_the_conversation_under_any_id(
        id in "[a %?#&\"\r\n温]{1,6}",
        texts in prop::collection::vec("[a\"\\\\\n<温]{1,5}", 0..9),
        limit in 1..4,
    ) {
        let home = Home::new();
        home.session(&id, "work", &texts);
        let server = home.serve();
        server.post("archive/run", json!({ "ids": [id] }));
        let id = utf8_percent_encode(&id, NON_ALPHANUMERIC).to_string();
        let mut start = json!(0);
        let mut read = Vec::new();
        while !start.is_null() {
            let page = server.get(&format!("archive/session/{id}?start={start}&limit={limit}"));
            read.extend(each(&page["messages"], "/blocks/0/text").as_array().unwrap().clone());
            start = page["next"].clone();
        }
        prop_assert_eq!(read, texts);
        prop_assert_eq!(server.try_call("GET", &format!("archive/export/{id}"), "").unwrap().status, 200);
    }
}
