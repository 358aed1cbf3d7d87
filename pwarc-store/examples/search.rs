//! Searches this user's live and archived sessions: `cargo run -p pwarc-store --example search TEXT`.

use std::env;

use agent_session::places::Environment;
use pwarc_core::{Control, names::printable};
use pwarc_store::{Query, Store, StoreOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = env::args().nth(1).ok_or("give the text to search for")?;
    let home = env::home_dir().ok_or("no home folder")?;
    let (environment, control) =
        (Environment::new(home, env::current_dir()?).with_vars(env::vars_os()), Control::new());
    let store = Store::open(&environment, &StoreOptions::new(), &control)?;
    for found in store.search(&Query::new(text).max_hits(1), &control)?.matches {
        println!("{}  {}", printable(&found.session.key()), printable(&found.hits[0].snippet));
    }
    Ok(())
}
