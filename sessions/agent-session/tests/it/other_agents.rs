//! What was said in the sessions of Pi, Gemini CLI and Copilot CLI.

use agent_session::Branch::{Active, All};
use agent_session::{Block, Tokens};

use crate::support::{blocks, edits, fixture_text, quote, read, said, tokens, typed};

fn pi_session(messages: &[&str]) -> String {
    let entries = messages.iter().map(|message| format!("{{\"type\":\"message\",\"message\":{message}}}\n"));
    format!("{{\"type\":\"session\",\"id\":\"s\"}}\n{}", entries.collect::<String>())
}

fn results(blocks: &[Block]) -> Vec<&str> {
    blocks.iter().filter(|block| matches!(block, Block::ToolResult { .. })).filter_map(Block::text).collect()
}

#[test]
fn a_skill_and_a_shell_command_of_pi_read_as_typed() {
    let skill =
        quote("<skill name=\"survey\" location=\"/a/SKILL.md\">\nWalk every bed.\n</skill>\n\nmap the north bed");
    let file = pi_session(&[
        r#"{"role":"bashExecution","command":"ls","output":"beds"}"#,
        &format!(r#"{{"role":"user","content":{skill}}}"#),
    ]);
    let session = read(&file);
    assert_eq!(typed(&session, Active), ["!ls", "/skill:survey map the north bed"]);
    assert_eq!(results(&blocks(&session)), ["beds"]);
    assert_eq!(session.summary().title(), Some("/skill:survey map the north bed"));
}

#[test]
fn the_edits_of_each_agents_tools_are_data() {
    let edits_of = |name: &str, arguments: &str| {
        let call = format!(r#"{{"type":"toolCall","name":"{name}","arguments":{{{arguments}}}}}"#);
        edits(&read(&pi_session(&[&format!(r#"{{"role":"assistant","content":[{call}]}}"#)])))
    };
    let two = r#""path":"a","edits":[{"oldText":"1","newText":"2"},{"oldText":"3","newText":""}]"#;
    assert_eq!(edits_of("edit", two), [["a", "1", "2"], ["a", "3", ""]]);
    assert_eq!(edits_of("replace", r#""file_path":"a","old_string":"1","new_string":"2""#), [["a", "1", "2"]]);
    assert_eq!(edits_of("edit", r#""path":"a","old_str":"1","new_str":"2""#), [["a", "1", "2"]]);
    assert_eq!(edits_of("write", r#""path":"a","content":"all""#), [["a", "", "all"]]);
    assert!(edits_of("grep", r#""path":"a","content":"all""#).is_empty());
}

#[test]
fn pi_gives_the_tokens_of_each_reply() {
    let file = fixture_text("pi/v3/linear.jsonl");
    assert_eq!(tokens(&read(&file)), [Tokens::new(120, 30, 0, 0); 2]);
}

#[test]
fn a_rewind_of_gemini_is_another_branch() {
    let file = fixture_text("gemini/rewound.jsonl");
    let session = read(&file);
    assert_eq!(typed(&session, Active), ["kept prompt", "prompt after the rewind", "after compaction"]);
    assert_eq!(session.count(All) - session.count(Active), 2);
    assert_eq!(session.summary().id, "9196a033-c5c5-4d13-b2e3-1c5493b6a589");
    assert_eq!(session.summary().cwd.as_deref(), Some("/home/ann/app"));
    assert_eq!(session.summary().title(), Some("kept prompt"));
}

#[test]
fn a_reply_that_gemini_wrote_three_times_is_shown_once_in_its_last_version() {
    let file = fixture_text("gemini/tool-call.jsonl");
    let session = read(&file);
    assert_eq!(said(&session, Active), ["user: please run a tool", "assistant: reply number 4"]);
    assert_eq!(results(&blocks(&session)), ["hello from the file\n"]);
    assert_eq!(tokens(&session), [Tokens::new(120, 7, 0, 0); 2]);
    assert_eq!(session.summary().name.as_deref(), Some("reply number 5"));
}

#[test]
fn what_gemini_expanded_is_context() {
    let file = r#"{"sessionId":"s","projectHash":"h"}
{"id":"1","type":"user","content":[{"text":"Review the code well"}],"displayContent":[{"text":"/review"}]}
{"id":"2","type":"user","content":[{"text":"Read @a"},{"text":"\n--- Content from referenced files ---"},{"text":"A"}]}"#;
    assert_eq!(typed(&read(file), Active), ["/review", "Read @a"]);
}

#[test]
fn a_real_copilot_session_is_read() {
    let file = fixture_text("copilot/events.jsonl");
    let session = read(&file);
    assert_eq!(said(&session, Active), ["user: please run a tool", "assistant: reply number 4"]);
    assert_eq!(results(&blocks(&session)), ["hello from the file\n"]);
    assert_eq!(tokens(&session), [Tokens::new(120, 7, 0, 0), Tokens::new(1, 1, 0, 0)]);
    assert_eq!(session.summary().id, "d1adfd3f-6d41-4db1-b204-c0a98498623b");
    assert_eq!(session.summary().cwd.as_deref(), Some("/home/ann/app"));
}

#[test]
fn copilot_has_answers_in_results_and_skills_in_prompts() {
    let file = r#"{"type":"user.message","id":"1","parentId":null,"data":{"content":"How to dig","source":"skill-dig"}}
{"type":"tool.execution_complete","id":"2","parentId":"1","data":{"result":{"content":"User responded: deeper"}}}"#;
    assert_eq!(typed(&read(file), Active), ["deeper"]);
}
