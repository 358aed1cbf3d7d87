//! The data that JavaScript sends to a call: its request, and whatever the work asks for later.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use pwarc_core::{CancelFlag, Cancelled};

/// One piece of data.
pub struct Part {
    pub bytes: Vec<u8>,
    /// The type of a Chatbox blob that was given as bytes.
    pub media_type: Option<String>,
}

/// The parts that have arrived and have not been taken, by name. `None` is the answer that there is no such part.
#[derive(Default)]
pub struct Inbox {
    parts: Mutex<HashMap<String, Option<Part>>>,
    changed: Condvar,
    cancel: CancelFlag,
}

impl Inbox {
    pub fn put(&self, name: String, part: Option<Part>) {
        self.parts().insert(name, part);
        self.changed.notify_all();
    }

    /// Takes the part `name`. If it has not arrived, this calls `ask` with the name and waits.
    pub fn take(&self, name: &str, ask: &dyn Fn(String)) -> Result<Option<Part>, Cancelled> {
        if let Some(part) = self.parts().remove(name) {
            return Ok(part);
        }
        ask(name.to_owned());
        let is_waiting = |parts: &mut HashMap<String, _>| !parts.contains_key(name) && !self.cancel.is_cancelled();
        let mut parts = self.changed.wait_while(self.parts(), is_waiting).unwrap_or_else(PoisonError::into_inner);
        parts.remove(name).ok_or(Cancelled)
    }

    /// The flag that [`cancel`](Self::cancel) sets.
    pub fn cancel_flag(&self) -> CancelFlag {
        self.cancel.clone()
    }

    /// Cancels the work, and wakes the threads that wait for a part.
    pub fn cancel(&self) {
        // The lock keeps the flag from being set between a waiter's look at it and its going to sleep.
        let _parts = self.parts();
        self.cancel.cancel();
        self.changed.notify_all();
    }

    fn parts(&self) -> MutexGuard<'_, HashMap<String, Option<Part>>> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
