//! Shows what a sync of the project in the working directory would do, and does it if you agree.
//!
//! `cargo run -p session-sync --example ask_first`, once `pwarc sync init` or `SetUp` has named a mirror.

use session_sync::{Control, Environment, Options, Report, Syncer};

fn show(report: &Report) {
    for change in &report.changes {
        println!("{}: {}", change.action, change.file.escape_debug());
    }
    for note in &report.notes {
        println!("{}: {}", note.level, note.text.escape_debug());
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = std::env::home_dir().ok_or("there is no home folder")?;
    let environment = Environment::new(home, std::env::current_dir()?).with_vars(std::env::vars_os());
    let syncer = Syncer::open(&environment, &Control::new())?;

    let plan = syncer.sync(&Options::new().dry_run(true))?;
    show(&plan);
    if plan.changes.is_empty() {
        println!("{} sessions are in sync", plan.unchanged);
        return Ok(());
    }
    println!("Go ahead? [y/N]");
    if std::io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim() == "y") {
        show(&syncer.sync(&Options::new())?);
    }
    for conflict in syncer.conflicts()? {
        println!("conflict {}: {}", conflict.id, conflict.reason.escape_debug());
    }
    Ok(())
}
