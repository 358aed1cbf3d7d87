//! Steps as Pi records them.

use std::fmt;

use pwarc_core::time::format_iso;

use super::script::{Call, Lines, Step, Usage, instructions, quote};

pub(super) fn header(lines: &mut Lines) {
    let session = lines.session;
    let id = &session.id;
    let time = format_iso(session.started_ms);
    let cwd = quote(&session.cwd);
    lines.push(format_args!(r#"{{"type":"session","version":3,"id":"{id}","timestamp":"{time}","cwd":{cwd}}}"#));
    entry(lines, "thinking_level_change", format_args!(r#""thinkingLevel":"medium""#));
    if session.size >= 10_000 {
        entry(lines, "model_change", format_args!(r#""provider":"example","modelId":"model-1""#));
        message(lines, "system", format_args!(r#""content":{}"#, instructions(session, 5000)));
    }
}

pub(super) fn step(lines: &mut Lines, step: &Step) {
    match step {
        Step::Prompt { text, image } => {
            let image =
                image.as_ref().map(|data| format!(r#",{{"type":"image","data":"{data}","mimeType":"image/png"}}"#));
            message(lines, "user", format_args!(r#""content":[{}{}]"#, block(text), image.unwrap_or_default()));
        }
        Step::Reply { text } => assistant(lines, &block(text), "stop"),
        Step::Tool { thought, remark, call, output } => {
            let (name, arguments) = match call {
                Call::Read { path } => ("read", format!(r#""path":"{path}""#)),
                Call::Edit { path, old, new } => {
                    ("edit", format!(r#""path":"{path}","oldText":{},"newText":{}"#, quote(old), quote(new)))
                }
                Call::Shell { command } => ("bash", format!(r#""command":{}"#, quote(command))),
            };
            let id = format!("call_{}", lines.rng.token(24));
            let thought = thought.iter().map(|thought| {
                let text = quote(&thought.text);
                let signature = &thought.signature;
                format!(r#"{{"type":"thinking","thinking":{text},"thinkingSignature":"{signature}"}}"#)
            });
            let call = format!(r#"{{"type":"toolCall","id":"{id}","name":"{name}","arguments":{{{arguments}}}}}"#);
            let blocks: Vec<_> = thought.chain(remark.as_deref().map(block)).chain([call]).collect();
            assistant(lines, &blocks.join(","), "toolUse");
            let output = block(output);
            let rest = format_args!(r#""toolCallId":"{id}","toolName":"{name}","content":[{output}],"isError":false"#);
            message(lines, "toolResult", rest);
        }
    }
}

fn block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}

fn assistant(lines: &mut Lines, blocks: &str, stop: &str) {
    let Usage { input, output, cached } = lines.usage();
    let total = input + output + cached;
    let tokens = format_args!(r#""input":{input},"output":{output},"cacheRead":{cached},"cacheWrite":0"#);
    let [input, output, cached] = [input * 30, output * 150, cached * 3].map(|price| price as f64 / 1e7);
    let sum = input + output + cached;
    let cost = format_args!(r#""input":{input},"output":{output},"cacheRead":{cached},"cacheWrite":0,"total":{sum}"#);
    let usage = format_args!(r#""usage":{{{tokens},"totalTokens":{total},"cost":{{{cost}}}}}"#);
    let model = r#""api":"example-messages","provider":"example","model":"model-1""#;
    message(lines, "assistant", format_args!(r#""content":[{blocks}],{model},{usage},"stopReason":"{stop}""#));
}

fn message(lines: &mut Lines, role: &str, rest: fmt::Arguments<'_>) {
    let began = lines.now_ms;
    entry(lines, "message", format_args!(r#""message":{{"role":"{role}",{rest},"timestamp":{began}}}"#));
}

fn entry(lines: &mut Lines, kind: &str, rest: fmt::Arguments<'_>) {
    // The id is the line's number, scrambled to look random. Each step is reversible, so no two lines get the same id.
    let mix = |id: u32, _| (id ^ id >> 15).wrapping_mul(0x2C1B_3C6D);
    let id = format!(r#""{:08x}""#, (0..3).fold(lines.count ^ lines.session.rng.clone().next_u64() as u32, mix));
    let time = lines.tick();
    let parent = std::mem::replace(&mut lines.parent, id.clone());
    lines.push(format_args!(r#"{{"type":"{kind}","id":{id},"parentId":{parent},"timestamp":"{time}",{rest}}}"#));
}
