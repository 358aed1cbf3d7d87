//! Automatic archiving.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use pwarc_core::Control;
use pwarc_store::{ArchiveOptions, ArchiveReport, Error, ErrorKind, Result, Settings, Status, Store};

use crate::server::POLL;

/// How often the settings are read.
const TICK: Duration = Duration::from_millis(500);

/// News of automatic archiving.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The next pass has its time. This comes at the start, after each pass, and when the settings change.
    Planned {
        /// When it runs.
        at: SystemTime,
        /// What it would take if it ran now, and by which settings.
        status: &'a Status,
    },
    /// The settings turn it off.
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
    pub fn next(&self) -> Option<SystemTime> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the passes until `control` is cancelled. Changed settings start the interval anew, so that every pass has
    /// been announced one interval before, with the settings that it uses.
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

    fn plan(
        &self,
        settings: Result<Settings>,
        store: &Store,
        control: &Control,
        report: &mut impl FnMut(Event<'_>),
    ) -> Result<()> {
        let hours = settings.as_ref().ok().filter(|now| now.auto_archive).map(|now| now.auto_archive_interval_h);
        let next =
            hours.and_then(|hours| SystemTime::now().checked_add(Duration::try_from_secs_f64(hours * 3600.0).ok()?));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = next;
        settings?;
        match next {
            Some(at) => report(Event::Planned { at, status: &store.status(control)? }),
            None => report(Event::Off),
        }
        Ok(())
    }
}
