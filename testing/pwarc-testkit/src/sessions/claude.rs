//! Steps as Claude Code records them.

use std::fmt::{self, Write};

use super::script::{Call, Lines, Step, Usage, quote};

pub(super) fn header(lines: &mut Lines) {
    let id = &lines.session.id;
    lines.push(format_args!(r#"{{"type":"permission-mode","permissionMode":"default","sessionId":"{id}"}}"#));
}

pub(super) fn step(lines: &mut Lines, step: &Step) {
    match step {
        Step::Prompt { text, image: None } => user(lines, &quote(text), ""),
        Step::Prompt { text, image: Some(data) } => {
            let source = format_args!(r#"{{"type":"base64","media_type":"image/png","data":"{data}"}}"#);
            user(lines, &format!(r#"[{},{{"type":"image","source":{source}}}]"#, block(text)), "");
        }
        Step::Reply { text } => assistant(lines, [block(text)], "end_turn"),
        Step::Tool { thought, remark, call, output } => {
            let file = |path| quote(&format!("{}/{path}", lines.session.cwd));
            let (name, input, shown, kept) = match call {
                Call::Read { path } => {
                    let kept = format!(r#""file":{{"filePath":{},"content":{}}}"#, file(path), quote(output));
                    ("Read", format!(r#""file_path":{}"#, file(path)), quote(&numbered(output)), kept)
                }
                Call::Edit { path, old, new } => {
                    let path = file(path);
                    let old = quote(old);
                    let new = quote(new);
                    let input = format!(r#""file_path":{path},"old_string":{old},"new_string":{new}"#);
                    ("Edit", input, quote(output), format!(r#""filePath":{path},"oldString":{old},"newString":{new}"#))
                }
                Call::Shell { command } => {
                    let kept = format!(r#""stdout":{},"stderr":"","interrupted":false"#, quote(output));
                    ("Bash", format!(r#""command":{}"#, quote(command)), quote(output), kept)
                }
            };
            let id = format!("toolu_01{}", lines.rng.token(22));
            let thought = thought.iter().map(|thought| {
                let text = quote(&thought.text);
                let signature = &thought.signature;
                format!(r#"{{"type":"thinking","thinking":{text},"signature":"{signature}"}}"#)
            });
            let call = format!(r#"{{"type":"tool_use","id":"{id}","name":"{name}","input":{{{input}}}}}"#);
            assistant(lines, thought.chain(remark.as_deref().map(block)).chain([call]), "tool_use");
            let result = format!(r#"[{{"tool_use_id":"{id}","type":"tool_result","content":{shown}}}]"#);
            user(lines, &result, &format!(r#","toolUseResult":{{{kept}}}"#));
        }
    }
}

fn numbered(text: &str) -> String {
    let mut out = String::with_capacity(text.len() * 5 / 4);
    for (index, line) in text.lines().enumerate() {
        writeln!(out, "{}\t{line}", index + 1).unwrap();
    }
    out
}

fn block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}

fn user(lines: &mut Lines, content: &str, rest: &str) {
    entry(lines, "user", format_args!(r#""message":{{"role":"user","content":{content}}}{rest}"#));
}

/// Each block of one message has a line of its own.
fn assistant(lines: &mut Lines, blocks: impl IntoIterator<Item = String>, stop: &str) {
    let id = lines.rng.token(22);
    let request = lines.rng.token(20);
    let Usage { input, output, cached } = lines.usage();
    let head = format!(r#""model":"model-1","id":"msg_01{id}","type":"message","role":"assistant""#);
    let usage = format!(r#""input_tokens":{input},"cache_read_input_tokens":{cached},"output_tokens":{output}"#);
    for block in blocks {
        let message = format_args!(r#"{head},"content":[{block}],"stop_reason":"{stop}","usage":{{{usage}}}"#);
        entry(lines, "assistant", format_args!(r#""message":{{{message}}},"requestId":"req_011C{request}""#));
    }
}

fn entry(lines: &mut Lines, kind: &str, rest: fmt::Arguments<'_>) {
    let id = quote(&lines.rng.uuid(None));
    let time = lines.tick();
    let parent = std::mem::replace(&mut lines.parent, id.clone());
    let cwd = quote(&lines.session.cwd);
    let session = &lines.session.id;
    let head = format_args!(r#""parentUuid":{parent},"isSidechain":false,"type":"{kind}""#);
    let place = format_args!(r#""userType":"external","cwd":{cwd},"sessionId":"{session}","gitBranch":"main""#);
    lines.push(format_args!(r#"{{{head},{rest},"uuid":{id},"timestamp":"{time}",{place},"version":"2.1.0"}}"#));
}
