//! The compressed copy of what searches and statistics need from a file: its use of tokens, and the text of the user
//! and the assistant.
//!
//! It is a run of frames. The first lists the requests to a model, and each of the others is a run of text records.

use std::ops::ControlFlow;
use std::sync::Arc;

use agent_session::{Message, Role, Tokens, Usage};
use serde::{Deserialize, Serialize};

use super::frames::{self, Frames};

const FRAME_SIZE: usize = 1 << 20;
/// A file whose copy would be larger is searched in the original, so that memory stays bounded.
const MAX_STORED: usize = 32 << 20;
const MINUTE: i64 = 60_000;

/// One text of one message.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub offset: u64,
    pub role: Role,
    pub time: Option<i64>,
    pub text: &'a str,
}

/// A passage as it is stored. Its offset and time count from those of the record before it, which keeps them short.
#[derive(Serialize, Deserialize)]
struct Record<'a> {
    offset_step: u64,
    time_step: Option<i64>,
    is_from_user: bool,
    text: &'a str,
}

/// A file's requests as they are stored. Numbers of one kind lie together, because they compress better that way.
#[derive(Default, Serialize, Deserialize)]
struct StoredRequests {
    keys: Vec<[u8; 8]>,
    /// The minutes since the request before. No time zone needs seconds to tell the month.
    minute_steps: Vec<Option<i64>>,
    /// Each model, with the number of requests in a row that went to it.
    models: Vec<(String, usize)>,
    tokens: Vec<[u64; 4]>,
}

/// Whether the default search covers the text of `message`.
pub fn is_covered(message: &Message) -> bool {
    matches!(message.role, Role::User | Role::Assistant)
}

/// Builds the copy of one file.
pub struct TextWriter<'a> {
    frames: &'a mut Frames,
    /// The finished frames of text. `None` once they have become too large.
    stored: Option<Vec<u8>>,
    records: Vec<u8>,
    last_offset: u64,
    last_time: i64,
}

impl<'a> TextWriter<'a> {
    pub fn new(frames: &'a mut Frames) -> Self {
        Self { frames, stored: Some(Vec::new()), records: Vec::new(), last_offset: 0, last_time: 0 }
    }

    /// Adds the texts of the message at `offset`.
    pub fn add(&mut self, offset: u64, message: &Message) {
        for text in message.texts().filter(|_| is_covered(message)) {
            let record = Record {
                offset_step: offset.wrapping_sub(self.last_offset),
                time_step: message.time.map(|time| time.wrapping_sub(self.last_time)),
                is_from_user: message.role == Role::User,
                text,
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

    /// The copy of a file that made these `requests`. `None` if it would be too large.
    pub fn finish(mut self, requests: &[Usage]) -> Option<Vec<u8>> {
        if !self.records.is_empty() {
            self.end_frame();
        }
        let text = self.stored?;
        let mut encoded = Vec::new();
        frames::append(&mut encoded, &StoredRequests::of(requests))?;
        let mut copy = Vec::new();
        self.frames.put(&mut copy, &encoded)?;
        copy.extend(text);
        Some(copy)
    }

    fn end_frame(&mut self) {
        let records = std::mem::take(&mut self.records);
        self.stored = self.stored.take().and_then(|mut stored| {
            self.frames.put(&mut stored, &records)?;
            (stored.len() <= MAX_STORED).then_some(stored)
        });
    }
}

impl StoredRequests {
    fn of(requests: &[Usage]) -> Self {
        let mut stored = Self::default();
        let mut last_minute = 0;
        for request in requests {
            let minute = request.time.map(|time| time.div_euclid(MINUTE));
            let tokens = request.tokens;
            stored.keys.push(request.request.to_le_bytes());
            stored.minute_steps.push(minute.map(|minute| minute - last_minute));
            stored.tokens.push([tokens.input, tokens.output, tokens.cache_write, tokens.cache_read]);
            last_minute = minute.unwrap_or(last_minute);
        }
        let runs = requests.chunk_by(|a, b| a.model == b.model);
        stored.models = runs.map(|run| (run[0].model.to_string(), run.len())).collect();
        stored
    }
}

/// The requests in a copy, with their times cut to the minute. `None` if the copy is damaged.
pub fn requests(mut copy: &[u8], frames: &mut Frames) -> Option<Vec<Usage>> {
    let stored: StoredRequests = frames::take(&mut &*frames.take(&mut copy)?)?;
    let models = stored.models.into_iter().flat_map(|(name, count)| std::iter::repeat_n(Arc::<str>::from(name), count));
    let mut requests = Vec::new();
    let mut last_minute = 0i64;
    for (((key, step), tokens), model) in
        stored.keys.into_iter().zip(stored.minute_steps).zip(stored.tokens).zip(models)
    {
        let minute = step.map(|step| last_minute.wrapping_add(step));
        last_minute = minute.unwrap_or(last_minute);
        let [input, output, cache_write, cache_read] = tokens;
        let time = minute.map(|minute| minute.saturating_mul(MINUTE));
        requests.push(Usage::new(
            u64::from_le_bytes(key),
            time,
            model,
            Tokens::new(input, output, cache_write, cache_read),
        ));
    }
    Some(requests)
}

/// Hands the passages of a copy to `visit` until it breaks. `None` if the copy is damaged.
pub fn each_passage(
    mut copy: &[u8],
    frames: &mut Frames,
    mut visit: impl FnMut(Passage<'_>) -> ControlFlow<()>,
) -> Option<()> {
    frames::skip(&mut copy)?;
    let mut offset = 0u64;
    let mut last_time = 0i64;
    while !copy.is_empty() {
        let frame = frames.take(&mut copy)?;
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
