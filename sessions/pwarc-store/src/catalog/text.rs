//! The compressed copy of a session's user and assistant text, which the default search reads.
//!
//! It is a run of frames. A frame is a run of passages: how far the line is from the last one's, the role, how far its
//! time is from the last one's, and the text.

use std::io::BufRead;
use std::ops::ControlFlow;
use std::path::Path;

use agent_session::{Detail, Lines, Message, Role, Scanner, Summary};
use pwarc_core::Control;

use super::wire::{Fields, Frames, put_bytes, put_number};
use crate::Result;

const FRAME_SIZE: usize = 1 << 20;
/// A session whose copy would be larger is searched in the original, so that memory stays bounded.
const MAX_STORED: usize = 32 << 20;

/// One text of one message.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub offset: u64,
    pub role: Role,
    pub time: Option<i64>,
    pub text: &'a [u8],
}

/// Whether the default search covers the text of `message`.
pub fn is_covered(message: &Message) -> bool {
    matches!(message.role, Role::User | Role::Assistant)
}

/// Reads a session once, for its summary and the copy of its text.
pub fn scan(
    reader: impl BufRead,
    path: &Path,
    frames: &mut Frames,
    control: &Control,
) -> Result<(Summary, Option<Vec<u8>>)> {
    let (mut lines, mut scanner) = (Lines::new(reader), Scanner::new(Detail::Text));
    let (mut stored, mut frame) = (Some(Vec::new()), Frame::default());
    while let Some(line) = lines.next_line()? {
        control.check()?;
        if let Some(message) = scanner.line(&line).filter(is_covered) {
            message.texts().for_each(|text| frame.push(line.offset, &message, text));
        }
        if frame.bytes.len() >= FRAME_SIZE {
            stored = std::mem::take(&mut frame).append_to(stored, frames);
        }
    }
    Ok((scanner.finish(path), frame.append_to(stored, frames)))
}

#[derive(Default)]
struct Frame {
    bytes: Vec<u8>,
    offset: u64,
    time: i64,
}

impl Frame {
    fn push(&mut self, offset: u64, message: &Message, text: &str) {
        let time = message.time.unwrap_or(self.time);
        let flags = u64::from(message.role == Role::User) | u64::from(message.time.is_some()) << 1;
        put_number(&mut self.bytes, (offset - self.offset) << 2 | flags);
        put_number(&mut self.bytes, time.wrapping_sub(self.time) as u64);
        put_bytes(&mut self.bytes, text.as_bytes());
        (self.offset, self.time) = (offset, time);
    }

    fn append_to(self, stored: Option<Vec<u8>>, frames: &mut Frames) -> Option<Vec<u8>> {
        let mut stored = stored?;
        if !self.bytes.is_empty() {
            frames.put(&mut stored, &self.bytes)?;
        }
        (stored.len() <= MAX_STORED).then_some(stored)
    }
}

/// Hands the passages of a copy to `visit` until it breaks. `None` if the copy is damaged.
pub fn each_passage(
    stored: &[u8],
    frames: &mut Frames,
    mut visit: impl FnMut(Passage<'_>) -> ControlFlow<()>,
) -> Option<()> {
    let mut stored = Fields::new(stored);
    while !stored.is_empty() {
        let frame = frames.take(&mut stored)?;
        let (mut fields, mut offset, mut time) = (Fields::new(&frame), 0u64, 0i64);
        while !fields.is_empty() {
            let first = fields.number()?;
            offset = offset.checked_add(first >> 2)?;
            time = time.wrapping_add(fields.number()? as i64);
            let role = if first & 1 == 1 { Role::User } else { Role::Assistant };
            let passage = Passage { offset, role, time: (first & 2 != 0).then_some(time), text: fields.bytes()? };
            if visit(passage).is_break() {
                return Some(());
            }
        }
    }
    Some(())
}
