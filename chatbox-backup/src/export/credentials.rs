//! The first pass of an export without keys. A key in the last chat's settings may stand in the first chat's name, so
//! every chat is read before one is written, whether or not it is exported.

use pwarc_core::json::Object;

use super::Job;
use crate::error::Result;
use crate::secrets::Stripper;
use crate::{chat, json, limits};

impl Job<'_> {
    /// A stripper that knows the credentials in `values` and in every chat.
    pub(super) fn learn(&self, values: &Object<'static>) -> Result<Stripper> {
        let mut stripper = Stripper::default();
        let Some(origin) = self.origin else {
            values.iter().for_each(|(key, value)| stripper.learn_value(key, value));
            let keys = self.source.keys()?.into_iter().filter(|key| chat::id_in_key(key).is_some());
            let chats = keys.map(|key| (self.source.value_size(&key), key)).collect();
            self.learn_chats(&mut stripper, chats, |key| Ok(self.source.value(&key)?.unwrap_or_default()))?;
            return Ok(stripper);
        };
        // The backups themselves, since they also have the settings and versions that gave way.
        let mut chats = Vec::new();
        for backup in origin.backups {
            backup.data(|_| Ok(()))?.iter().for_each(|(key, value)| stripper.learn_value(key, value));
            chats.extend(backup.chats().enumerate().map(|(at, chat)| (chat.size, (backup, at))));
        }
        self.learn_chats(&mut stripper, chats, |(backup, at)| backup.chat_bytes(at))?;
        Ok(stripper)
    }

    fn learn_chats<C: Send>(
        &self,
        stripper: &mut Stripper,
        chats: Vec<(u64, C)>,
        read: impl Fn(C) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        self.control.begin("looking for keys", chats.iter().map(|(size, _)| size).sum());
        let work = |(): &mut (), (size, chat)| {
            let mut found = Stripper::default();
            match read(chat).and_then(|bytes| json::parse(&bytes).map(|mut chat| found.learn_chat(&mut chat))) {
                // Damage is reported if the chat is exported.
                Err(error) if !error.is_in_the_data() => return Err(error),
                _ => self.control.advance(size)?,
            }
            Ok(found)
        };
        let gather = |found| {
            stripper.append(found);
            Ok(())
        };
        limits::pipeline(self.control).run(chats.into_iter().map(Ok), |(size, _)| *size, || (), work, gather)
    }
}
