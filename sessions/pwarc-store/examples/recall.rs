//! Finds where a text came up in live and archived sessions, and prints the reply that followed.
//!
//! `cargo run -p pwarc-store --example recall -- "pump schedule"`

use agent_session::{Branch, Role, places::Environment};
use pwarc_store::Control;
use pwarc_store::{Query, Store, StoreOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::env::args().nth(1).ok_or("usage: recall TEXT")?;
    let home = std::env::home_dir().ok_or("no home folder")?;
    let environment = Environment::new(home, std::env::current_dir()?).with_vars(std::env::vars_os());
    let control = Control::new();
    let store = Store::open(&environment, &StoreOptions::new(), &control)?;

    let found = store.search(&Query::new(text).max_hits(1), &control)?;
    for problem in &found.problems {
        eprintln!("not searched: {}", problem.error.to_string().escape_debug());
    }
    for found in found.matches.iter().take(5) {
        let hit = &found.hits[0];
        println!("{}\n  {}: {}", found.session.key().escape_debug(), hit.role, hit.snippet.escape_debug());
        let conversation = store.conversation(&found.session, &control)?;
        let Some(index) = conversation.index_of(Branch::All, hit.offset) else { continue };
        for message in conversation.messages(Branch::All, index + 1) {
            let message = message?;
            if let (Role::Assistant, Some(text)) = (message.role, message.texts().next()) {
                println!("  reply: {}", text.lines().next().unwrap_or_default().escape_debug());
                break;
            }
        }
    }
    Ok(())
}
