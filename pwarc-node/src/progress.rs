//! The progress of a call. JavaScript looks at it from time to time, so that the work never waits for a callback.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use ts_rs::TS;

/// How far a call is. A call may have several stages, each with its own total.
#[derive(Clone, Serialize, TS)]
pub struct Progress {
    /// What is being done, such as `packing`.
    stage: String,
    /// The bytes of this stage that are done.
    done: u64,
    /// About how many bytes the stage has, or 0 if that is not known.
    total: u64,
}

#[derive(Default)]
pub struct Meter(Mutex<Option<Progress>>);

impl Meter {
    pub fn read(&self) -> Option<Progress> {
        self.current().clone()
    }

    fn current(&self) -> MutexGuard<'_, Option<Progress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl pwarc_core::Progress for Meter {
    fn begin(&self, stage: &str, total: u64) {
        *self.current() = Some(Progress { stage: stage.to_owned(), done: 0, total });
    }

    fn advance(&self, bytes: u64) {
        if let Some(progress) = &mut *self.current() {
            progress.done = progress.done.saturating_add(bytes);
        }
    }
}
