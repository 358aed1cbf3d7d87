//! Making one file call, so that the hook sees it and its error says what was attempted.

use std::io;

use crate::Control;
use crate::hook::Call;

/// A failed file call: what was attempted, and the system's own error.
#[derive(Debug, thiserror::Error)]
#[error("cannot {call}: {source}")]
struct CallError {
    call: String,
    source: io::Error,
}

/// Shows `call` to the hook, and then runs `action`. An error keeps its kind, and its message names the call.
pub(super) fn run<T>(control: &Control, call: Call<'_>, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let allowed = control.hook.as_ref().map_or(Ok(()), |hook| hook.before(call));
    allowed
        .and_then(|()| action())
        .map_err(|source| io::Error::new(source.kind(), CallError { call: call.to_string(), source }))
}
