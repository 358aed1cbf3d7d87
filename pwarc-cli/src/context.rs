//! What every command shares: the common options, the handling of Ctrl-C, and the exit status.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pwarc_core::{CancelFlag, Control};
use pwarc_io::place::Settings;

use crate::{progress, ui};

/// What shells expect of a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

static CHILD_HAS_TERMINAL: AtomicBool = AtomicBool::new(false);

/// Ignores Ctrl-C from now on, because it is meant for a program that we have started and are waiting for.
pub fn leave_ctrl_c_to_child() {
    CHILD_HAS_TERMINAL.store(true, Ordering::Relaxed);
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// It did what was asked.
    Done = 0,
    /// The answer is no: damage, no match, a conflict.
    Negative = 1,
    /// It could not run.
    Failed = 2,
}

impl Exit {
    /// `Done` if all is `well`, and else `Negative`.
    pub fn answer(well: bool) -> Self {
        if well { Self::Done } else { Self::Negative }
    }
}

pub struct Context {
    /// Threads, the progress bar and the flag that Ctrl-C sets.
    pub control: Control,
    /// `--json`.
    pub json: bool,
    /// The same control, with the secret keys and the credentials that archives may need.
    pub archives: pwarc_any::Context,
}

impl Context {
    pub fn new(json: bool, threads: Option<u16>, mut identities: Vec<OsString>) -> Self {
        let cancel = CancelFlag::default();
        let control = Control::new().with_threads(threads.unwrap_or(0).into()).with_cancel(cancel.clone());
        // The first signal lets the work clean up. A second one ends the process, in case the work is stuck in a read.
        // If the handler cannot be set, a signal simply kills the process, which every operation survives.
        let _ = ctrlc::set_handler(move || {
            if CHILD_HAS_TERMINAL.load(Ordering::Relaxed) {
                return;
            }
            if cancel.is_cancelled() {
                std::process::exit(INTERRUPTED.into());
            }
            cancel.cancel();
        });
        let control = control.with_progress(Arc::new(progress::Bar));
        if identities.is_empty() {
            identities.extend(std::env::var_os("PWARC_IDENTITY").filter(|value| !value.is_empty()));
        }
        let places = Settings::from_vars(std::env::vars_os());
        let archives = pwarc_any::Context::new(&control).identities(identities).places(places);
        Self { control, json, archives }
    }

    /// Prints the error, if there is one, and gives the exit status.
    pub fn finish(&self, result: anyhow::Result<Exit>) -> ExitCode {
        progress::clear();
        ExitCode::from(match result {
            Ok(exit) => exit as u8,
            Err(_) if ui::pipe_closed() => Exit::Done as u8,
            Err(_) if self.control.check().is_err() => {
                ui::note("interrupted");
                INTERRUPTED
            }
            Err(error) => report(&error) as u8,
        })
    }
}

/// Prints `error` with its hint, and says what it means for the exit status.
pub fn report(error: &anyhow::Error) -> Exit {
    let (exit, hint) = crate::explain(error);
    ui::note(format_args!("error: {}", describe(error)));
    if let Some(hint) = hint {
        ui::note(format_args!("hint: {hint}"));
    }
    exit
}

/// The library's error that `error` was made from, if that is a `T`.
pub fn cause<T: std::error::Error + Send + Sync + 'static>(error: &anyhow::Error) -> Option<&T> {
    error.downcast_ref().or_else(|| error.downcast_ref::<pwarc_any::Error>()?.downcast_ref())
}

/// `error` with its causes. The libraries' messages already include their cause, which is then not repeated.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
