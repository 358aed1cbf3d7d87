//! What was said in Codex's rollouts.

use agent_session::Branch::{Active, All};
use agent_session::{Block, Tokens};

use crate::support::{blocks, edits, fixture_text, quote, read, tokens, typed};

fn line(ordinal: u64, kind: &str, payload: &str) -> String {
    format!("{{\"ordinal\":{ordinal},\"type\":\"{kind}\",\"payload\":{{{payload}}}}}\n")
}

fn user(ordinal: u64, text: &str) -> String {
    let content = format!(r#"[{{"type":"input_text","text":{}}}]"#, quote(text));
    line(ordinal, "response_item", &format!(r#""type":"message","role":"user","content":{content}"#))
}

fn output(text: &str) -> String {
    line(1, "response_item", &format!(r#""type":"function_call_output","output":{}"#, quote(text)))
}

fn page(ordinal: u64, id: &str, kept_lines: u64) -> String {
    let base = format!(r#""history_base":{{"thread_id":"a","end_ordinal_exclusive":{kept_lines}}}"#);
    line(ordinal, "session_meta", &format!(r#""id":"{id}","cwd":"/{id}",{base}"#))
}

#[test]
fn turns_that_a_later_page_cuts_off_are_another_branch() {
    let file = [1, 2, 3].map(|page| fixture_text(&format!("codex/edited-page-{page}.jsonl"))).concat();
    let session = read(&file);
    assert_eq!(typed(&session, Active), ["kept prompt", "prompt after the second edit"]);
    assert_eq!(
        typed(&session, All),
        ["kept prompt", "prompt before the edit", "prompt after the edit", "prompt after the second edit"]
    );
    assert_eq!(session.summary().base, None);
}

#[test]
fn a_fork_shows_inherited_turns_and_has_its_own_summary() {
    let ancestor = [line(0, "session_meta", r#""id":"a","cwd":"/a""#), user(1, "plan")].concat();
    let untouched = [ancestor, page(2, "b", 2)].concat();
    assert_eq!(read(&untouched).summary().title(), Some("plan"));

    let file = [untouched, user(3, "drip lines")].concat();
    let session = read(&file);
    assert_eq!(typed(&session, Active), ["plan", "drip lines"]);
    assert_eq!(session.summary().id, "b");
    assert_eq!(session.summary().cwd.as_deref(), Some("/b"));
    assert_eq!(session.summary().title(), Some("drip lines"));
}

#[test]
fn a_copied_header_does_not_take_over_a_subagents_rollout() {
    let own = line(0, "session_meta", r#""id":"helper","parent_thread_id":"parent""#);
    let file = [own, page(1, "parent", 14), user(2, "task")].concat();
    let session = read(&file);
    assert_eq!(session.summary().id, "helper");
    assert_eq!(session.summary().subagent_of.as_deref(), Some("parent"));
}

#[test]
fn a_rollback_takes_back_whole_turns() {
    let file = [
        user(1, "one"),
        user(2, "two"),
        user(3, "three"),
        user(4, "<turn_aborted>Stopped</turn_aborted>"),
        output("late"),
        line(5, "event_msg", r#""type":"thread_rolled_back","num_turns":2"#),
        user(6, "four"),
    ]
    .concat();
    assert_eq!(typed(&read(&file), Active), ["one", "four"]);
    assert_eq!(read(&file).count(Active), 2);
    assert_eq!(read(&file).count(All), 6);
}

#[test]
fn injected_text_is_context_and_typed_text_is_the_users() {
    let file = [
        user(1, "<recommended_plugins>\n- calendar\n</recommended_plugins>"),
        user(2, "# AGENTS.md instructions for /a\n\nWater early."),
        user(
            3,
            "<user_shell_command>\n<command>\nls\n</command>\n<result>\nExit code: 0\n</result>\n</user_shell_command>",
        ),
        user(4, "# Context from my IDE setup:\n\n## Open tabs:\n- a.rs\n\n## My request for Codex:\nlist the hives\n"),
        user(5, "<user_action>\n<action>review</action>\n</user_action>"),
        user(6, "<task>My own markup</task>"),
        output(r#"{"answers":{"colour":{"answers":["Green","user_note: but cheap"]}}}"#),
    ]
    .concat();
    let session = read(&file);
    assert_eq!(typed(&session, Active), ["!ls", "list the hives", "<task>My own markup</task>", "Green|but cheap"]);
    assert_eq!(session.summary().title(), Some("list the hives"));
}

#[test]
fn a_command_that_failed_is_marked() {
    for (text, failed) in [
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno", true),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\n", true),
        ("apply_patch verification failed: no such file", true),
        ("Process exited with code 0\nOutput:\nExit code: 1\nOutput:\n", false),
        ("Process running with session ID 7\nOutput:\nProcess exited with code 1", false),
    ] {
        let blocks = blocks(&read(&output(text)));
        assert!(matches!(blocks[..], [Block::ToolResult { is_error, .. }] if is_error == failed), "{text}");
    }
}

#[test]
fn a_patch_gives_one_edit_for_each_hunk() {
    let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n keep\n-old\n+new\n@@ fn b\n-gone\n\
                 *** Add File: b.rs\n+fresh\n*** End Patch";
    let call = format!(r#""type":"custom_tool_call","name":"apply_patch","input":{}"#, quote(patch));
    let expected = [["a.rs", "keep\nold\n", "keep\nnew\n"], ["a.rs", "gone\n", ""], ["b.rs", "", "fresh\n"]];
    assert_eq!(edits(&read(&line(1, "response_item", &call))), expected);
}

#[test]
fn a_repeated_token_count_is_one_request() {
    let count = |total: u32| {
        let last = r#""last_token_usage":{"input_tokens":10,"cached_input_tokens":8,"output_tokens":3}"#;
        let info = format!(r#""info":{{"total_token_usage":{{"total_tokens":{total}}},{last}}}"#);
        line(2, "event_msg", &format!(r#""type":"token_count",{info}"#))
    };
    let file = [line(1, "turn_context", r#""model":"m""#), count(13), count(13), count(26)].concat();
    let session = read(&file);
    assert_eq!(tokens(&session), [Tokens::new(2, 3, 0, 8); 2]);
    assert_eq!(&*session.summary().usage[0].model, "m");
}
