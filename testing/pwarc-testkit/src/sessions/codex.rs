//! Steps as Codex records them.

use std::fmt;

use pwarc_core::time::format_iso;

use super::script::{Call, Lines, Step, Usage, instructions, quote};

pub(super) fn header(lines: &mut Lines) {
    let session = lines.session;
    let id = &session.id;
    let time = format_iso(session.started_ms);
    let cwd = quote(&session.cwd);
    let rest =
        format_args!(r#""originator":"codex_cli","base_instructions":{{"text":{}}}"#, instructions(session, 12_000));
    entry(lines, "session_meta", format_args!(r#""id":"{id}","timestamp":"{time}","cwd":{cwd},{rest}"#));
    let context = format!("<environment_context>\n  <cwd>{}</cwd>\n</environment_context>", session.cwd);
    message(lines, "user", format_args!(r#"{{"type":"input_text","text":{}}}"#, quote(&context)));
}

pub(super) fn step(lines: &mut Lines, step: &Step) {
    match step {
        Step::Prompt { text, image } => {
            let picture = |data| format!(r#",{{"type":"input_image","image_url":"data:image/png;base64,{data}"}}"#);
            let text = quote(text);
            let image = image.as_ref().map(picture).unwrap_or_default();
            message(lines, "user", format_args!(r#"{{"type":"input_text","text":{text}}}{image}"#));
            entry(lines, "event_msg", format_args!(r#""type":"user_message","message":{text}"#));
        }
        Step::Reply { text } => say(lines, text),
        Step::Tool { thought, remark, call, output } => {
            if let Some(thought) = thought {
                let secret = &thought.signature;
                item(lines, "reasoning", format_args!(r#""summary":[],"encrypted_content":"{secret}""#));
            }
            if let Some(remark) = remark {
                say(lines, remark);
            }
            let shell = |command: &str| {
                let arguments = format!(r#"{{"cmd":{},"workdir":{}}}"#, quote(command), quote(&lines.session.cwd));
                ("function_call", format!(r#""name":"exec_command","arguments":{}"#, quote(&arguments)))
            };
            let (kind, call) = match call {
                Call::Read { path } => shell(&format!("cat {path}")),
                Call::Shell { command } => shell(command),
                Call::Edit { path, old, new } => {
                    let old = old.trim_end().replace('\n', "\n-");
                    let new = new.trim_end().replace('\n', "\n+");
                    let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch");
                    ("custom_tool_call", format!(r#""name":"apply_patch","input":{}"#, quote(&patch)))
                }
            };
            let id = lines.rng.token(24);
            item(lines, kind, format_args!(r#"{call},"call_id":"call_{id}""#));
            item(lines, &format!("{kind}_output"), format_args!(r#""call_id":"call_{id}","output":{}"#, quote(output)));
            let Usage { input, output, cached } = lines.usage();
            let usage =
                format_args!(r#""input_tokens":{input},"cached_input_tokens":{cached},"output_tokens":{output}"#);
            entry(
                lines,
                "event_msg",
                format_args!(r#""type":"token_count","info":{{"last_token_usage":{{{usage}}}}}"#),
            );
        }
    }
}

fn say(lines: &mut Lines, text: &str) {
    let text = quote(text);
    entry(lines, "event_msg", format_args!(r#""type":"agent_message","message":{text}"#));
    message(lines, "assistant", format_args!(r#"{{"type":"output_text","text":{text}}}"#));
}

fn message(lines: &mut Lines, role: &str, blocks: fmt::Arguments<'_>) {
    item(lines, "message", format_args!(r#""role":"{role}","content":[{blocks}]"#));
}

fn item(lines: &mut Lines, kind: &str, rest: fmt::Arguments<'_>) {
    entry(lines, "response_item", format_args!(r#""type":"{kind}",{rest}"#));
}

fn entry(lines: &mut Lines, kind: &str, payload: fmt::Arguments<'_>) {
    let time = lines.tick();
    lines.push(format_args!(r#"{{"timestamp":"{time}","type":"{kind}","payload":{{{payload}}}}}"#));
}
