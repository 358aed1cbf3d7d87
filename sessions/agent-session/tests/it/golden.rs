//! Pi's own answers for the files in `fixtures/pi`.

use agent_session::{Agent, Branch, Transcript, identify, pi, split_lines};
use pwarc_core::json::Json;
use pwarc_core::time::format_iso;

use crate::support::fixture;

fn text(json: &Json<'_>) -> Option<String> {
    json.as_str_lossy().map(String::from)
}

#[test]
fn answers_match_pi() {
    let bytes = std::fs::read(fixture("pi/expected.json")).unwrap();
    let all = Json::parse(&bytes).unwrap();
    let all = all.get("files").unwrap_or(&all);
    let mut checked = 0;
    for (name, expected) in all.as_object().unwrap().iter() {
        let name = name.to_string();
        // Pi loses the whole record that follows a torn one on the same line. We keep it.
        if name == "damaged/fused-line.jsonl" {
            continue;
        }
        // Pi refuses this one, which is the linear session behind a byte order mark.
        let expected = if name == "damaged/bom.jsonl" { &all["v3/linear.jsonl"] } else { expected };
        let path = fixture("pi").join(&name);
        let bytes = std::fs::read(&path).unwrap();
        let session = Transcript::open(&path).unwrap();
        let summary = session.summary();
        let listed = &expected["listed"];
        assert_eq!(summary.has_header, !listed.is_null(), "{name}");
        if listed.is_null() {
            continue;
        }
        assert_eq!(Some(&summary.id), text(&expected["sessionId"]).as_ref(), "{name}");
        assert_eq!(summary.name, text(&expected["name"]), "{name}");
        assert_eq!(summary.last_activity.map(format_iso), text(&listed["modified"]), "{name}");
        if name == "v3/line-separators.jsonl" {
            assert!(summary.messages == 2 && summary.first_prompt.is_some());
        } else {
            assert_eq!(Some(summary.messages), listed["messageCount"].as_u64(), "{name}");
            let first = summary.first_prompt.as_deref().unwrap_or("(no messages)");
            assert_eq!(Some(first), text(&listed["firstMessage"]).as_deref(), "{name}");
        }

        let identity = identify(&bytes, &path).unwrap();
        assert_eq!((identity.agent, &identity.id, &identity.cwd), (Agent::Pi, &summary.id, &summary.cwd), "{name}");

        let objects = split_lines(&bytes).filter_map(|line| line.json(pi::DEPTH));
        let entries = objects.filter(|json| pi::Header::of(json).is_none()).count();
        assert_eq!(Some(entries as u64), expected["entries"].as_u64(), "{name}");
        let id_at = |offset: u64| text(&split_lines(&bytes[offset as usize..]).next()?.json(1)?["id"]);
        let path: Vec<_> = session.active_path().map(id_at).collect();
        assert_eq!(path.last().cloned().flatten(), text(&expected["leafId"]), "{name}");
        match expected["activePath"].as_array() {
            Some(ids) => assert_eq!(path, ids.iter().map(text).collect::<Vec<_>>(), "{name}"),
            // Version 1 has no ids, and Pi never gets through a cycle.
            None => assert_eq!(path.len(), entries, "{name}"),
        }
        let roles: Vec<_> = session.messages(Branch::Active, 0).map(|message| message.unwrap().role.name()).collect();
        let context = expected["contextRoles"].as_array().unwrap_or_default();
        if !context.is_empty() && context.iter().all(|role| role == "user" || role == "assistant") {
            assert_eq!(context, roles.into_iter().map(Json::from).collect::<Vec<_>>(), "{name}");
        }
        checked += 1;
    }
    assert_eq!(checked, 44);
}
