//! Getting the stored bytes of blocks in few reads, because each read of a remote source is a request.
//!
//! Work on many entries first announces their blocks in a plan, which groups neighbours into windows. A window is
//! fetched in one read when the first of its blocks is needed, and is dropped once all of them have been handed out.
//! Any other block is read on its own.

use std::collections::{HashSet, VecDeque};
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pwarc_core::{ReadAt, Span};

use crate::source::read_span;

/// A window takes no further block once it is this long.
const WINDOW_LEN: u64 = 4 << 20;
/// A block of up to this size is fetched in one read, and a larger one in pieces of this size.
pub(super) const LONGEST_READ: u64 = 16 << 20;
/// A window goes on across this many unwanted bytes, or across as many as the next block has.
const SMALL_GAP: u64 = 32 << 10;
/// How many windows a thread looks ahead for one to fetch, in place of waiting for another thread's read.
const LOOK_AHEAD: usize = 3;
/// How many windows a plan keeps. This bounds its memory when some of its blocks are never asked for.
const MAX_WINDOWS_KEPT: usize = 8;

/// Locks `mutex`. A panic elsewhere leaves nothing half changed behind the locks of this module and its neighbours.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A source, and the plans of all work that is reading from it now.
pub(crate) struct Fetcher<S> {
    source: Arc<S>,
    plans: Mutex<Vec<Arc<Plan>>>,
}

impl<S: ReadAt> Fetcher<S> {
    pub fn new(source: Arc<S>) -> Self {
        Self { source, plans: Mutex::default() }
    }

    pub fn source(&self) -> &S {
        &self.source
    }

    /// Announces that the blocks at `spans` will be read, in about the order of the file.
    pub fn plan(&self, spans: impl Iterator<Item = Span>) -> FetchPlan<'_> {
        let plan = Arc::new(Plan::new(spans.collect()));
        lock(&self.plans).push(plan.clone());
        FetchPlan { plans: &self.plans, plan }
    }

    /// A reader of the block at `span`.
    pub fn block(&self, span: Span) -> StoredBytes<S> {
        let planned = lock(&self.plans).iter().find_map(|plan| Some((plan.window_of(span)?, plan.clone())));
        let source = self.source.clone();
        match planned.and_then(|(window, plan)| plan.take(window, span, &*source)) {
            Some((buffer, unread)) => StoredBytes { source, buffer, unread, unfetched: Span::first(0) },
            None => StoredBytes { source, buffer: Arc::default(), unread: 0..0, unfetched: span },
        }
    }
}

/// Keeps a plan in force until it is dropped.
#[must_use]
pub(crate) struct FetchPlan<'a> {
    plans: &'a Mutex<Vec<Arc<Plan>>>,
    plan: Arc<Plan>,
}

impl Drop for FetchPlan<'_> {
    fn drop(&mut self) {
        lock(self.plans).retain(|plan| !Arc::ptr_eq(plan, &self.plan));
    }
}

struct Plan {
    /// The windows, in the order of the file.
    windows: Vec<Window>,
    /// The numbers of the windows that were fetched last, oldest first.
    recent: Mutex<VecDeque<usize>>,
}

struct Window {
    span: Span,
    /// The lock is held while the window is being fetched.
    state: Mutex<WindowState>,
}

struct WindowState {
    was_fetched: bool,
    /// `None` before the fetch, after a failed one, and once the bytes have been dropped.
    bytes: Option<Arc<Vec<u8>>>,
    /// The offsets of the blocks that have not been handed out yet.
    waiting: HashSet<u64>,
}

impl Plan {
    fn new(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.is_empty() && span.len() <= LONGEST_READ);
        spans.sort_unstable();
        spans.dedup();
        let mut windows = Vec::new();
        let mut rest = &spans[..];
        while let Some(first) = rest.first() {
            let joins = |pair: &&[Span]| {
                let is_near = |gap| gap <= SMALL_GAP.max(pair[1].len());
                pair[0].end() - first.start() < WINDOW_LEN
                    && pair[1].start().checked_sub(pair[0].end()).is_some_and(is_near)
            };
            let (blocks, later) = rest.split_at(1 + rest.windows(2).take_while(joins).count());
            rest = later;
            if let [_, .., last] = blocks
                && let Ok(span) = Span::new(first.start(), last.end() - first.start())
            {
                let waiting = blocks.iter().map(|block| block.start()).collect();
                let state = WindowState { was_fetched: false, bytes: None, waiting };
                windows.push(Window { span, state: Mutex::new(state) });
            }
        }
        Self { windows, recent: Mutex::default() }
    }

    /// The number of the window that holds `span`.
    fn window_of(&self, span: Span) -> Option<usize> {
        let number = self.windows.partition_point(|window| window.span.end() < span.end());
        span.within(self.windows.get(number)?.span).ok().map(|_| number)
    }

    /// The bytes of window `number`, and the place of `span` in them. `None` if they are no longer there.
    fn take(&self, number: usize, span: Span, source: &impl ReadAt) -> Option<(Arc<Vec<u8>>, Range<usize>)> {
        let window = &self.windows[number];
        // If another thread is fetching this window, the time is better spent on a later one than on waiting.
        let mut candidates = (number..self.windows.len()).take(1 + LOOK_AHEAD);
        let free = candidates.find_map(|number| Some((number, self.windows[number].state.try_lock().ok()?)));
        let fetched_ahead = free.and_then(|(number, mut state)| self.fetch(number, &mut state, source));

        let mut state = lock(&window.state);
        let fetched = self.fetch(number, &mut state, source);
        state.waiting.remove(&span.start());
        let bytes = if state.waiting.is_empty() { state.bytes.take() } else { state.bytes.clone() };
        drop(state);

        fetched_ahead.into_iter().chain(fetched).for_each(|number| self.note_fetched(number));
        let start = (span.start() - window.span.start()) as usize;
        Some((bytes?, start..start + span.len() as usize))
    }

    /// Fetches window `number` and gives that number back, unless it has been fetched before.
    fn fetch(&self, number: usize, state: &mut WindowState, source: &impl ReadAt) -> Option<usize> {
        if state.was_fetched {
            return None;
        }
        state.was_fetched = true;
        // After a failure each block is read on its own, so that only the blocks that cannot be read report an error.
        state.bytes = read_span(source, self.windows[number].span).ok().map(Arc::new);
        Some(number)
    }

    /// Drops the bytes of the oldest window if too many are kept.
    fn note_fetched(&self, number: usize) {
        let oldest = {
            let mut recent = lock(&self.recent);
            recent.push_back(number);
            if recent.len() > MAX_WINDOWS_KEPT { recent.pop_front() } else { None }
        };
        if let Some(oldest) = oldest {
            lock(&self.windows[oldest].state).bytes = None;
        }
    }
}

/// The stored bytes of one block, as a [`BufRead`].
pub(crate) struct StoredBytes<S> {
    source: Arc<S>,
    /// Either a window, which other blocks share, or the piece of the block that was read last.
    buffer: Arc<Vec<u8>>,
    unread: Range<usize>,
    /// The part of the block that comes after `buffer`.
    unfetched: Span,
}

impl<S: ReadAt> BufRead for StoredBytes<S> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            // An idle cursor should not keep a whole window alive.
            self.buffer = Arc::default();
            self.unread = 0..0;
            if !self.unfetched.is_empty() {
                let (piece, later) = self.unfetched.split_first(self.unfetched.len().min(LONGEST_READ))?;
                self.buffer = Arc::new(read_span(&*self.source, piece)?);
                self.unread = 0..self.buffer.len();
                self.unfetched = later;
            }
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, len: usize) {
        self.unread.start = self.unread.end.min(self.unread.start + len);
    }
}

impl<S: ReadAt> Read for StoredBytes<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}
