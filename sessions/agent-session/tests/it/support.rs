//! What the tests share.

use std::path::{Path, PathBuf};

use agent_session::{Block, Branch, Detail, Message, Scanner, Tokens, Transcript, split_lines};

pub type Session<'a> = Transcript<&'a [u8]>;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

/// Reads a session, and checks that a scanner gives each of its messages once, with an offset that finds it.
pub fn read(file: &str) -> Session<'_> {
    let session = Transcript::new(file.as_bytes(), "s.jsonl".as_ref()).unwrap();
    let messages = messages(&session, Branch::All);
    let mut scanner = Scanner::new(Detail::Text);
    let mut found = Vec::new();
    for (offset, scanned) in split_lines(file.as_bytes()).flat_map(|line| scanner.messages(&line)) {
        let index = session.index_of(Branch::All, offset).unwrap();
        assert_eq!(scanned.role, messages[index].role);
        assert!(scanned.texts().eq(messages[index].texts()), "{scanned:?} is not {:?}", messages[index]);
        found.push(index);
    }
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..messages.len()));
    session
}

pub fn messages(session: &Session<'_>, branch: Branch) -> Vec<Message> {
    session.messages(branch, 0).map(Result::unwrap).collect()
}

pub fn blocks(session: &Session<'_>) -> Vec<Block> {
    messages(session, Branch::Active).into_iter().flat_map(|message| message.blocks).collect()
}

/// `role: text` for each message of the user or the assistant that has text.
pub fn said(session: &Session<'_>, branch: Branch) -> Vec<String> {
    let spoken = messages(session, branch).into_iter().filter(Message::is_conversation);
    spoken.map(|message| format!("{}: {}", message.role, Vec::from_iter(message.texts()).join("|"))).collect()
}

/// What the user typed on `branch`.
pub fn typed(session: &Session<'_>, branch: Branch) -> Vec<String> {
    said(session, branch).iter().filter_map(|line| line.strip_prefix("user: ")).map(str::to_owned).collect()
}

/// The path, old text and new text of each edit.
pub fn edits(session: &Session<'_>) -> Vec<[String; 3]> {
    let of_block = |block| if let Block::ToolCall { edits, .. } = block { edits } else { Vec::new() };
    blocks(session).into_iter().flat_map(of_block).map(|edit| [edit.path, edit.old, edit.new]).collect()
}

pub fn tokens(session: &Session<'_>) -> Vec<Tokens> {
    session.summary().usage.iter().map(|usage| usage.tokens).collect()
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    agent_session::Json::from(text).to_string()
}
