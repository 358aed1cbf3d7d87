//! The library's hints, in terms of this command's options.

use session_sync::{Hint, Level, Note};

/// A line for standard error.
pub struct Message {
    pub level: Level,
    pub text: String,
}

impl Message {
    pub fn new(level: Level, text: impl Into<String>) -> Self {
        Self { level, text: text.into() }
    }

    /// The text of `note` with its hint.
    pub fn of(note: &Note) -> Self {
        Self::new(note.level, with_hint(&note.text, note.hint))
    }
}

/// `text`, followed by what the user can type next.
pub fn with_hint(text: &str, hint: Option<Hint>) -> String {
    let next_step = match hint {
        Some(Hint::SetUp) => "run `pwarc sync init DIR` to set up a mirror",
        Some(Hint::ReplaceMirror) => "give --force to change it",
        Some(Hint::TrustProject) => "give --trust-project to use it",
        Some(Hint::ConfirmDeletions) => {
            "to delete on every machine, run the same sync again with --confirm-deletions within a day"
        }
        Some(Hint::ChooseSide) => "choose --local or --mirror",
        Some(Hint::DeleteOrBringBack) => {
            "resolve with --local to delete what is missing everywhere, or with --mirror to bring it back"
        }
        Some(Hint::Commit) => "look at `git status` in the mirror, then commit with `pwarc sync checkpoint`",
        _ => return text.to_owned(),
    };
    format!("{text}; {next_step}")
}
