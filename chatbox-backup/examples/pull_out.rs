//! Checks a backup and lists its chats, or copies one of them into a backup of its own, without keys.
//!
//! `cargo run -p chatbox-backup --example pull_out -- BACKUP [CHAT_ID NEW_BACKUP]`

use chatbox_backup::{Backup, ExportOptions, Item, convert, to_file};
use pwarc_core::Control;
use pwarc_core::fs::Existing;
use pwarc_core::names::printable;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (arguments, control) = (std::env::args().skip(1).collect::<Vec<_>>(), Control::new());
    let backup = Backup::open(arguments.first().ok_or("usage: pull_out BACKUP [CHAT_ID NEW_BACKUP]")?, &control)?;

    if let [_, id, path] = arguments.as_slice() {
        let options = ExportOptions::new().items(&[Item::Conversations]).pick_chat(id);
        let written = to_file(path, Existing::Refuse, &control, |out| convert(&backup, out, &options, &control))?;
        println!("wrote {path} with {} images and attachments", written.resources);
        return Ok(());
    }
    for chat in backup.chats() {
        let name = chat.record.get("name").and_then(|name| name.as_str_lossy()).unwrap_or_default();
        println!("{}", printable(&format!("{}  {name}", chat.id)));
    }
    for damage in backup.verify(&control)?.damage {
        println!("damaged: {damage}");
    }
    Ok(())
}
