//! Search.

use std::time::{SystemTime, UNIX_EPOCH};

use agent_session::{Agent, Branch};
use proptest::prelude::*;
use pwarc_core::Control;
use pwarc_core::json::Json;
use pwarc_core::time::to_millis;
use pwarc_store::{ArchiveOptions, ErrorKind, Filter, Query};
use pwarc_testkit::sessions::{self, Sessions};

use crate::home::{DAY, Home, append, pi_session, write_old};

#[test]
fn decoded_text_is_searched_with_smart_case_live_and_archived() {
    let home = Home::new();
    home.add("cjk", "a", 100, r"温室的\u6c34\u6CF5 \ud83c\udf31");
    home.add("escaped", "a", 100, r#"say \"hi\" in C:\\Temp\/x\r\nnext\tline"#);
    home.add("case", "a", 100, r"Größe of the Pump, 3 \u212Am a.c");
    let cases: &[(&str, bool, &[&str])] = &[
        ("泵", false, &["cjk"]),
        ("的水", false, &["cjk"]),
        ("🌱", false, &["cjk"]),
        ("u6c34", false, &[]),
        (r#""hi" in C:\Temp/x"#, false, &["escaped"]),
        ("next\tline", false, &["escaped"]),
        ("pump", false, &["case"]),
        ("Pump", false, &["case"]),
        ("PUMP", false, &[]),
        ("größe", false, &["case"]),
        ("3 km", false, &["case"]),
        ("n.xt", false, &[]),
        ("user", false, &[]),
        (r"^next\sline$", true, &["escaped"]),
        (r"/x$", true, &["escaped"]),
        (r"\p{Han}{5}|the p\Smp", true, &["case", "cjk"]),
        (r"(?i)THE PUMP", true, &["case"]),
        (r"[A-Z]ump|\Asay", true, &["case", "escaped"]),
    ];
    for _ in 0..2 {
        for (&(text, regex, expected), all) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
            assert_eq!(home.matching(Query::new(text).regex(regex).all(all)), expected, "{text} with all={all}");
        }
        home.archive_due();
    }
    for wrong in [Query::new(""), Query::new("(").regex(true), Query::new("x".repeat(9000))] {
        assert_eq!(home.store.search(&wrong, &Control::new()).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn all_adds_tools_and_thinking_but_not_system_prompts_or_images() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "prompt");
    for message in [
        r#"{"role":"system","content":"boilerplate"}"#,
        r#"{"role":"assistant","content":[{"type":"thinking","thinking":"ponder"},{"type":"toolCall","name":"bash","arguments":{"steps":[{"command":"ls \"a b\""}]}}]}"#,
        r#"{"role":"toolResult","content":[{"type":"text","text":"listing"},{"type":"image","mimeType":"image/png","data":"pixels"}]}"#,
    ] {
        append(&path, &format!("{{\"type\":\"message\",\"message\":{message}}}\n"));
    }
    let kinds = |text: &str, all| {
        let found = home.store.search(&Query::new(text).all(all), &Control::new()).unwrap();
        found.matches.iter().flat_map(|found| &found.hits).map(|hit| hit.kind).collect::<Vec<_>>()
    };
    for (text, kind) in [("ponder", "thinking"), ("[0].command: ls \"a b\"", "tool call"), ("listing", "tool result")] {
        assert_eq!((kinds(text, false), kinds(text, true)), (vec![], vec![kind]));
    }
    assert!(kinds("boilerplate", true).is_empty() && kinds("pixels", true).is_empty());
}

#[test]
fn a_hit_has_a_snippet_and_leads_to_its_message() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "first");
    let text = format!(r"{} 水泵\n\n and 水泵 {}", "温".repeat(100), "室".repeat(100));
    ["e2", "e3"].iter().for_each(|id| append(&path, &crate::home::entry(id, Some("e1"), &text)));
    let found = home.store.search(&Query::new("水泵").max_hits(1), &Control::new()).unwrap();
    let (found, hit) = (&found.matches[0], &found.matches[0].hits[0]);
    assert!(found.more && found.hits.len() == 1);
    assert!(
        hit.snippet.starts_with("…温") && hit.snippet.contains("温 水泵 and 水泵 室") && hit.snippet.ends_with("室…")
    );
    assert!(hit.highlights.iter().map(|range| &hit.snippet[range.clone()]).eq(["水泵"; 2]));
    let conversation = home.store.conversation(&found.session, &Control::new()).unwrap();
    assert_eq!([Branch::Active, Branch::All].map(|branch| conversation.index_of(branch, hit.offset)), [None, Some(1)]);
}

#[test]
fn filters_choose_by_project_agent_and_date() {
    let home = Home::new();
    home.add("app", "app", 10, "the");
    home.add("apple", "apple", 100, "the");
    let claude =
        Sessions::new(1).count(1).cwd("/app/Sub").agents(&[sessions::Agent::Claude]).write_home(&home.path).unwrap();
    let ago = |days| to_millis(SystemTime::now() - DAY * days);
    let count = |filter| home.matching(Query::new("the").filter(filter)).len();
    let project = |name: &str| Filter::new().project(name.to_owned());
    assert_eq!(["/app/", "app", "sub", "/ap"].map(|name| count(project(name))), [2, 3, 1, 0]);
    let pi = || Filter::new().agent(Agent::Pi);
    assert_eq!([pi(), pi().since(ago(11)), pi().before(ago(11)), pi().archived(true)].map(count), [2, 1, 1, 0]);
    home.store.set_hidden(&[&claude[0].id], true, &Control::new()).unwrap();
    assert_eq!([Filter::new(), Filter::new().with_hidden(true)].map(count), [2, 3]);
}

#[test]
fn the_cache_and_the_originals_give_the_same_hits_for_every_agent() {
    let home = Home::new();
    Sessions::new(2).count(6).agents(&sessions::Agent::ALL).write_home(&home.path).unwrap();
    let hits = |home: &Home| {
        let found = home.store.search(&Query::new("the").max_hits(0), &Control::new()).unwrap();
        found.matches.into_iter().map(|found| (found.session.id, found.hits)).collect::<Vec<_>>()
    };
    let live = hits(&home);
    assert_eq!(home.archive(ArchiveOptions::new().age_days(0.0).agents(Agent::ALL.iter().copied())).removed, 6);
    assert!(live.len() == 6 && hits(&home) == live);
    std::fs::remove_dir_all(home.store.root().join("cache")).unwrap();
    write_old(&home.store.root().join("cache"), "in the way", UNIX_EPOCH);
    assert_eq!(hits(&home), live);
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(150))]

    #[test]
    fn any_part_of_a_text_is_found_however_json_spells_it(
        spelled in prop::collection::vec((prop::sample::select(&['a', 'B', 'u', '1', ' ', '"', '\\', '/', '\n', ':', '.', '[', ']', 'é', '温', '🌱'][..]), any::<bool>()), 1..12),
        cut in any::<(prop::sample::Index, prop::sample::Index)>(),
    ) {
        let spell = |&(c, escape): &(char, bool)| match escape {
            true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
            false => Json::from(c.to_string()).as_text().unwrap().spelling().to_owned(),
        };
        let home = Home::new();
        let text: String = spelled.iter().map(spell).collect();
        write_old(&home.path_of("s", "a"), pi_session("s", "/a", UNIX_EPOCH, &text), UNIX_EPOCH);
        let start = cut.0.index(spelled.len());
        let part: String = spelled[start..=start + cut.1.index(spelled.len() - start)].iter().map(|(c, _)| c).collect();
        for all in [false, true] {
            prop_assert_eq!(home.matching(Query::new(&*part).all(all)), ["s"]);
        }
    }
}

#[test]
fn all_finds_every_part_of_a_tool_call_as_it_is_shown() {
    let home = Home::new();
    let arguments = format!(r#"{{"to": [{}{{"b": {{ }}}}]}}"#, "null, ".repeat(47));
    let call = format!(r#"{{"role":"assistant","content":[{{"type":"toolCall","arguments":{arguments}}}]}}"#);
    append(&home.add("s", "a", 100, "hi"), &format!("{{\"type\":\"message\",\"message\":{call}}}\n"));
    let shown = "null\nto[47].b: {}";
    for part in (0..shown.len()).flat_map(|start| (start..shown.len()).map(move |end| &shown[start..=end])) {
        assert_eq!(home.matching(Query::new(part).all(true)), ["s"], "{part:?}");
    }
    assert_eq!(home.matching(Query::new(r"\[(47|absent)\]").regex(true).all(true)), ["s"]);
}
