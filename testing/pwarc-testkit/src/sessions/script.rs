//! What happens in a session, whichever agent records it.

use std::fmt::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use pwarc_core::time::format_iso;

use super::Session;
use crate::text::{prose, words};
use crate::{Rng, png};

pub(super) enum Step {
    /// `image` is a PNG in base64.
    Prompt {
        text: String,
        image: Option<String>,
    },
    Tool {
        thought: Option<Thought>,
        remark: Option<String>,
        call: Call,
        output: String,
    },
    Reply {
        text: String,
    },
}

pub(super) struct Thought {
    pub text: String,
    pub signature: String,
}

pub(super) enum Call {
    Read { path: String },
    Edit { path: String, old: String, new: String },
    Shell { command: String },
}

pub(super) struct Script<'a> {
    session: &'a Session,
    rng: Rng,
    steps: usize,
    in_turn: bool,
}

impl<'a> Script<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, rng: session.rng.fork(1), steps: 0, in_turn: false }
    }

    /// The next step of a session that still needs `left` bytes to reach its size, or `None` when it is complete.
    pub fn next(&mut self, left: u64) -> Option<Step> {
        let room = (left / 2).min(1 << 20) as usize;
        self.steps += 1;
        if !self.in_turn {
            self.in_turn = true;
            return (left > 0 || self.steps == 1).then(|| self.prompt(room));
        }
        if room < 1000 || self.rng.one_in(10) {
            self.in_turn = false;
            return Some(Step::Reply { text: self.prose(200, 2047, room) });
        }
        let thought = self.rng.one_in(5).then(|| {
            let text = self.prose(100, 1023, room);
            Thought { signature: BASE64_STANDARD.encode(self.rng.bytes(120 + text.len() / 2)), text }
        });
        let remark = self.rng.one_in(3).then(|| self.prose(40, 255, room));
        let (call, output) = self.call(room);
        Some(Step::Tool { thought, remark, call, output })
    }

    fn prose(&mut self, least: usize, spread: usize, room: usize) -> String {
        let len = least + self.rng.skewed(spread);
        prose(&mut self.rng, len.min(room))
    }

    fn prompt(&mut self, room: usize) -> Step {
        let len = 4000 + self.rng.below(30_000);
        let image = (room > len && self.rng.one_in(60)).then(|| BASE64_STANDARD.encode(png(&mut self.rng, len)));
        Step::Prompt { text: self.prose(30, 511, room), image }
    }

    fn call(&mut self, room: usize) -> (Call, String) {
        let Self { session: Session { project, age, .. }, rng, steps, .. } = self;
        // One call in four is about a few central files. The others move slowly through the project's files, within
        // a session and from one session to the next, so that neighbouring sessions share some text.
        let file = if rng.one_in(4) { rng.skewed(31) } else { *age * 2 + *steps / 8 + rng.below(30) };
        let path = project.path(file);
        let len = (600 + rng.skewed(31) * 700).min(room);
        match rng.below(10) {
            0..4 => (Call::Read { path }, project.source(file, rng.skewed(15), len)),
            4..6 => {
                let old = project.source(file, rng.below(30), 1);
                let new = format!("// {}\n{old}{}", words(rng, 9), project.source(file, rng.below(1 << 30), len / 8));
                let output = format!("Successfully replaced text in {path}.");
                (Call::Edit { path, old, new }, output)
            }
            6..8 => (Call::Shell { command: format!("npm test -- {path}") }, project.test_log(rng, file, len / 2)),
            _ => {
                let mut output = String::new();
                for (number, line) in project.source(file, rng.below(20), len / 3).lines().enumerate() {
                    writeln!(output, "{path}:{}:{line}", number + 1).unwrap();
                }
                (Call::Shell { command: format!("rg -n -C 20 '{}' src", words(rng, 2)) }, output)
            }
        }
    }
}

/// The text of the lines being written, and the state that the next line needs.
pub(super) struct Lines<'a> {
    pub session: &'a Session,
    pub rng: Rng,
    pub text: String,
    pub now_ms: i64,
    /// The id of the previous entry, as JSON.
    pub parent: String,
    pub count: u32,
    /// How many tokens the conversation has so far.
    context: usize,
}

/// The token counts of one request to a model.
pub(super) struct Usage {
    pub input: usize,
    pub output: usize,
    pub cached: usize,
}

impl<'a> Lines<'a> {
    pub fn new(session: &'a Session) -> Self {
        let rng = session.rng.fork(2);
        let now_ms = session.started_ms;
        Self { session, rng, text: String::new(), now_ms, parent: "null".into(), count: 0, context: 0 }
    }

    pub fn push(&mut self, line: fmt::Arguments<'_>) {
        writeln!(self.text, "{line}").unwrap();
        self.count += 1;
    }

    /// Advances the clock and gives the new time. A large session takes shorter steps, so that it lasts hours at most.
    pub fn tick(&mut self) -> String {
        let longest = (10_000_000_000 / self.session.size.max(1)).clamp(2, 20_000);
        self.now_ms += 1 + self.rng.skewed(longest as usize) as i64;
        format_iso(self.now_ms)
    }

    pub fn usage(&mut self) -> Usage {
        let usage =
            Usage { input: 3 + self.rng.skewed(4095), output: 40 + self.rng.skewed(1023), cached: self.context };
        self.context = (self.context + usage.input + usage.output) % 180_000;
        usage
    }
}

/// `text` as a JSON string.
pub(super) fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("strings serialise")
}

/// The instructions that an agent repeats at the start of every session, shortened for a small one.
pub(super) fn instructions(session: &Session, len: usize) -> String {
    quote(&prose(&mut Rng::new(session.agent as u64), len.min(session.size as usize / 16)))
}
