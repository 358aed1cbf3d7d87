//! What `export`, `convert` and `merge` share: the choice of items, the output, and the report.

use std::io::Write;

use anyhow::Result;
use chatbox_backup::{ExportOptions, Exported, Item};
use pwarc_any::Source;
use serde_json::json;

use crate::archive::{ArchiveOutput, note_parity};
use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
pub struct Writing {
    #[command(flatten)]
    output: ArchiveOutput,
    /// Also write the settings, without API keys. Importing those makes Chatbox erase the device's own keys
    #[arg(long, conflicts_with_all = ["include_keys", "items"])]
    settings: bool,
    /// Also write the settings, whole, with API keys and other credentials
    #[arg(long)]
    include_keys: bool,
    /// Write exactly these items [default: conversations,copilot]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    items: Vec<ItemName>,
    /// Write only this chat, and no copilots unless --items asks for them; may be repeated
    #[arg(long = "session", value_name = "ID")]
    sessions: Vec<String>,
    /// Keep every chat that is whole, also from a file that is cut short, and say what is left out
    #[arg(long)]
    pub skip_broken: bool,
    /// Accept that the chats of a legacy backup lose their images and attachments, which --blobs would keep
    #[arg(long)]
    without_images: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ItemName {
    #[value(alias = "settings")]
    Setting,
    #[value(alias = "keys")]
    Key,
    #[value(alias = "chats")]
    Conversations,
    #[value(alias = "copilots")]
    Copilot,
}

impl Writing {
    fn items(&self) -> Vec<Item> {
        let named = self.items.iter().map(|name| match name {
            ItemName::Setting => Item::Settings,
            ItemName::Key => Item::Keys,
            ItemName::Conversations => Item::Conversations,
            ItemName::Copilot => Item::Copilots,
        });
        let mut items: Vec<_> = named.collect();
        if items.is_empty() {
            items = pwarc_any::chatbox::default_items(!self.sessions.is_empty());
            items.extend((self.settings || self.include_keys).then_some(Item::Settings));
        }
        items.extend(self.include_keys.then_some(Item::Keys));
        items
    }

    /// Runs `write` on the output, and reports what it wrote.
    pub fn run(
        &self,
        inputs: &[Source],
        context: &Context,
        write: impl FnOnce(&mut dyn Write, &ExportOptions) -> Result<Exported, chatbox_backup::Error>,
    ) -> Result<Exit> {
        let options =
            ExportOptions::new().items(&self.items()).skip_broken(self.skip_broken).without_images(self.without_images);
        let options = self.sessions.iter().fold(options, ExportOptions::pick_chat);
        let destination = self.output.resolve(context)?.prepare(inputs, &context.archives)?;
        let exported = note_parity(destination.write(|out| Ok(write(out, &options)?), |_| Ok(()))?);
        let warnings: Vec<_> =
            exported.warnings.iter().map(ToString::to_string).chain(exported.remarks.clone()).collect();
        warnings.iter().for_each(|warning| ui::note(format_args!("warning: {warning}")));
        let contents = super::contents(exported.chats, exported.resources);
        ui::note(format_args!("{}: {contents}, {}", self.output.output.done(), ui::bytes(exported.bytes)));
        if exported.diverged > 0 {
            ui::note(format_args!(
                "{} diverged, and both versions are kept",
                ui::count(exported.diverged, "chat", "chats")
            ));
        }
        ui::note(self.about_settings(&exported));
        if context.json {
            ui::json(&json!({
                "items": super::names(&exported.items),
                "chats": exported.chats,
                "diverged": exported.diverged,
                "resources": exported.resources,
                "bytes": exported.bytes,
                "warnings": warnings,
            }))?;
        }
        Ok(Exit::Done)
    }

    fn about_settings(&self, exported: &Exported) -> &'static str {
        match (exported.items.contains(&Item::Settings), exported.items.contains(&Item::Keys)) {
            (true, true) => "it has the settings with their keys, so keep it private",
            (true, false) => "it has the settings without keys: Chatbox erases a device's keys when it imports it",
            _ if self.items().contains(&Item::Settings) => "there are no settings to write",
            _ => "settings are left out: --include-keys brings them whole, and --settings brings them without keys",
        }
    }
}
