//! Writes the chats of a backup that mention a word to a new backup, without keys.
//!
//! `cargo run -p chatbox-backup --example share -- backup.zip WORD shared.zip`

use chatbox_backup::{Backup, Control, Existing, ExportOptions, Item, convert, to_file};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, word, output] = &arguments[..] else { return Err("usage: share BACKUP WORD OUTPUT".into()) };
    let control = Control::new();
    let word = word.to_lowercase();
    let backup = Backup::open(input, &control)?;

    let mut found = Vec::new();
    for listing in backup.chats() {
        let json = backup.chat(listing.id)?.unwrap_or_default();
        if String::from_utf8_lossy(&json).to_lowercase().contains(&word) {
            println!("{}", listing.name().escape_debug());
            found.push(listing.id);
        }
    }

    let options = ExportOptions::new().items(&[Item::Conversations]).only_chats(found);
    let exported = to_file(output, Existing::Refuse, &control, |out| convert(&backup, out, &options, &control))?;
    for warning in &exported.warnings {
        eprintln!("warning: {warning}");
    }
    println!("{} chats and {} attachments in {output}", exported.chats, exported.resources);
    Ok(())
}
