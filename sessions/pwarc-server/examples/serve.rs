//! Serves this machine's sessions until Enter is pressed, and reports each archiving pass.

use pwarc_server::{CancelFlag, Control, Environment, Event, Server, Store, StoreOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = std::env::home_dir().ok_or("no home folder")?;
    let environment = Environment::new(home, std::env::current_dir()?).with_vars(std::env::vars_os());
    let stop = CancelFlag::default();
    let control = Control::new().with_cancel(stop.clone());

    let server = Server::bind(Store::open(&environment, &StoreOptions::new(), &control)?, 0)?;
    println!("Open {} and press Enter here to stop.", server.url());
    std::thread::spawn(move || {
        let _ = std::io::stdin().read_line(&mut String::new());
        stop.cancel();
    });
    server.run(&control, |event| match event {
        Event::Planned { status, .. } => println!("The next pass would take {} sessions.", status.candidates.len()),
        Event::Archived(report) => println!("Archived {} sessions.", report.archived.len()),
        Event::Failed(error) => eprintln!("{}", error.to_string().escape_debug()),
        _ => {}
    })?;
    Ok(())
}
