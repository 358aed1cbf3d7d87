//! What was said in Claude Code's transcripts.

use agent_session::Branch::{Active, All};
use agent_session::{Requests, Role, Tokens};

use crate::support::{edits, fixture_text, messages, quote, read, said, tokens, typed};

/// A line with a place in the tree. An empty `parent` is null.
fn entry(id: &str, parent: &str, fields: &str) -> String {
    let parent = if parent.is_empty() { "null".to_owned() } else { quote(parent) };
    format!("{{\"sessionId\":\"s\",\"uuid\":\"{id}\",\"parentUuid\":{parent},{fields}}}\n")
}

fn user(id: &str, parent: &str, text: &str) -> String {
    entry(id, parent, &format!(r#""type":"user","message":{{"content":{}}}"#, quote(text)))
}

fn reply(id: &str, parent: &str, text: &str) -> String {
    entry(id, parent, &format!(r#""type":"assistant","message":{{"content":{}}}"#, quote(text)))
}

fn failure(id: &str, parent: &str, text: &str) -> String {
    let result = format!(r#"{{"type":"tool_result","is_error":true,"content":{}}}"#, quote(text));
    entry(id, parent, &format!(r#""type":"user","message":{{"content":[{result}]}}"#))
}

fn queue(operation: &str, text: &str) -> String {
    format!(
        "{{\"type\":\"queue-operation\",\"sessionId\":\"s\",\"operation\":\"{operation}\",\"content\":{}}}\n",
        quote(text)
    )
}

#[test]
fn a_real_session_gives_all_that_was_typed_once() {
    let file = fixture_text("claude/interactive.jsonl");
    let session = read(&file);
    let expected = [
        "!echo typed with a bang",
        "kept prompt",
        "prompt after the rewind",
        "/rename My renamed session",
        "work slowly",
        "queued while working",
        "edit a file",
        "typed while rejecting",
    ];
    assert_eq!(typed(&session, Active), expected);
    assert_eq!(typed(&session, All)[2], "prompt before the rewind");
    assert_eq!(session.summary().name.as_deref(), Some("My renamed session"));
    assert_eq!(session.summary().first_prompt.as_deref(), Some("kept prompt"));
    assert_eq!(edits(&session)[0][0], "/home/ann/app/new.txt");
}

#[test]
fn a_queued_prompt_counts_once_however_it_was_delivered() {
    let file = [
        queue("enqueue", "go on"),
        queue("dequeue", ""),
        user("1", "", "go on"),
        reply("2", "1", "a"),
        queue("enqueue", "again"),
        queue("enqueue", "<task-notification>done</task-notification>"),
        queue("remove", ""),
        reply("3", "2", "b"),
        user("4", "3", "again"),
    ]
    .concat();
    let session = read(&file);
    assert_eq!(said(&session, Active), ["user: go on", "assistant: a", "user: again", "assistant: b", "user: again"]);
    assert_eq!(session.summary().messages, 5);
}

#[test]
fn words_at_a_rejection_and_answers_are_the_users() {
    let answers = r#""type":"user","message":{"content":[{"type":"tool_result","content":"Answered"}]},"toolUseResult":
        {"questions":[],"answers":{"Which?":"The green one"},"annotations":{"Which?":{"notes":"but cheap"}}}"#;
    let file = [
        failure("1", "", "The user doesn't want to proceed. To tell you how to proceed, the user said:\nbuy glass"),
        failure("2", "1", "The user doesn't want to proceed. STOP what you are doing."),
        failure("3", "2", "grep found: the user said:\nnot really"),
        entry("4", "3", &answers.replace('\n', "")),
    ]
    .concat();
    assert_eq!(typed(&read(&file), Active), ["buy glass", "The green one|but cheap"]);
}

#[test]
fn injected_text_is_context_and_never_a_title() {
    for (text, own) in [
        ("<ide_opened_file>a.rs</ide_opened_file>\n<ide_selection>x</ide_selection> Why?", Some("Why?")),
        ("Why?\n\n<system-reminder>Be brief</system-reminder>", Some("Why?")),
        ("<local-command-stdout>Done</local-command-stdout>", None),
        ("<task-notification>\n<status>ok</status>\n</task-notification>", None),
        ("[Request interrupted by user]", None),
    ] {
        let file = user("1", "", text);
        let session = read(&file);
        assert_eq!(typed(&session, Active), Vec::from_iter(own));
        assert_eq!(session.summary().title(), own);
        assert_eq!(messages(&session, Active)[0].role, Role::Context);
    }
    for text in
        ["<div>Why is this red?</div>", "<system-reminder> is in my log", "What is <ide_selection>x</ide_selection>"]
    {
        assert_eq!(typed(&read(&user("1", "", text)), Active), [text]);
    }
}

#[test]
fn a_command_reads_as_typed_and_housekeeping_is_a_title_only_alone() {
    let model = user("1", "", "<command-name>/model</command-name>\n<command-args>large</command-args>");
    let triage = "<command-message>triage</command-message>\n<command-name>/triage</command-name>\n\
                  <command-args>the boiler hums</command-args>";
    assert_eq!(read(&model).summary().title(), Some("/model large"));
    let file = [model, user("2", "1", triage)].concat();
    assert_eq!(typed(&read(&file), Active), ["/model large", "/triage the boiler hums"]);
    assert_eq!(read(&file).summary().title(), Some("/triage the boiler hums"));
}

#[test]
fn a_plan_is_the_assistants_text() {
    let call = r#"{"type":"tool_use","id":"t","name":"ExitPlanMode","input":{"plan":"1. Dig"}}"#;
    let file = [
        entry("1", "", &format!(r#""type":"assistant","message":{{"content":[{call}]}}"#)),
        entry("2", "1", r#""type":"user","planContent":"2. Sow","message":{"content":"Implement this: 2. Sow"}"#),
    ]
    .concat();
    assert_eq!(said(&read(&file), Active), ["assistant: 1. Dig", "assistant: 2. Sow"]);
}

#[test]
fn only_a_prompt_branches_the_conversation() {
    let side_by_side = [
        user("1", "", "count"),
        reply("2", "1", "left"),
        reply("3", "2", "right"),
        reply("4", "2", "fork"),
        reply("5", "never written", "orphan"),
        user("6", "4", "wash"),
        entry("7", "", r#""type":"system","subtype":"compact_boundary","logicalParentUuid":"6""#),
        user("8", "7", "dry"),
    ]
    .concat();
    assert_eq!(read(&side_by_side).count(Active), 7);

    let rewound = [side_by_side, user("9", "4", "paint")].concat();
    assert_eq!(typed(&read(&rewound), Active), ["count", "paint"]);
    assert_eq!(read(&rewound).count(Active), 6);

    let restarted = [rewound, user("10", "", "afresh")].concat();
    assert_eq!(said(&read(&restarted), Active), ["user: afresh"]);
    assert_eq!(read(&restarted).count(All), 9);
}

#[test]
fn replayed_lines_count_once() {
    let turn = [user("1", "", "count"), reply("2", "1", "Forty.")].concat();
    let file = [&*turn, &turn, &user("3", "2", "order glass")].concat();
    let session = read(&file);
    assert_eq!(said(&session, Active), ["user: count", "assistant: Forty.", "user: order glass"]);
    assert_eq!(session.summary().messages, 3);
    assert_eq!(session.index_of(Active, turn.len() as u64), Some(0));
}

#[test]
fn a_summary_is_a_title_only_for_the_session_that_holds_its_leaf() {
    let summary = |leaf: &str| format!("{{\"type\":\"summary\",\"summary\":\"Of {leaf}\",\"leafUuid\":\"{leaf}\"}}\n");
    let foreign = [summary("other"), user("1", "", "count")].concat();
    assert_eq!(read(&foreign).summary().title(), Some("count"));
    assert_eq!(read(&[summary("1"), foreign].concat()).summary().title(), Some("Of 1"));
}

#[test]
fn a_subagents_file_belongs_to_its_session_and_has_no_user() {
    let file = entry("1", "", r#""isSidechain":true,"agentId":"a1","type":"user","message":{"content":"Search"}"#);
    let session = read(&file);
    assert_eq!(session.summary().subagent_of.as_deref(), Some("s"));
    assert_eq!(messages(&session, Active)[0].role, Role::Context);
}

#[test]
fn a_request_counts_once_with_its_final_usage_across_lines_and_files() {
    let block = |id: &str, request: u32, output: u32| {
        let usage = r#""input_tokens":3,"cache_creation_input_tokens":5,"cache_read_input_tokens":7"#;
        let message = format!(r#""id":"msg_{request}","model":"m","usage":{{{usage},"output_tokens":{output}}}"#);
        entry(id, "", &format!(r#""type":"assistant","requestId":"req_{request}","message":{{{message}}}"#))
    };
    let original = [block("1", 1, 1), block("2", 1, 90)].concat();
    let fork = [&*original, &block("3", 2, 10)].concat().replace(r#""sessionId":"s""#, r#""sessionId":"fork""#);
    assert_eq!(tokens(&read(&original)), [Tokens::new(3, 90, 5, 7)]);

    let mut requests = Requests::default();
    for file in [original, fork] {
        for usage in &read(&file).summary().usage {
            requests.add(usage.clone());
        }
    }
    assert_eq!(requests.totals_by(|usage| usage.model.to_string())["m"], Tokens::new(6, 100, 10, 14));
}
