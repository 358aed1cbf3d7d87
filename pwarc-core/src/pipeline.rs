//! Parallel work whose results arrive in order, within a memory budget.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::{fmt, thread};

use crate::{Cancelled, Control};

/// The most jobs that may wait for each worker, however little they weigh.
const QUEUE_PER_WORKER: usize = 256;

/// Runs jobs on worker threads, and hands their results to a sink in the order of the jobs.
///
/// The job iterator and the sink both run on the calling thread, so neither has to be `Send`. With one job or one
/// worker, no thread is started.
///
/// ```
/// use pwarc_core::{Cancelled, Control, Pipeline};
///
/// let mut lengths = Vec::new();
/// Pipeline::new(&Control::new())
///     .memory_per_worker(1 << 20)
///     .jobs(["one", "three"])
///     .weight(|word| word.len() as u64)
///     .worker_state(String::new)
///     .run(
///         |buffer, word| {
///             word.clone_into(buffer);
///             Ok::<_, Cancelled>(buffer.len())
///         },
///         |length| Ok(lengths.push(length)),
///     )?;
/// assert_eq!(lengths, [3, 5]);
/// # Ok::<(), Cancelled>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Pipeline<'a> {
    control: &'a Control,
    budget_per_thread: u64,
    memory_per_worker: u64,
}

impl<'a> Pipeline<'a> {
    /// A pipeline with the threads, memory budget and cancel flag of `control`.
    pub fn new(control: &'a Control) -> Self {
        Self { control, budget_per_thread: 16 << 20, memory_per_worker: 0 }
    }

    /// Sets how much the jobs in flight may [weigh](Jobs::weight) for each worker. The default is 16 MiB. A job is in
    /// flight from when it is taken from the iterator until the sink has returned.
    #[must_use]
    pub fn budget_per_thread(self, bytes: u64) -> Self {
        Self { budget_per_thread: bytes, ..self }
    }

    /// States how much memory one worker needs besides its jobs, such as the tables of a compressor. The default is 0.
    #[must_use]
    pub fn memory_per_worker(self, bytes: u64) -> Self {
        Self { memory_per_worker: bytes, ..self }
    }

    /// How many workers will run: as many as fit into the control's memory budget, each with its jobs in flight.
    pub fn workers(&self) -> usize {
        self.control.workers(self.memory_per_worker.saturating_add(self.budget_per_thread))
    }

    /// Takes the jobs to run.
    pub fn jobs<J, E>(self, jobs: impl IntoIterator<Item = J>) -> Jobs<'a, impl Iterator<Item = Result<J, E>>, J> {
        self.try_jobs(jobs.into_iter().map(Ok))
    }

    /// Like [`jobs`](Self::jobs), for an iterator that can fail, such as one that reads a file.
    pub fn try_jobs<I: IntoIterator<Item = Result<J, E>>, J, E>(self, jobs: I) -> Jobs<'a, I::IntoIter, J> {
        Jobs { pipeline: self, jobs: jobs.into_iter(), weight: Box::new(|_| 0) }
    }

    /// Short for [`jobs`](Self::jobs) and [`run`](Jobs::run), where jobs and results hold little memory.
    ///
    /// # Errors
    /// As for [`Jobs::run`].
    pub fn map<J: Send, R: Send, E: Send + From<Cancelled>>(
        self,
        jobs: impl IntoIterator<Item = J>,
        work: impl Fn(J) -> Result<R, E> + Sync,
        sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        self.jobs(jobs).run(work, sink)
    }
}

/// A [`Pipeline`] that has its jobs.
#[must_use = "nothing happens until `run` is called"]
pub struct Jobs<'a, I, J> {
    pipeline: Pipeline<'a>,
    jobs: I,
    weight: Box<dyn Fn(&J) -> u64 + 'a>,
}

impl<'a, I: Iterator<Item = Result<J, E>>, J: Send, E: Send + From<Cancelled>> Jobs<'a, I, J> {
    /// Sets how many bytes a job and its result hold while they are in flight. The default is 0, and then only their
    /// number is limited, to 256 for each worker.
    pub fn weight(self, weight: impl Fn(&J) -> u64 + 'a) -> Self {
        Self { weight: Box::new(weight), ..self }
    }

    /// Gives each worker a value from `new_state` that it keeps from job to job, such as a buffer or a compressor.
    pub fn worker_state<F: Fn() -> S + Sync, S>(self, new_state: F) -> JobsWithState<'a, I, J, F> {
        JobsWithState { jobs: self, new_state }
    }

    /// Calls `work` on each job, and `sink` on each result in the order of the jobs.
    ///
    /// # Errors
    /// The first error in job order, after the sink has had every earlier result; or [`Cancelled`].
    pub fn run<R: Send>(
        self,
        work: impl Fn(J) -> Result<R, E> + Sync,
        sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        self.worker_state(|| ()).run(|(), job| work(job), sink)
    }
}

impl<I, J> fmt::Debug for Jobs<'_, I, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").field("pipeline", &self.pipeline).finish_non_exhaustive()
    }
}

/// [`Jobs`] whose workers each keep a value from job to job.
#[derive(Debug)]
#[must_use = "nothing happens until `run` is called"]
pub struct JobsWithState<'a, I, J, F> {
    jobs: Jobs<'a, I, J>,
    new_state: F,
}

/// The channel on which a worker returns the result of one job, or its panic.
type Reply<R, E> = mpsc::SyncSender<thread::Result<Result<R, E>>>;

impl<I, J, E, F, S> JobsWithState<'_, I, J, F>
where
    I: Iterator<Item = Result<J, E>>,
    J: Send,
    E: Send + From<Cancelled>,
    F: Fn() -> S + Sync,
{
    /// Like [`Jobs::run`], and `work` also gets the state of its worker.
    ///
    /// # Errors
    /// As for [`Jobs::run`].
    pub fn run<R: Send>(
        self,
        work: impl Fn(&mut S, J) -> Result<R, E> + Sync,
        mut sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let Jobs { pipeline, jobs, weight } = self.jobs;
        let new_state = self.new_state;
        let work = |state: &mut Option<S>, job| work(state.get_or_insert_with(&new_state), job);

        // Threads pay off only if there is a second job, so look that far ahead.
        let mut jobs = jobs.fuse();
        let first: Vec<_> = jobs.by_ref().take(if pipeline.workers() > 1 { 2 } else { 0 }).collect();
        let is_parallel = first.len() == 2;
        let mut jobs = first.into_iter().chain(jobs);
        if is_parallel {
            return run_parallel(pipeline, jobs, &weight, work, sink);
        }
        let mut state = None;
        jobs.try_for_each(|job| {
            pipeline.control.check()?;
            sink(work(&mut state, job?)?)
        })
    }
}

fn run_parallel<J: Send, S, R: Send, E: Send + From<Cancelled>>(
    pipeline: Pipeline<'_>,
    mut jobs: impl Iterator<Item = Result<J, E>>,
    weight_of: &dyn Fn(&J) -> u64,
    work: impl Fn(&mut Option<S>, J) -> Result<R, E> + Sync,
    mut sink: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let workers = pipeline.workers();
    let budget = pipeline.budget_per_thread.max(1).saturating_mul(workers as u64);
    let (job_sender, job_receiver) = mpsc::channel::<(J, Reply<R, E>)>();
    let job_receiver = Mutex::new(job_receiver);
    let stopped = AtomicBool::new(false);
    let worker = || {
        let mut state = None;
        let next_job = || job_receiver.lock().ok()?.recv().ok().filter(|_| !stopped.load(Ordering::Relaxed));
        while let Some((job, reply)) = next_job() {
            let result = catch_unwind(AssertUnwindSafe(|| work(&mut state, job)));
            // Sending fails if an earlier job has failed, and then the result is not needed.
            let _ = reply.send(result);
        }
    };
    thread::scope(|scope| {
        // However this closure ends, dropping these two makes the workers skip the queued jobs and exit.
        let job_sender = job_sender;
        let _stop = SetOnDrop(&stopped);

        let mut pending = VecDeque::new();
        let mut in_flight = 0u64;
        let mut spawned = 0;
        let mut failure = None;
        loop {
            while failure.is_none() && in_flight < budget && pending.len() / QUEUE_PER_WORKER < workers {
                pipeline.control.check()?;
                match jobs.next() {
                    None => break,
                    Some(Err(error)) => failure = Some(error),
                    Some(Ok(job)) => {
                        let weight = weight_of(&job).min(budget);
                        let (reply, result) = mpsc::sync_channel(1);
                        in_flight = in_flight.saturating_add(weight);
                        pending.push_back((weight, result));
                        job_sender.send((job, reply)).map_err(|_| Cancelled)?;
                        if spawned < workers {
                            scope.spawn(worker);
                            spawned += 1;
                        }
                    }
                }
            }
            let Some((weight, result)) = pending.pop_front() else { return failure.map_or(Ok(()), Err) };
            let result = result.recv().map_err(|_| Cancelled)?.unwrap_or_else(|panic| resume_unwind(panic));
            pipeline.control.check()?;
            sink(result?)?;
            in_flight = in_flight.saturating_sub(weight);
        }
    })
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
