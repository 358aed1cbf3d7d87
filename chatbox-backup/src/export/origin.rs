//! What an export needs to know when its source is made of other backups.

use std::collections::HashSet;

use pwarc_core::json::{Object, Text};

use crate::Backup;
use crate::chat::references::Reference;
use crate::manifest::{Item, Manifest, ResourceEntry, Warning};

/// The backups behind a conversion or a merge. The new backup carries over their warnings and unknown fields.
pub trait Origin: Sync {
    /// The backups, in the order in which they were given.
    fn backups(&self) -> &[Backup];

    /// Whether the backups can supply `item`.
    fn has(&self, item: Item) -> bool;

    /// What the user should know about reading and joining the backups.
    fn remarks(&self) -> Vec<String>;

    /// The keys of `session-settings.json` that this crate does not know.
    fn unknown_keys(&self) -> Vec<Text<'static>>;

    /// The warnings of the backups that still hold. Those about missing resources are not among them, because the export
    /// finds these again.
    fn inherited_warnings(&self) -> Vec<Warning>;

    /// The unknown fields of a chat's entry in the manifest.
    fn session_extra(&self, id: &Text<'static>) -> Option<&Object<'static>>;

    /// The manifest entry of a storage key's content.
    fn resource(&self, key: &Text<'_>) -> Option<&ResourceEntry>;

    /// The resources that the manifest gives to the chat `id`, although none of their keys is among those `seen` in it.
    /// A later version of the app may refer to them from a field that this crate does not know.
    fn unreferenced_resources(&self, id: &Text<'static>, seen: &HashSet<&Text<'static>>) -> Vec<Reference<'static>>;

    /// The manifest of the first backup that has one.
    fn first_manifest(&self) -> Option<&Manifest> {
        self.backups().iter().find_map(Backup::manifest)
    }
}
