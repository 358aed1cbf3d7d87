//! The line layer loses nothing, and no content is an error.

use std::io::{BufReader, Read};

use agent_session::{Block, Branch, Detail, Lines, MAX_LINE, Scanner, Transcript, identify, split_lines};
use proptest::prelude::*;

use crate::support::{fixture, fixture_text, read, said};

#[test]
fn a_line_over_the_limit_is_cut_and_says_so() {
    let start = br#"{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":""#;
    let file = start.chain(std::io::repeat(b'x').take(MAX_LINE as u64)).chain(&b"\"}}\nnext"[..]);
    let mut lines = Lines::new(BufReader::with_capacity(1 << 20, file));
    let line = lines.next_line().unwrap().unwrap();
    assert!(line.is_cut() && line.bytes.len() < 1 << 20 && line.json(1).unwrap()["id"] == "a");
    let message = Scanner::new(Detail::Full).line(&line).unwrap();
    assert!(matches!(&message.blocks[..], [Block::Error(text)] if text.contains("64 MiB")));
    let end = line.len + 1;
    assert_eq!(lines.next_line().unwrap().map(|line| (line.offset, line.bytes)), Some((end, &b"next"[..])));
}

#[test]
fn a_line_with_too_many_values_is_shown_in_part_and_says_so() {
    let objects = r#"{"":0},"#.repeat(2_500_000);
    let call = format!(r#"{{"type":"toolCall","name":"n","arguments":{{"a":[{objects}0]}}}}"#);
    let message = format!(r#"{{"role":"assistant","content":[{{"type":"text","text":"Look"}},{call}]}}"#);
    let file = format!(r#"{{"type":"message","id":"a","parentId":null,"message":{message}}}"#);
    let session = Transcript::new(file.as_bytes(), "s.jsonl".as_ref()).unwrap();
    let message = session.messages(Branch::Active, 0).next().unwrap().unwrap();
    assert!(
        matches!(&message.blocks[..], [Block::Text(_), Block::Error(text)] if text.contains("too many JSON values"))
    );
}

#[test]
fn a_whole_record_beside_a_torn_one_or_zeros_is_kept() {
    let fused = fixture_text("pi/damaged/fused-line.jsonl");
    assert!(said(&read(&fused), Branch::Active).ends_with(&["user: Are you there?".into(), "assistant: Yes.".into()]));
    assert_eq!(read(&fused).summary().bad_lines, 1);

    let prompt = |text: &str| format!(r#"{{"type":"user","sessionId":"s","message":{{"content":"{text}"}}}}"#);
    let first = prompt("one");
    let second = prompt(r#"two \" } { \\"#);
    let torn_after_a_brace = &first[..first.len() - 1];
    for (file, bad_lines) in [
        (format!("{first}{second}"), 0),
        (format!("{first}\0\0\0\n\0\0{second}"), 2),
        (format!("{first}\0\0{second}\r\n"), 1),
        (format!("{first}{{\"type\":\"us{second}"), 1),
        (format!("{first}\n{torn_after_a_brace}\n{second}"), 1),
    ] {
        let session = read(&file);
        assert_eq!(said(&session, Branch::Active), ["user: one", r#"user: two " } { \"#], "{file}");
        assert_eq!(session.summary().bad_lines, bad_lines, "{file}");
    }
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(200))]

    #[test]
    fn lines_add_up_to_the_file_in_any_chunks(
        bytes in prop::collection::vec(prop::sample::select(&b"a\n\r\xE2\x80\xA8"[..]), 0..60),
        chunk in 1..20usize,
    ) {
        let mut streamed = Lines::new(BufReader::with_capacity(chunk, &bytes[..]));
        let mut joined = Vec::new();
        for line in split_lines(&bytes) {
            prop_assert_eq!((streamed.next_line()?, line.offset), (Some(line), joined.len() as u64));
            joined.extend(line.bytes.iter().chain(line.terminated.then_some(&b'\n')));
        }
        prop_assert_eq!((streamed.next_line()?, &joined), (None, &bytes));
    }

    #[test]
    fn a_mangled_session_still_reads(
        name in prop::sample::select(&[
            "pi/v3/all-types.jsonl",
            "claude/interactive.jsonl",
            "codex/edited-page-1.jsonl",
            "gemini/tool-call.jsonl",
            "copilot/events.jsonl",
        ][..]),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..30),
    ) {
        let mut bytes = std::fs::read(fixture(name))?;
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        let session = Transcript::new(&bytes[..], "s.jsonl".as_ref())?;
        session.write_markdown(Branch::All, std::io::sink())?;
        prop_assert_eq!(session.messages(Branch::Active, 0).flatten().count(), session.count(Branch::Active));
        prop_assert!(identify(&bytes, "s.jsonl".as_ref()).is_none_or(|found| Some(found.agent) == session.summary().agent));
    }
}
