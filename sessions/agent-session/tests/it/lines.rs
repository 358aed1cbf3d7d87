//! The line layer loses nothing, and no content is an error.

use std::io::{BufReader, Read};

use agent_session::{Block, Branch, Detail, Lines, MAX_LINE, Scanner, Transcript, identify, split_lines};
use proptest::prelude::*;

use crate::golden::fixture;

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

proptest! {
    #![proptest_config(pwarc_testkit::seeded(200))]

    #[test]
    fn lines_add_up_to_the_file_in_any_chunks(
        bytes in prop::collection::vec(prop::sample::select(&b"a\n\r\xE2\x80\xA8"[..]), 0..60),
        chunk in 1..20usize,
    ) {
        let (mut streamed, mut joined) = (Lines::new(BufReader::with_capacity(chunk, &bytes[..])), Vec::new());
        for line in split_lines(&bytes) {
            prop_assert_eq!((streamed.next_line()?, line.offset), (Some(line), joined.len() as u64));
            joined.extend(line.bytes.iter().chain(line.terminated.then_some(&b'\n')));
        }
        prop_assert_eq!((streamed.next_line()?, &joined), (None, &bytes));
    }

    #[test]
    fn a_mangled_session_still_reads(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..30)) {
        let mut bytes = std::fs::read(fixture("pi/v3/all-types.jsonl"))?;
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        let session = Transcript::new(&bytes[..], "s.jsonl".as_ref())?;
        session.write_markdown(Branch::All, std::io::sink())?;
        prop_assert_eq!(session.messages(Branch::Active, 0).flatten().count(), session.count(Branch::Active));
        prop_assert!(identify(&bytes, "s.jsonl".as_ref()).is_none_or(|found| Some(found.agent) == session.summary().agent));
    }
}
