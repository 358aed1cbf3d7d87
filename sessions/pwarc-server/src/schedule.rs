//! Automatic archiving.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use pwarc_core::Control;
use pwarc_store::{ArchiveOptions, ArchiveReport, Error, ErrorKind, Result, Settings, Status, Store};

use crate::work::POLL;

/// How often the settings are read.
const TICK: Duration = Duration::from_millis(500);

/// Something that happened in automatic archiving.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The next pass has been scheduled. This comes at the start, after each pass, and when the settings change.
    Planned {
        /// When it runs.
        at: SystemTime,
        /// The settings, and the sessions that the pass would take if it ran now.
        status: &'a Status,
    },
    /// The settings turn automatic archiving off.
    Off,
    /// A pass has run.
    Archived(&'a ArchiveReport),
    /// A pass failed, or none can run until the settings can be read.
    Failed(&'a Error),
}

/// The time of the next pass, if there is one.
#[derive(Debug, Default)]
pub(crate) struct Schedule(Mutex<Option<SystemTime>>);

impl Schedule {
    /// When the next pass runs.
    pub fn next(&self) -> Option<SystemTime> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the passes until `control` is cancelled. A change of the settings restarts the interval, so that every
    /// pass is announced one whole interval ahead, with the settings that it will use.
    pub fn run(&self, store: &Store, control: &Control, mut report: impl FnMut(Event<'_>)) {
        let mut announced: Option<Result<Settings, String>> = None;
        while control.check().is_ok() {
            let settings = store.settings(control);
            let seen = Some(settings.as_ref().copied().map_err(Error::to_string));
            let outcome = if seen != announced {
                announced = seen;
                self.plan(settings, store, control, &mut report)
            } else if self.next().is_some_and(|at| at <= SystemTime::now()) {
                announced = None;
                store.archive(&ArchiveOptions::new(), control).map(|archived| report(Event::Archived(&archived)))
            } else {
                Ok(())
            };
            if let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::Cancelled) {
                report(Event::Failed(&error));
            }
            let waited = Instant::now();
            while waited.elapsed() < TICK && control.check().is_ok() {
                std::thread::sleep(POLL);
            }
        }
    }

    /// Schedules the next pass, or none if the settings forbid it or cannot be read, and reports that.
    fn plan(
        &self,
        settings: Result<Settings>,
        store: &Store,
        control: &Control,
        report: &mut impl FnMut(Event<'_>),
    ) -> Result<()> {
        let active = settings.as_ref().ok().filter(|settings| settings.auto_archive);
        let interval = active.and_then(|on| Duration::try_from_secs_f64(on.auto_archive_interval_h * 3600.0).ok());
        let next = interval.and_then(|interval| SystemTime::now().checked_add(interval));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = next;
        settings?;
        match next {
            Some(at) => report(Event::Planned { at, status: &store.status(control)? }),
            None => report(Event::Off),
        }
        Ok(())
    }
}
