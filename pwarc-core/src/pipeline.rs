//! Parallel work whose results arrive in order, within a memory budget.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use crate::{Cancelled, Control};

/// Jobs that may wait for each worker, however little they weigh.
const QUEUE_PER_THREAD: usize = 256;

/// Runs jobs on worker threads and hands their results over in the order of the jobs.
///
/// The job iterator and the sink both run on the calling thread, so neither has to be `Send`.
///
/// ```
/// use pwarc_core::{Cancelled, Control, Pipeline};
///
/// let mut squares = Vec::new();
/// let square = |job: u64| Ok::<_, Cancelled>(job * job);
/// Pipeline::new(&Control::new()).map(1..=4, square, |result| Ok(squares.push(result)))?;
/// assert_eq!(squares, [1, 4, 9, 16]);
/// # Ok::<(), Cancelled>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Pipeline<'a> {
    control: &'a Control,
    budget: u64,
}

impl<'a> Pipeline<'a> {
    /// A pipeline with the threads and cancel flag of `control`, and 16 MiB in flight for each thread.
    pub fn new(control: &'a Control) -> Self {
        Self { control, budget: 16 << 20 }
    }

    /// Takes no further job while those not yet sunk weigh `bytes` for each thread.
    #[must_use]
    pub fn budget_per_thread(self, bytes: u64) -> Self {
        Self { budget: bytes, ..self }
    }

    /// Calls `work` on each job and `sink` on each result, for jobs and results that hold little memory. Up to 256 wait
    /// for each thread.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn map<J: Send, R: Send, E: Send + From<Cancelled>>(
        self,
        jobs: impl IntoIterator<Item = J>,
        work: impl Fn(J) -> Result<R, E> + Sync,
        sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        self.run(jobs.into_iter().map(Ok), |_| 0, || (), |(), job| work(job), sink)
    }

    /// Calls `work` on each job and `sink` on each result. `weigh` gives the bytes that a job holds until its result is
    /// sunk, and `init` makes the state that one worker reuses. A lone job, or a lone thread, starts no thread.
    ///
    /// # Errors
    /// The first error in job order, after every earlier result has been sunk; or [`Cancelled`].
    pub fn run<J: Send, S, R: Send, E: Send + From<Cancelled>>(
        self,
        jobs: impl IntoIterator<Item = Result<J, E>>,
        weigh: impl Fn(&J) -> u64,
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, J) -> Result<R, E> + Sync,
        mut sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut jobs = jobs.into_iter().fuse();
        let head: Vec<_> = jobs.by_ref().take(if self.control.threads() > 1 { 2 } else { 0 }).collect();
        let parallel = head.len() == 2;
        let mut jobs = head.into_iter().chain(jobs);
        if parallel {
            return self.run_parallel(jobs, weigh, &init, &work, sink);
        }
        let mut state = None;
        jobs.try_for_each(|job| {
            self.control.check()?;
            sink(work(state.get_or_insert_with(&init), job?)?)
        })
    }

    fn run_parallel<J: Send, S, R: Send, E: Send + From<Cancelled>>(
        self,
        mut jobs: impl Iterator<Item = Result<J, E>>,
        weigh: impl Fn(&J) -> u64,
        init: &(impl Fn() -> S + Sync),
        work: &(impl Fn(&mut S, J) -> Result<R, E> + Sync),
        mut sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let threads = self.control.threads();
        let budget = self.budget.max(1).saturating_mul(threads as u64);
        let (send_job, take_job) = mpsc::channel::<(J, mpsc::SyncSender<thread::Result<Result<R, E>>>)>();
        let (take_job, stopped) = (Mutex::new(take_job), AtomicBool::new(false));
        let worker = || {
            let mut state = None;
            let next = || take_job.lock().ok()?.recv().ok().filter(|_| !stopped.load(Ordering::Relaxed));
            while let Some((job, reply)) = next() {
                let result = catch_unwind(AssertUnwindSafe(|| work(state.get_or_insert_with(init), job)));
                // Nobody listens once an earlier job has failed.
                let _ = reply.send(result);
            }
        };
        thread::scope(|scope| {
            // Both are dropped on every way out of this closure, which releases the workers.
            let (send_job, _stop) = (send_job, SetOnDrop(&stopped));
            let mut pending = VecDeque::new();
            let (mut in_flight, mut spawned, mut failure) = (0u64, 0, None);
            loop {
                while failure.is_none() && in_flight < budget && pending.len() / QUEUE_PER_THREAD < threads {
                    self.control.check()?;
                    match jobs.next() {
                        None => break,
                        Some(Err(error)) => failure = Some(error),
                        Some(Ok(job)) => {
                            let (weight, (reply, result)) = (weigh(&job).min(budget), mpsc::sync_channel(1));
                            in_flight = in_flight.saturating_add(weight);
                            pending.push_back((weight, result));
                            send_job.send((job, reply)).map_err(|_| Cancelled)?;
                            if spawned < threads {
                                scope.spawn(worker);
                                spawned += 1;
                            }
                        }
                    }
                }
                let Some((weight, result)) = pending.pop_front() else { return failure.map_or(Ok(()), Err) };
                let result = result.recv().map_err(|_| Cancelled)?.unwrap_or_else(|panic| resume_unwind(panic));
                self.control.check()?;
                sink(result?)?;
                in_flight = in_flight.saturating_sub(weight);
            }
        })
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
