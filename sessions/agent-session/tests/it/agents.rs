//! The blocks of Claude Code and Codex, Markdown, and files as people save them.

use std::path::Path;

use agent_session::{Agent, Block, Branch, HEAD_LEN, MarkdownOptions, Message, Role, Summary, Transcript, identify};
use pwarc_testkit::sessions::{self, Sessions};

use crate::support::fixture;

const CLAUDE: &str = r#"{"type":"permission-mode","sessionId":"parent"}
{"type":"user","isMeta":true,"cwd":"/work","timestamp":"2026-03-01T09:00:00Z","message":{"content":"Caveat"}}
{"type":"user","message":{"content":"<command-name>/model</command-name>"}}
{"type":"user","cwd":"/work/sub","message":{"content":[{"type":"text","text":"Fix\n the pump"},{"type":"image","source":{"media_type":"image/png","data":"AAAA"}}]}}
{"type":"assistant","timestamp":"2026-03-01T09:00:05Z","message":{"model":"m","content":[{"type":"thinking","thinking":"Hm"},{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"ls\n-l","n":[1]}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":[{"type":"text","text":"no"}]}]}}
{"type":"attachment","timestamp":"2026-03-02T00:00:00Z","attachment":{"type":"queued_command","prompt":"And the valve"}}
"#;

const CODEX: &str = r#"{"timestamp":"2026-03-01T09:00:00Z","type":"session_meta","payload":{"id":"own","cwd":"/work"}}
{"type":"session_meta","payload":{"id":"forked-from","cwd":"/other"}}
{"type":"response_item","payload":{"type":"message","role":"developer","content":[{"type":"input_text","text":"rules"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"<environment_context>x</environment_context>"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"Fix it"}]}}
{"type":"event_msg","payload":{"type":"user_message","message":"Fix it"}}
{"type":"response_item","payload":{"type":"function_call","name":"sh","call_id":"c","arguments":"{\"cmd\":\"echo \\\"a\\\"\"}"}}
{"type":"response_item","payload":{"type":"custom_tool_call_output","call_id":"c","output":"{\"output\":\"a\\n\",\"metadata\":{\"exit_code\":1}}"}}
"#;

fn read(bytes: impl AsRef<[u8]>, name: &str) -> (Summary, Vec<Message>) {
    let session = Transcript::new(bytes.as_ref(), name.as_ref()).unwrap();
    (session.summary().clone(), session.messages(Branch::Active, 0).map(Result::unwrap).collect())
}

fn roles(messages: &[Message]) -> Vec<Role> {
    messages.iter().map(|message| message.role).collect()
}

#[test]
fn claude_code() {
    use Role::{Assistant, Context, Tool, User};
    let (summary, messages) = read(CLAUDE, "agent-a1.jsonl");
    assert_eq!(
        (&*summary.id, summary.cwd.as_deref(), summary.title()),
        ("agent-a1", Some("/work"), Some("Fix the pump"))
    );
    assert_eq!(summary.last_activity, pwarc_core::time::parse_iso("2026-03-01T09:00:05Z"));
    assert_eq!(roles(&messages), [Context, User, User, Assistant, Tool, User]);
    assert_eq!(messages[2].blocks[1], Block::Image { mime: "image/png".into(), data: "AAAA".into() });
    assert_eq!(messages[3].blocks[1].text(), Some("command: ls\n-l\nn[0]: 1"));
    assert!(matches!(&messages[4].blocks[..], [Block::ToolResult { text, is_error: true, .. }] if text == "no"));

    let titles = r#"{"type":"custom-title","customTitle":"Mine"}
{"type":"summary","summary":"Summed up"}"#;
    assert_eq!(read([CLAUDE, titles].concat(), "a").0.title(), Some("Mine"));
}

#[test]
fn codex_with_and_without_the_envelope() {
    let (summary, messages) = read(CODEX, "rollout.jsonl");
    assert_eq!((&*summary.id, summary.cwd.as_deref(), summary.title()), ("own", Some("/work"), Some("Fix it")));
    assert_eq!(roles(&messages), [Role::Context, Role::User, Role::Assistant, Role::Tool]);
    assert_eq!(messages[2].blocks[0].text(), Some("cmd: echo \"a\""));
    assert!(matches!(&messages[3].blocks[..], [Block::ToolResult { text, is_error: true, .. }] if text == "a\n"));

    let early = r#"{"id":"early","timestamp":"2025-06-01T00:00:00Z","instructions":null}
{"type":"message","role":"user","content":[{"type":"input_text","text":"<environment_context><cwd>/old</cwd></environment_context>"}]}
{"type":"message","role":"user","content":[{"type":"input_text","text":"Hello"}]}"#;
    let (summary, _) = read(early, "rollout.jsonl");
    assert_eq!((&*summary.id, summary.cwd.as_deref(), summary.title()), ("early", Some("/old"), Some("Hello")));
}

#[test]
fn generated_sessions_are_identified_and_read_the_same_however_they_were_saved() {
    for session in Sessions::new(3).count(6).agents(&sessions::Agent::ALL).plan() {
        let text = String::from_utf8(session.bytes()).unwrap();
        let path = Path::new(&session.path);
        let (summary, messages) = read(&text, &session.path);
        assert!(summary.id == session.id && summary.cwd == Some(session.cwd.clone()) && messages.len() > 1);
        let saved = [format!("\u{FEFF}{text}"), text.replace('\n', "\r\n\r\n"), format!("\n \n{}", text.trim_end())];
        for text in saved.iter().chain([&text]) {
            let identity = identify(text.as_bytes(), path).unwrap();
            assert_eq!((Some(identity.agent), &identity.id, &identity.cwd), (summary.agent, &summary.id, &summary.cwd));
            assert!(read(text, &session.path) == (summary.clone(), messages.clone()));
        }
    }
}

#[test]
fn a_first_line_longer_than_the_head_or_a_missing_header_still_identifies() {
    let long = CODEX.replacen("\"}}", &format!("\",\"instructions\":\"{}\"}}}}", "x\\\", ".repeat(HEAD_LEN)), 1);
    let identity = identify(long.as_bytes(), "a.jsonl".as_ref()).unwrap();
    assert_eq!((identity.agent, &*identity.id, identity.cwd.as_deref()), (Agent::Codex, "own", Some("/work")));

    let fragment = std::fs::read(fixture("pi/damaged/no-header.jsonl")).unwrap();
    let identity = identify(&fragment, "2026-03-02T09-00-00-000Z_my_id.1.jsonl".as_ref()).unwrap();
    assert_eq!((identity.agent, &*identity.id), (Agent::Pi, "my_id.1"));
    assert_eq!(identify(b"{\"id\":\"a\",\"type\":\"log\"}\n", "log.jsonl".as_ref()), None);
}

#[test]
fn markdown_keeps_each_text_in_its_place() {
    let file = r#"{"type":"session","id":"s","cwd":"/a_b"}
{"type":"message","message":{"role":"user","content":"<b>Hi</b>"}}
{"type":"message","message":{"role":"assistant","model":"m","content":[{"type":"text","text":"```sh\ncut off"},{"type":"toolCall","name":"read","arguments":{"path":"x"}}]}}
{"type":"message","message":{"role":"toolResult","content":[{"type":"text","text":"```\n# not a heading"},{"type":"image","mimeType":"image/png","data":") <script>"}]}}"#;
    let mut markdown = Vec::new();
    Transcript::new(file.as_bytes(), "s".as_ref()).unwrap().write_markdown(Branch::Active, &mut markdown).unwrap();
    let expected = [
        r"# \<b\>Hi\</b\>",
        "- Session: s\n- Agent: pi\n- Project: /a\\_b",
        "## User\n\n\\<b>Hi\\</b>",
        "## Assistant (m)\n\n```sh\ncut off\n```",
        "**Tool call: read**\n\n```text\npath: x\n```",
        "**Result**\n\n````text\n```\n# not a heading\n````",
        "*An image that is not valid*\n",
    ];
    assert_eq!(String::from_utf8(markdown).unwrap(), expected.join("\n\n"));
}

#[test]
fn markdown_fetches_nothing_and_can_hold_the_conversation_alone() {
    let reply =
        r#"{"type":"assistant","message":{"content":"<script>f()</script>\n\n![x](https://example.invalid/p.png)"}}"#;
    let file = [CLAUDE, reply].concat();
    let session = Transcript::new(file.as_bytes(), "s".as_ref()).unwrap().titled("Pump\nrepair");
    let mut markdown = Vec::new();
    session.write_markdown(MarkdownOptions::new(Branch::Active).conversation_only(true), &mut markdown).unwrap();
    let markdown = String::from_utf8(markdown).unwrap();
    assert!(markdown.starts_with("# Pump repair\n"), "{markdown}");
    for kept in ["Fix\n the pump", "*An image*", "And the valve", "f()", "example.invalid"] {
        assert!(markdown.contains(kept), "{kept} is missing from {markdown}");
    }
    for left_out in ["Caveat", "Hm", "Tool call", "Failed", "AAAA", "\n<script>", "\n![x]"] {
        assert!(!markdown.contains(left_out), "{left_out} is in {markdown}");
    }
}

#[test]
fn each_agent_claims_only_its_own_files() {
    let agent_of = |name: &str| identify(&std::fs::read(fixture(name)).unwrap(), name.as_ref()).unwrap().agent;
    assert_eq!(agent_of("pi/v3/linear.jsonl"), Agent::Pi);
    assert_eq!(agent_of("claude/interactive.jsonl"), Agent::Claude);
    assert_eq!(agent_of("codex/edited-page-2.jsonl"), Agent::Codex);
    assert_eq!(agent_of("gemini/rewound.jsonl"), Agent::Gemini);
    assert_eq!(agent_of("copilot/events.jsonl"), Agent::Copilot);
    let qwen = br#"{"uuid":"u","parentUuid":null,"sessionId":"s","type":"user","message":{"parts":[{"text":"Hi"}]}}"#;
    assert_eq!(identify(qwen, "s.jsonl".as_ref()), None);
}

#[test]
fn a_failed_read_keeps_its_cause() {
    let error = Summary::open(fixture("missing.jsonl")).unwrap_err();
    assert_eq!(error.kind(), agent_session::ErrorKind::Io);
    assert_eq!(error.io_kind(), Some(std::io::ErrorKind::NotFound));
    assert_eq!(error.os_code(), Some(2));
    assert!(std::error::Error::source(&error).unwrap().is::<std::io::Error>());
    assert!(error.to_string().contains("missing.jsonl"));
}
