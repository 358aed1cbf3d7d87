//! All that JavaScript sees of this crate. `js/native.ts` declares it, and `js/call.ts` drives it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use napi::Status;
use napi::bindgen_prelude::{Buffer, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;
use pwarc_core::{CancelFlag, Control, Crc32};

use crate::failure::Failure;
use crate::inbox::{Inbox, Part};
use crate::job::{Held, Job, Outcome};
use crate::progress::Meter;

/// The stack of a call's thread, which is that of a program's main thread.
const STACK_BYTES: usize = 8 << 20;

/// Something that stays open between calls, such as a package or a store.
#[napi]
pub struct Handle {
    held: Option<Held>,
    /// The flag of the call that opened it, which its requests to a server go on watching.
    cancel: CancelFlag,
}

#[napi]
impl Handle {
    /// Lets go of it, and ends the aborted reads that still wait for a server.
    #[napi(catch_unwind)]
    pub fn close(&mut self) {
        self.held = None;
        self.cancel.cancel();
    }
}

/// One call, from the sending of its request to the taking of its reply.
#[napi]
#[derive(Default)]
pub struct Call {
    inbox: Arc<Inbox>,
    meter: Arc<Meter>,
    /// The part that JavaScript is sending.
    draft: Vec<u8>,
    /// Where the outcome arrives, from the start of the call until it is collected.
    running: Option<mpsc::Receiver<Outcome>>,
    outcome: Outcome,
}

#[napi]
impl Call {
    /// A call that has not started.
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Copies `bytes` to the end of the part that is being sent.
    #[napi(catch_unwind)]
    pub fn append(&mut self, bytes: &[u8]) -> napi::Result<()> {
        self.draft.try_reserve(bytes.len()).map_err(|error| napi::Error::from_reason(error.to_string()))?;
        self.draft.extend_from_slice(bytes);
        Ok(())
    }

    /// Hands the part to the work, under `name`.
    #[napi(catch_unwind)]
    pub fn deliver(&mut self, name: String, media_type: Option<String>) {
        self.inbox.put(name, Some(Part { bytes: std::mem::take(&mut self.draft), media_type }));
    }

    /// Tells the work that there is no part called `name`.
    #[napi(catch_unwind)]
    pub fn decline(&self, name: String) {
        self.inbox.put(name, None);
    }

    /// Starts the call `name`, whose request has been delivered. `notify` gets the name of each further part that the
    /// work waits for, and `null` when it has ended.
    #[napi(catch_unwind)]
    pub fn start(
        &mut self,
        name: String,
        target: Option<&Handle>,
        notify: Function<Option<String>, ()>,
    ) -> napi::Result<()> {
        let notify = notify.build_threadsafe_function::<Option<String>>().build()?;
        let target = target.and_then(|handle| handle.held.clone());
        let inbox = self.inbox.clone();
        let control = Control::new().with_cancel(inbox.cancel_flag()).with_progress(self.meter.clone());
        let (sender, receiver) = mpsc::channel();
        let work = move || {
            let ask = |part| {
                // This fails if the worker thread that made the call has ended, and nobody will answer then.
                if notify.call(Some(part), ThreadsafeFunctionCallMode::NonBlocking) != Status::Ok {
                    inbox.cancel();
                }
            };
            let run = || Outcome::from(Job::new(control, target, &inbox, &ask).and_then(|job| job.run(&name)));
            let outcome = catch_unwind(AssertUnwindSafe(run));
            // If the call is gone, so is everyone who could want its outcome.
            let _ = sender.send(outcome.unwrap_or_else(|panic| Err(Failure::of_panic(&*panic)).into()));
            notify.call(None, ThreadsafeFunctionCallMode::NonBlocking);
        };
        std::thread::Builder::new().name("pwarc".into()).stack_size(STACK_BYTES).spawn(work)?;
        self.running = Some(receiver);
        Ok(())
    }

    /// Makes the work stop at its next check.
    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.inbox.cancel();
    }

    /// How far the work is, as JSON, or `null` if it has not begun a stage.
    #[napi(catch_unwind)]
    pub fn progress(&self) -> Option<String> {
        serde_json::to_string(&self.meter.read()?).ok()
    }

    /// The next piece of the outcome, or `null` after the last.
    #[napi(catch_unwind)]
    pub fn next_piece(&mut self) -> Option<String> {
        if let Some(outcome) = self.running.as_ref().and_then(|running| running.try_recv().ok()) {
            self.running = None;
            self.outcome = outcome;
        }
        self.outcome.pieces.pop_front()
    }

    /// The bytes that came with the outcome.
    #[napi(catch_unwind)]
    pub fn take_bytes(&mut self) -> Option<Buffer> {
        self.outcome.bytes.take().map(Buffer::from)
    }

    /// What the call has opened.
    #[napi(catch_unwind)]
    pub fn take_handle(&mut self) -> Option<Handle> {
        self.outcome.opened.take().map(|opened| Handle { held: Some(opened), cancel: self.inbox.cancel_flag() })
    }
}

/// Stops the work of a worker thread that is terminated in the middle of a call.
impl Drop for Call {
    fn drop(&mut self) {
        if self.running.is_some() {
            self.inbox.cancel();
        }
    }
}

/// The CRC-32 of `bytes`.
#[napi(catch_unwind)]
pub fn checksum(bytes: &[u8]) -> u32 {
    Crc32::of(bytes)
}
