//! How the caller steers long work: threads, memory, progress and cancellation.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

/// The memory budget of a [`Control`] that was given none.
const DEFAULT_MEMORY: u64 = 2 << 30;

/// Receives progress reports, from any thread.
pub trait Progress: Send + Sync {
    /// A stage of about `total` bytes begins. 0 means that the total is not known.
    fn begin(&self, stage: &str, total: u64);

    /// `bytes` more of the stage are done.
    fn advance(&self, bytes: u64);
}

/// Asks work to stop. Clones share one flag.
#[derive(Debug, Clone, Default)]
pub struct CancelFlag(Arc<AtomicBool>);

impl CancelFlag {
    /// Makes the work fail with [`Cancelled`] at its next check.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The caller stopped the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

impl Cancelled {
    /// Whether `error` is a cancellation that travelled through a reader or writer.
    pub fn caused(error: &io::Error) -> bool {
        crate::cause::causes(error).any(|cause| cause.is::<Self>())
    }
}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::other(cancelled)
    }
}

/// How a long call runs. The default uses every core that fits into 2 GiB of memory, reports nothing and is never
/// cancelled. Clones are cheap.
#[derive(Clone, Default)]
pub struct Control {
    threads: Option<NonZero<usize>>,
    memory: Option<NonZero<u64>>,
    cancel: CancelFlag,
    progress: Option<Arc<dyn Progress>>,
    #[cfg(feature = "fs")]
    pub(crate) hook: Option<Arc<dyn crate::hook::Hook>>,
}

impl Control {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses at most `threads` workers; 0 means one for each core. Output does not depend on it.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: NonZero::new(threads), ..self }
    }

    /// Starts no more workers than fit into `bytes` of memory; 0 means the default of 2 GiB. One worker always runs,
    /// however much it needs. Output does not depend on the budget.
    #[must_use]
    pub fn with_memory(self, bytes: u64) -> Self {
        Self { memory: NonZero::new(bytes), ..self }
    }

    /// The control for one of `workers` that run at once and each start parallel work of their own. It has an equal
    /// share of the memory budget, so that together they stay within this one.
    #[must_use]
    pub fn shared_among(&self, workers: usize) -> Self {
        self.clone().with_memory((self.memory() / workers.max(1) as u64).max(1))
    }

    /// Stops when `cancel` is set.
    #[must_use]
    pub fn with_cancel(self, cancel: CancelFlag) -> Self {
        Self { cancel, ..self }
    }

    /// Reports to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// A copy that reports no progress. Use it for a step whose bytes the caller already counts.
    #[must_use]
    pub fn without_progress(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }

    /// Shows every file call to `hook` first, which may fail it.
    #[cfg(feature = "fs")]
    #[must_use]
    pub fn with_hook(self, hook: Arc<dyn crate::hook::Hook>) -> Self {
        Self { hook: Some(hook), ..self }
    }

    /// The number of workers to use, at least 1.
    pub fn threads(&self) -> usize {
        static CORES: OnceLock<NonZero<usize>> = OnceLock::new();
        let cores = || *CORES.get_or_init(|| std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN));
        self.threads.unwrap_or_else(cores).get()
    }

    /// The memory budget in bytes.
    pub fn memory(&self) -> u64 {
        self.memory.map_or(DEFAULT_MEMORY, NonZero::get)
    }

    /// How many workers that each need `memory_per_worker` bytes may run: at least 1, and at most
    /// [`threads`](Self::threads).
    pub fn workers(&self, memory_per_worker: u64) -> usize {
        (self.memory() / memory_per_worker.max(1)).clamp(1, self.threads() as u64) as usize
    }

    /// Checks the cancel flag.
    ///
    /// # Errors
    /// If it is set.
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancel.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Reports the start of a stage of about `total` bytes.
    pub fn begin(&self, stage: &str, total: u64) {
        if let Some(progress) = &self.progress {
            progress.begin(stage, total);
        }
    }

    /// Reports `bytes` as done, and checks the cancel flag.
    ///
    /// # Errors
    /// If it is set.
    pub fn advance(&self, bytes: u64) -> Result<(), Cancelled> {
        if let Some(progress) = &self.progress {
            progress.advance(bytes);
        }
        self.check()
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("threads", &self.threads)
            .field("memory", &self.memory())
            .field("cancel", &self.cancel)
            .finish_non_exhaustive()
    }
}
