//! `pwarc serve`: the viewer page, the HTTP API and automatic archiving.

use anyhow::Result;
use pwarc_core::time::to_millis;
use pwarc_server::{Event, Server};
use serde_json::json;

use super::{Places, minute, sessions, warn};
use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
#[command(
    after_help = "It prints an address to open, which also serves the HTTP API. Every six hours it archives what \
`pwarc sessions archive` would. To turn that off, put {\"autoArchive\": false} into config/settings.json in the store."
)]
pub struct Command {
    /// The port to listen on, at 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    places: Places,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = self.places.open(context)?;
        let settings = store.root().join("config").join("settings.json");
        let server = Server::bind(store, self.port.unwrap_or(0))?;
        ui::note("open this address in a browser, and keep it private; Ctrl-C stops the server");
        if context.json {
            ui::json(&json!({ "url": server.url(), "port": server.address().port(), "token": server.token() }))?;
        } else {
            ui::lines([server.url()])?;
        }
        // The hint is given once, with the first pass that is planned.
        let mut settings = Some(settings);
        server.run(&context.control, |event| {
            announce(&event);
            if let Some(file) = settings.take_if(|_| matches!(event, Event::Planned { .. })) {
                ui::note(format_args!("hint: {{\"autoArchive\": false}} in {} turns that off", file.display()));
            }
        })?;
        Ok(Exit::Done)
    }
}

fn announce(event: &Event<'_>) {
    match event {
        Event::Planned { at, status } => {
            let due = &status.candidates;
            let settings = status.settings;
            let agents: Vec<_> = settings.archive_agents().into_iter().map(|agent| agent.title()).collect();
            warn(&status.problems);
            ui::note(format_args!(
                "automatic archiving runs at {} UTC, and takes the sessions of {} older than {} days or larger than {} MiB: \
                 now {}, {}",
                minute(to_millis(*at)),
                agents.join(", "),
                settings.archive_age_days,
                settings.max_live_size_mb,
                sessions(due.len()),
                ui::bytes(due.iter().map(|session| session.size).sum()),
            ));
        }
        Event::Archived(report) => {
            let moved = sessions(report.removed);
            let skipped = report.skipped.len();
            ui::note(format_args!("automatic archiving moved {moved} into packages, and skipped {skipped}"));
            super::report_left_behind(&report.left_behind);
            report.failed.iter().for_each(|failure| ui::note(format_args!("error: {}", failure.error)));
        }
        Event::Off => ui::note("automatic archiving is off"),
        Event::Failed(error) => ui::note(format_args!("error: automatic archiving: {error}")),
        _ => {}
    }
}
