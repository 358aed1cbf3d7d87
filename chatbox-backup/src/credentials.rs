//! The first pass of every output without keys: finding out which strings are credentials.
//!
//! A key in the last chat's settings may also stand in the first chat's name. So every chat is read before one is
//! written, including the chats that will not be written.

use pwarc_core::Control;
use pwarc_core::json::Object;

use crate::error::Result;
use crate::secrets::Stripper;
use crate::{Backup, Source, chat, json, limits};

/// A stripper that knows the credentials in `values` and in every chat of `source`.
pub fn learn_from_source(source: &dyn Source, values: &Object<'static>, control: &Control) -> Result<Stripper> {
    let mut stripper = Stripper::default();
    values.iter().for_each(|(key, value)| stripper.learn_value(key, value));
    let keys = source.keys()?.into_iter().filter(|key| chat::id_in_key(key).is_some());
    let chats = keys.map(|key| (source.value_size(&key), key)).collect();
    learn_from_chats(stripper, chats, |key| Ok(source.value(&key)?.unwrap_or_default()), control)
}

/// A stripper that knows the credentials in `backups`, including those in the versions that a merge leaves out.
pub fn learn_from_backups(backups: &[Backup], control: &Control) -> Result<Stripper> {
    let mut stripper = Stripper::default();
    let mut chats = Vec::new();
    for backup in backups {
        backup.data(|_| Ok(()))?.iter().for_each(|(key, value)| stripper.learn_value(key, value));
        chats.extend(backup.chats().enumerate().map(|(index, chat)| (chat.size, (backup, index))));
    }
    learn_from_chats(stripper, chats, |(backup, index)| backup.chat_bytes(index), control)
}

/// `chats` holds the size of each chat, and what `read` needs to read it.
fn learn_from_chats<C: Send>(
    mut stripper: Stripper,
    chats: Vec<(u64, C)>,
    read: impl Fn(C) -> Result<Vec<u8>> + Sync,
    control: &Control,
) -> Result<Stripper> {
    control.begin("looking for keys", chats.iter().map(|(size, _)| size).sum());
    let learn = |(size, chat)| {
        let mut learned = Stripper::default();
        let result = read(chat).and_then(|bytes| json::parse(&bytes).map(|mut chat| learned.learn_chat(&mut chat)));
        match result {
            Err(failure) if !failure.is_damage() => return Err(failure),
            // Damage is reported later, if the chat is among those that are written.
            _ => control.advance(size)?,
        }
        Ok(learned)
    };
    let collect = |learned| {
        stripper.append(learned);
        Ok(())
    };
    limits::pipeline(control).jobs(chats).weight(|(size, _)| *size).run(learn, collect)?;
    Ok(stripper)
}
