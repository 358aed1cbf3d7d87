//! The compressed copy of a file's user and assistant text, which the default search reads.
//!
//! It is a run of frames, and each frame is a run of records.

use std::ops::ControlFlow;

use agent_session::{Message, Role};
use serde::{Deserialize, Serialize};

use super::frames::{self, Frames, as_bytes};

const FRAME_SIZE: usize = 1 << 20;
/// A file whose copy would be larger is searched in the original, so that memory stays bounded.
const MAX_STORED: usize = 32 << 20;

/// One text of one message.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub offset: u64,
    pub role: Role,
    pub time: Option<i64>,
    pub text: &'a [u8],
}

/// A passage as it is stored. Its offset and time count from those of the record before it, which keeps them short.
#[derive(Serialize, Deserialize)]
struct Record<'a> {
    offset_step: u64,
    time_step: Option<i64>,
    is_from_user: bool,
    #[serde(serialize_with = "as_bytes")]
    text: &'a [u8],
}

/// Whether the default search covers the text of `message`.
pub fn is_covered(message: &Message) -> bool {
    matches!(message.role, Role::User | Role::Assistant)
}

/// Builds the copy of one file's text.
pub struct TextWriter<'a> {
    frames: &'a mut Frames,
    /// The finished frames. `None` once they have become too large.
    stored: Option<Vec<u8>>,
    records: Vec<u8>,
    last_offset: u64,
    last_time: i64,
}

impl<'a> TextWriter<'a> {
    pub fn new(frames: &'a mut Frames) -> Self {
        Self { frames, stored: Some(Vec::new()), records: Vec::new(), last_offset: 0, last_time: 0 }
    }

    /// Adds the texts of the message whose line starts at `offset`.
    pub fn add(&mut self, offset: u64, message: &Message) {
        for text in message.texts().filter(|_| is_covered(message)) {
            let record = Record {
                offset_step: offset.wrapping_sub(self.last_offset),
                time_step: message.time.map(|time| time.wrapping_sub(self.last_time)),
                is_from_user: message.role == Role::User,
                text: text.as_bytes(),
            };
            if frames::append(&mut self.records, &record).is_none() {
                self.stored = None;
            }
            self.last_offset = offset;
            self.last_time = message.time.unwrap_or(self.last_time);
        }
        if self.records.len() >= FRAME_SIZE {
            self.end_frame();
        }
    }

    pub fn finish(mut self) -> Option<Vec<u8>> {
        if !self.records.is_empty() {
            self.end_frame();
        }
        self.stored
    }

    fn end_frame(&mut self) {
        let records = std::mem::take(&mut self.records);
        self.stored = self.stored.take().and_then(|mut stored| {
            self.frames.put(&mut stored, &records)?;
            (stored.len() <= MAX_STORED).then_some(stored)
        });
    }
}

/// Hands the passages of a copy to `visit` until it breaks. `None` if the copy is damaged.
pub fn each_passage(
    mut stored: &[u8],
    frames: &mut Frames,
    mut visit: impl FnMut(Passage<'_>) -> ControlFlow<()>,
) -> Option<()> {
    let mut offset = 0u64;
    let mut last_time = 0i64;
    while !stored.is_empty() {
        let frame = frames.take(&mut stored)?;
        let mut records = &frame[..];
        while !records.is_empty() {
            let record: Record<'_> = frames::take(&mut records)?;
            offset = offset.wrapping_add(record.offset_step);
            let time = record.time_step.map(|step| last_time.wrapping_add(step));
            last_time = time.unwrap_or(last_time);
            let role = if record.is_from_user { Role::User } else { Role::Assistant };
            if visit(Passage { offset, role, time, text: record.text }).is_break() {
                return Some(());
            }
        }
    }
    Some(())
}
