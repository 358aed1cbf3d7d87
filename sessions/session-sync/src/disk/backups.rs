//! Where one machine keeps the backups of one project, below its state folder.

pub const ROOT: &str = "backups";

// Each of the following folders holds files, which a later backup of the same name replaces.

/// The local file before its latest replacement.
pub const LOCAL: &str = "backups/local";
/// The mirror's file before its latest replacement.
pub const MIRROR: &str = "backups/mirror";
/// Tombstones that were cleared.
pub const TOMBSTONES: &str = "backups/tombstones";

// Each of the following folders holds a subfolder for each session.

/// Copies that hold entries which a sync deleted.
pub const REMOVED: &str = "backups/removed";
/// Copies with a line that their successor has in another form, or that is not an entry.
pub const ALTERED: &str = "backups/altered";
/// A cloud service's conflict copies that were merged.
pub const COPIES: &str = "backups/copies";
/// The files of the latest conflict record that was dropped, each named after its file name ending.
pub const CONFLICTS: &str = "backups/conflicts";
