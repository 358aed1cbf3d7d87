//! The progress bar, which shows only on a terminal and only once the work has taken a while.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use pwarc_core::Progress;

const PATIENCE: Duration = Duration::from_millis(300);

/// The current stage's bar, and when it began.
static STAGE: Mutex<Option<(ProgressBar, Instant)>> = Mutex::new(None);

fn stage() -> MutexGuard<'static, Option<(ProgressBar, Instant)>> {
    STAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Bar;

impl Progress for Bar {
    fn begin(&self, name: &str, total: u64) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let template = if total == 0 { "{msg} {bytes}" } else { "{msg} {wide_bar} {bytes}/{total_bytes} {eta}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        clear();
        *stage() = Some((bar.with_style(style).with_message(name.to_owned()), Instant::now()));
    }

    fn advance(&self, bytes: u64) {
        if let Some((bar, began)) = &*stage() {
            if bar.is_hidden() && began.elapsed() > PATIENCE {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(bytes);
        }
    }
}

/// Takes the bar off the screen until the next stage.
pub fn clear() {
    if let Some((bar, _)) = stage().take() {
        bar.finish_and_clear();
    }
}

/// Runs `print` with the bar out of its way.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    match &*stage() {
        Some((bar, _)) => bar.suspend(print),
        None => print(),
    }
}
