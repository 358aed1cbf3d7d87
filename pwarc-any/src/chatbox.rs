//! Chatbox backups.

use std::path::Path;

use chatbox_backup::{Backup, Item};

use crate::{Access, Context, Error, Findings, Problem, Result, Source};

/// Reads the index of the backup in `source`.
///
/// # Errors
/// As for [`Backup::from_source`].
pub fn from_source(source: Source) -> Result<Backup> {
    let name = source.name.clone();
    Ok(Backup::from_source(source).map_err(|error| Error::about(error, &name))?.named(name))
}

/// Opens a backup without keeping its file open, so that any number can be merged and the output may replace one. With
/// `salvage`, a damaged one opens with whatever is whole.
///
/// # Errors
/// As for [`Source::open`], and [`Backup::from_source`] or [`Backup::salvage`].
pub fn open_input(address: &Path, salvage: bool, context: &Context) -> Result<(Backup, Source)> {
    if !salvage {
        let source = Source::open(address, Access::OneOfMany, context)?;
        return Ok((from_source(source.clone())?, source));
    }
    let source = Source::open(address, Access::Salvage, context)?;
    let backup =
        Backup::salvage(source.clone(), &context.control).map_err(|error| Error::about(error, &source.name))?;
    Ok((backup.named(&source.name), source))
}

/// The items to write if the user names none. Someone who picks single chats does not mean to share their copilots.
pub fn default_items(picks_chats: bool) -> Vec<Item> {
    if picks_chats { vec![Item::Conversations] } else { vec![Item::Conversations, Item::Copilots] }
}

pub(crate) fn verify(source: Source, context: &Context) -> Result<Findings> {
    let report = from_source(source)?.verify(&context.control)?;
    let problem = |damage: &chatbox_backup::Error| Problem {
        entry: damage.entry().map(String::from),
        error: damage.reason().to_owned(),
    };
    Ok(Findings {
        entries: report.chats + report.resources,
        bytes: report.bytes,
        problems: report.damage.iter().map(problem).collect(),
        warnings: report.dangling.iter().map(ToString::to_string).chain(report.remarks).collect(),
    })
}
