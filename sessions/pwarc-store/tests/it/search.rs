//! Search.

use std::time::{SystemTime, UNIX_EPOCH};

use agent_session::{Agent, Branch, Tokens};
use proptest::prelude::*;
use pwarc_core::Control;
use pwarc_core::json::Json;
use pwarc_core::time::to_millis;
use pwarc_store::{ArchiveOptions, ErrorKind, Filter, Hit, Query, StatsBy, StatsQuery};
use pwarc_testkit::sessions::{self, Sessions};

use crate::home::{DAY, Home, append, pi_session, write_old};

/// The ids of the sessions that match, in their order.
fn ranked(home: &Home, query: Query) -> Vec<String> {
    let found = home.store.search(&query, &Control::new()).unwrap();
    assert!(found.problems.is_empty(), "{:?}", found.problems);
    found.matches.into_iter().map(|found| found.session.id).collect()
}

fn hits(home: &Home, query: Query) -> Vec<Hit> {
    home.store.search(&query, &Control::new()).unwrap().matches.into_iter().flat_map(|found| found.hits).collect()
}

/// Writes a session that opens with "hello", and goes on with these roles and texts.
fn add_talk(home: &Home, id: &str, talk: &[(&str, &str)]) {
    let path = home.add(id, "a", 100, "hello");
    for (role, text) in talk {
        let message = format!(r#"{{"role":"{role}","content":[{{"type":"text","text":"{text}"}}]}}"#);
        append(&path, &format!("{{\"type\":\"message\",\"message\":{message}}}\n"));
    }
}

fn archive_all(home: &Home) {
    let report = home.archive(ArchiveOptions::new().age_days(0.0).agents(Agent::ALL.iter().copied()));
    assert!(report.skipped.is_empty(), "{:?}", report.skipped);
}

/// Makes every live file look as if it had not changed for long.
fn make_old(home: &Home) {
    for (path, bytes) in pwarc_testkit::read_tree(&home.path) {
        write_old(&home.path.join(path), bytes, SystemTime::now() - DAY * 100);
    }
}

#[test]
fn words_match_in_any_order_case_and_form() {
    let home = Home::new();
    add_talk(
        &home,
        "seeds",
        &[("user", "Publishing the **seed** `exchange` failed"), ("assistant", "I was hoping to copy it")],
    );
    add_talk(&home, "cafe", &[("user", r"Le cafe\u0301 an der STRASSE, in main.rs -> ｆｕｌｌ")]);
    add_talk(&home, "cjk", &[("user", "温室的水泵坏了"), ("assistant", "The possibility of dying plants")]);
    make_old(&home);
    let cases: &[(&str, &[&str])] = &[
        ("FAILS exchanges publish", &["seeds"]),
        ("hopes copied seeds", &["seeds"]),
        ("die possible", &["cjk"]),
        ("the seed's exchange", &["seeds"]),
        ("seed plants", &[]),
        ("\"seed exchange\"", &["seeds"]),
        ("“seeds exchange” copy", &["seeds"]),
        ("\"exchange seed\"", &[]),
        ("\"exchange seed", &["seeds"]),
        ("xchang", &["seeds"]),
        ("\"xchang\"", &[]),
        ("café straße full", &["cafe"]),
        ("main.rs", &["cafe"]),
        ("rs.main", &[]),
        ("->", &["cafe"]),
        ("泵", &["cjk"]),
        ("水泵 温室", &["cjk"]),
        ("泵水", &[]),
    ];
    for _ in ["live", "archived"] {
        for (text, expected) in cases {
            for all in [false, true] {
                assert_eq!(&ranked(&home, Query::new(*text).all(all)), expected, "{text} with all={all}");
            }
        }
        archive_all(&home);
    }
    let hit = &hits(&home, Query::new("café stras"))[0];
    let highlighted: Vec<_> = hit.highlights.iter().map(|range| &hit.snippet[range.clone()]).collect();
    assert_eq!(highlighted, ["cafe", "STRAS"]);
}

#[test]
fn a_phrase_beats_one_message_which_beats_scattered_words() {
    let home = Home::new();
    add_talk(&home, "1-scattered", &[("assistant", "the pump, the pump"), ("assistant", "a schedule, a schedule")]);
    add_talk(&home, "2-assistant", &[("assistant", "a schedule for the pump")]);
    add_talk(&home, "3-user", &[("user", "a schedule for the pump")]);
    add_talk(&home, "4-phrase", &[("assistant", "here is the pump schedule, with a good many other words after it")]);
    add_talk(&home, "5-one-word", &[("user", "the pump")]);
    for all in [false, true] {
        let order = ranked(&home, Query::new("pump schedule").all(all));
        assert_eq!(order, ["4-phrase", "3-user", "2-assistant", "1-scattered"]);
    }
}

#[test]
fn whole_words_and_repeats_rank_higher() {
    let home = Home::new();
    add_talk(&home, "1-part", &[("user", "concatenate concatenate")]);
    add_talk(&home, "2-once", &[("user", "cat dog dog")]);
    add_talk(&home, "3-twice", &[("user", "cat cat dog")]);
    assert_eq!(ranked(&home, Query::new("cat")), ["3-twice", "2-once", "1-part"]);
}

#[test]
fn a_title_counts_except_in_an_exact_search() {
    let home = Home::new();
    append(&home.add("s", "a", 100, "hello"), "{\"type\":\"session_info\",\"id\":\"n\",\"name\":\"Winter pruning\"}\n");
    assert_eq!(hits(&home, Query::new("prune"))[0].kind, "title");
    assert_eq!(hits(&home, Query::new("hello winter"))[0].snippet, "hello");
    assert!(ranked(&home, Query::new("pruning").exact(true)).is_empty());
}

#[test]
fn a_limit_gives_the_start_of_the_whole_ranking() {
    let home = Home::new();
    for number in 0..70 {
        let text = format!("{} pump {}", "valve ".repeat(number % 7 + 1), "word ".repeat(number));
        add_talk(&home, &format!("s{number}"), &[("user", &text)]);
    }
    let whole = ranked(&home, Query::new("valve pump"));
    for limit in [0, 3, 60] {
        assert_eq!(ranked(&home, Query::new("valve pump").limit(limit)), whole[..limit]);
        assert_eq!(home.store.search(&Query::new("valve pump").limit(limit), &Control::new()).unwrap().total, 70);
    }
}

#[test]
fn one_session_gives_all_its_hits_in_order() {
    let home = Home::new();
    add_talk(&home, "s", &[("assistant", "first pump"), ("user", "second pump"), ("assistant", "third pump")]);
    add_talk(&home, "other", &[("user", "pump")]);
    let snippets = |query: Query| -> Vec<_> {
        hits(&home, query.within(&home.find("s"))).into_iter().map(|hit| hit.snippet).collect()
    };
    assert_eq!(snippets(Query::new("pump").max_hits(0)), ["first pump", "second pump", "third pump"]);
    assert_eq!(snippets(Query::new("pump").max_hits(1)), ["second pump"]);
}

#[test]
fn the_index_follows_changes_and_forgets_deleted_words() {
    let home = Home::new();
    home.add("gone", "a", 100, "Zebrafish");
    let path = home.add("stays", "a", 100, "trout");
    assert!(ranked(&home, Query::new("salmon")).is_empty());
    append(&path, &crate::home::entry("e2", Some("e1"), "salmon"));
    assert_eq!(ranked(&home, Query::new("salmon")), ["stays"]);
    make_old(&home);
    archive_all(&home);
    assert_eq!(ranked(&home, Query::new("zebrafish")), ["gone"]);
    // Only the index has the word in lower case.
    assert!(home.cache_holds("zebrafish"));
    assert_eq!(home.store.delete(&["gone"], &Control::new()).unwrap().deleted.len(), 1);
    assert!(!home.cache_holds("zebrafish") && !home.cache_holds("Zebrafish"));
    assert_eq!(ranked(&home, Query::new("salmon")), ["stays"]);
}

/// A line of Claude Code with a reply that used `output` tokens.
fn claude_reply(id: &str, time: &str, model: &str, output: u64, text: &str) -> String {
    let usage = format!(
        r#"{{"input_tokens":1,"output_tokens":{output},"cache_creation_input_tokens":2,"cache_read_input_tokens":3}}"#
    );
    let message = format!(
        r#"{{"id":"{id}","role":"assistant","model":"{model}","content":[{{"type":"text","text":"{text}"}}],"usage":{usage}}}"#
    );
    format!(
        r#"{{"type":"assistant","uuid":"{id}","parentUuid":null,"sessionId":"s","requestId":"{id}","cwd":"/garden","timestamp":"{time}","message":{message}}}"#
    ) + "\n"
}

/// Writes a session of Claude Code with a subagent and a long tool result, and a fork of it.
fn add_claude_sessions(home: &Home) {
    let first = claude_reply("a", "2020-01-31T23:30:00Z", "large", 10, "hedge");
    let files = [
        ("11111111-1111-4111-8111-111111111111.jsonl", first.clone()),
        (
            "11111111-1111-4111-8111-111111111111/subagents/agent-1.jsonl",
            claude_reply("b", "2020-01-20T00:00:00Z", "small", 200, "scouting"),
        ),
        ("11111111-1111-4111-8111-111111111111/tool-results/t.txt", "line\nKEY=C:\\new\\hunter2\n".into()),
        (
            "22222222-2222-4222-8222-222222222222.jsonl",
            first + &claude_reply("c", "2020-03-05T00:00:00Z", "large", 3000, "fork"),
        ),
    ];
    for (name, text) in files {
        write_old(&home.path.join(".claude/projects/-garden").join(name), text, SystemTime::now() - DAY * 100);
    }
}

#[test]
fn all_covers_subagents_and_companion_files() {
    let home = Home::new();
    add_claude_sessions(&home);
    for _ in ["live", "archived"] {
        for exact in [false, true] {
            for (text, name) in [("scouting", "agent-1.jsonl"), (r"C:\new\hunter2", "t.txt")] {
                let found = hits(&home, Query::new(text).all(true).exact(exact));
                assert!(found.len() == 1 && found[0].file.as_ref().unwrap().ends_with(name), "{found:?}");
                assert!(ranked(&home, Query::new(text).exact(exact)).is_empty());
            }
        }
        assert_eq!(ranked(&home, Query::new("hunter2 hedge scouts").all(true)).len(), 1);
        archive_all(&home);
    }
}

#[test]
fn hits_lead_to_their_messages_in_a_session_of_several_files() {
    let home = Home::new();
    let thread = "019c0000-a000-7000-8000-00000000000a";
    let page = |name: &str, time: &str, text: &str| {
        let header =
            format!(r#"{{"timestamp":"{time}","type":"session_meta","payload":{{"id":"{thread}","cwd":"/a"}}}}"#);
        let payload =
            format!(r#"{{"type":"message","role":"assistant","content":[{{"type":"output_text","text":"{text}"}}]}}"#);
        let lines =
            format!("{header}\n{{\"timestamp\":\"{time}\",\"type\":\"response_item\",\"payload\":{payload}}}\n");
        write_old(&home.path.join(".codex/sessions/2020/01/01").join(name), lines, SystemTime::now() - DAY * 100);
    };
    page(&format!("rollout-2020-01-01T00-00-00-{thread}.jsonl"), "2020-01-01T00:00:00Z", "bees first");
    page(
        &format!("rollout-2020-01-01T01-00-00-{thread}_019c0000-b000-7000-8000-00000000000b.jsonl"),
        "2020-01-01T01:00:00Z",
        "bees again",
    );
    for all in [false, true] {
        let conversation = home.store.conversation(&home.find(thread), &Control::new()).unwrap();
        let found = hits(&home, Query::new("bees").all(all).max_hits(0));
        assert_eq!(found.len(), 2);
        for hit in found {
            let index = conversation.index_of(Branch::All, hit.offset).unwrap();
            let message = conversation.messages(Branch::All, index).next().unwrap().unwrap();
            assert_eq!(message.texts().next(), Some(&*hit.snippet));
        }
    }
}

#[test]
fn stats_count_each_request_once_live_and_archived() {
    let home = Home::new();
    add_claude_sessions(&home);
    let bytes: usize = pwarc_testkit::read_tree(&home.path).values().map(Vec::len).sum();
    let stats = |query: StatsQuery| home.store.stats(&query, &Control::new()).unwrap();
    let output_by = |query: StatsQuery| -> Vec<_> {
        stats(query).groups.iter().map(|group| format!("{} {}", group.name, group.tokens.output)).collect()
    };
    for is_archived in [false, true] {
        assert_eq!(output_by(StatsQuery::new(StatsBy::Project)), ["/garden 3210"]);
        assert_eq!(output_by(StatsQuery::new(StatsBy::Agent)), ["claude 3210"]);
        assert_eq!(output_by(StatsQuery::new(StatsBy::Month)), ["2020-01 210", "2020-03 3000"]);
        let an_hour_ahead = StatsQuery::new(StatsBy::Month).utc_offset(|_| 3600);
        assert_eq!(output_by(an_hour_ahead), ["2020-01 200", "2020-02 10", "2020-03 3000"]);
        let mut by_model = output_by(StatsQuery::new(StatsBy::Model));
        by_model.sort();
        assert_eq!(by_model, ["large 3010", "small 200"]);

        let total = stats(StatsQuery::new(StatsBy::Agent)).total;
        let space = if is_archived { total.archived } else { total.live };
        assert_eq!(total.tokens, Tokens::new(3, 3210, 6, 9));
        assert_eq!([space.count, space.bytes, total.live.count + total.archived.count], [2, bytes as u64, 2]);
        archive_all(&home);
    }
}

#[test]
fn an_exact_search_matches_decoded_text_with_smart_case() {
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
        ("pump the", false, &[]),
        (r"^next\sline$", true, &["escaped"]),
        (r"/x$", true, &["escaped"]),
        (r"\p{Han}{5}|the p\Smp", true, &["case", "cjk"]),
        (r"(?i)THE PUMP", true, &["case"]),
        (r"[A-Z]ump|\Asay", true, &["case", "escaped"]),
    ];
    for _ in 0..2 {
        for (&(text, regex, expected), all) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
            assert_eq!(
                home.matching(Query::new(text).exact(true).regex(regex).all(all)),
                expected,
                "{text} with all={all}"
            );
        }
        home.archive_due();
    }
    for wrong in [Query::new(""), Query::new("(").regex(true), Query::new("x".repeat(9000))] {
        assert_eq!(home.store.search(&wrong, &Control::new()).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn all_covers_every_string_but_the_data_of_images() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "prompt");
    for message in [
        r#"{"role":"system","content":"boilerplate"}"#,
        r#"{"role":"assistant","content":[{"type":"thinking","thinking":"ponder"},{"type":"toolCall","name":"bash","arguments":{"steps":[{"command":"ls \"a b\""}]}}]}"#,
        r#"{"role":"toolResult","content":[{"type":"text","text":"listing"},{"type":"image","mimeType":"image/png","data":"pixels"}],"details":{"TOKEN":"line\nsecr\u0065t"}}"#,
    ] {
        append(&path, &format!("{{\"type\":\"message\",\"message\":{message}}}\n"));
    }
    append(&path, r#"{"type":"message","message":{"content":"a t\u006frn li"#);
    let cases: [(&str, &[&str]); 7] = [
        ("ponder", &["thinking"]),
        ("[0].command: ls \"a b\"", &["tool call"]),
        ("listing", &["tool result"]),
        ("secret", &["other"]),
        ("TOKEN", &["other"]),
        ("torn", &["other"]),
        ("pixels", &[]),
    ];
    for exact in [false, true] {
        let kinds = |text: &str, all| -> Vec<_> {
            hits(&home, Query::new(text).exact(exact).all(all)).iter().map(|hit| hit.kind).collect()
        };
        for (text, expected) in cases {
            assert_eq!(kinds(text, true), expected, "{text} with exact={exact}");
            assert!(kinds(text, false).is_empty(), "{text}");
        }
        assert_eq!(kinds("boilerplate", true).len(), 1);
    }
}

#[test]
fn a_hit_has_a_snippet_and_leads_to_its_message() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "first");
    let text = format!(r"{} 水泵\n\n and 水泵 {}", "温".repeat(100), "室".repeat(100));
    ["e2", "e3"].iter().for_each(|id| append(&path, &crate::home::entry(id, Some("e1"), &text)));
    let found = home.store.search(&Query::new("水泵").max_hits(1), &Control::new()).unwrap();
    let found = &found.matches[0];
    let hit = &found.hits[0];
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
        spelled in prop::collection::vec((prop::sample::select(&['a', 'B', 'u', '1', ' ', '"', '\\', '/', '\n', ':', '.', '[', ']', 'é', '\u{301}', 's', '\'', '温', '🌱'][..]), any::<bool>()), 1..12),
        cut in any::<(prop::sample::Index, prop::sample::Index)>(),
    ) {
        let spell = |&(c, escape): &(char, bool)| match escape {
            true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
            false => Json::from(c.to_string()).as_text().unwrap().spelling().to_owned(),
        };
        let home = Home::new();
        let text: String = spelled.iter().map(spell).collect();
        write_old(&home.path_of("s", "a"), pi_session("s", "/a", UNIX_EPOCH, &format!("not blank{text}")), UNIX_EPOCH);
        let start = cut.0.index(spelled.len());
        let part: String = spelled[start..=start + cut.1.index(spelled.len() - start)].iter().map(|(c, _)| c).collect();
        for (all, exact) in [(false, false), (false, true), (true, false), (true, true)] {
            prop_assert_eq!(home.matching(Query::new(&*part).all(all).exact(exact)), ["s"]);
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
        for exact in [false, true] {
            assert_eq!(home.matching(Query::new(part).all(true).exact(exact)), ["s"], "{part:?}");
        }
    }
    assert_eq!(home.matching(Query::new(r"\[(47|absent)\]").regex(true).all(true)), ["s"]);
}

#[test]
fn all_finds_a_shell_command_of_the_user_as_it_is_shown() {
    let home = Home::new();
    let command = r#"{"role":"bashExecution","command":"ls -l","output":"total 0","exitCode":0}"#;
    append(&home.add("s", "a", 100, "hi"), &format!("{{\"type\":\"message\",\"message\":{command}}}\n"));
    let conversation = home.store.conversation(&home.find("s"), &Control::new()).unwrap();
    let shown = conversation.messages(Branch::Active, 1).next().unwrap().unwrap();
    let text = shown.texts().next().unwrap();
    assert!(text.contains("ls -l"), "{text}");
    assert_eq!(home.matching(Query::new(text).all(true).exact(true)), ["s"]);
}
