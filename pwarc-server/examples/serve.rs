//! Serves the default session store until Enter is pressed: `cargo run -p pwarc-server --example serve`.

use std::{env, io, thread};

use agent_session::places::Environment;
use pwarc_core::time::{format_iso, to_millis};
use pwarc_core::{CancelFlag, Control};
use pwarc_server::{Event, Server};
use pwarc_store::{Store, StoreOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = env::home_dir().ok_or("no home folder")?;
    let environment = Environment::new(home, env::current_dir()?).with_vars(env::vars_os());
    let stop = CancelFlag::default();
    let control = Control::new().with_cancel(stop.clone());
    let server = Server::bind(Store::open(&environment, &StoreOptions::new(), &control)?, 0)?;
    println!("Open {}, and press Enter to stop.", server.url());
    thread::spawn(move || {
        let _ = io::stdin().read_line(&mut String::new());
        stop.cancel();
    });
    Ok(server.run(&control, |event| match event {
        Event::Planned { at, status } => {
            println!("{} sessions are due for archiving at {}", status.candidates.len(), format_iso(to_millis(at)));
        }
        Event::Archived(report) => println!("archived {} sessions", report.archived.len()),
        Event::Failed(error) => eprintln!("{error}"),
        _ => {}
    })?)
}
