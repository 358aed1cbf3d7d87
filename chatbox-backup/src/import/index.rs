//! Lets the app index imported attachments for retrieval (RAG). The import is committed by then, so nothing is indexed
//! that could still be rolled back, and a failure here is a warning.

use pwarc_core::Control;
use pwarc_core::json::{Json, Object, Text};

use super::Indexer;
use crate::chat::{self, local};
use crate::error::{Error, Result};
use crate::manifest::WarningCode;
use crate::{Blob, Change, Store, Warning, json};

/// An imported file whose `ragMode` is `session-retrieval`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attachment<'a, 'j> {
    /// The chat that it is in.
    pub chat_id: &'a Text<'static>,
    /// The message that it is attached to.
    pub message_id: &'a Text<'static>,
    /// Its fields, to which the new `sessionAttachmentId` and the like can be added.
    pub file: &'a mut Object<'j>,
    /// Its extracted text, if the store has that.
    pub text: Option<&'a Blob>,
}

/// All chats are saved in one transaction, since each commit may take time in proportion to the whole store.
pub fn rebuild(store: &dyn Store, chats: &[Text<'static>], indexer: &Indexer, control: &Control) -> Vec<Warning> {
    let failed = |id, error: &Error| Warning::new(WarningCode::RagRebuildFailed, &chat::key(id), error);
    let rebuild_all = || -> Result<_> {
        let transaction = store.transaction()?;
        let mut warnings = Vec::new();
        for id in chats {
            let result = control.check().map_err(Into::into).and_then(|()| rebuild_chat(store, id, indexer));
            match result.and_then(|(change, found)| transaction.stage(change).map(|()| found)) {
                Ok(found) => warnings.extend(found),
                Err(error) => warnings.push(failed(id, &error)),
            }
        }
        transaction.commit().map(|()| warnings)
    };
    rebuild_all().unwrap_or_else(|error| chats.iter().map(|id| failed(id, &error)).collect())
}

fn rebuild_chat(store: &dyn Store, chat_id: &Text<'static>, indexer: &Indexer) -> Result<(Change, Vec<Warning>)> {
    let key = chat::key(chat_id);
    let mut warnings = Vec::new();
    let bytes = store.value(&key)?.unwrap_or_default();
    let mut chat = chat::parse(&bytes, chat_id)?;
    chat::each_message(&mut chat, |message| {
        let message_id = &message["id"].as_text().cloned().unwrap_or_default().into_owned();
        chat::each_file(message, |file| {
            if !local::is_indexed(file) {
                return;
            }
            let name = file["name"].as_text().cloned().unwrap_or_default();
            let text = file["storageKey"].as_text().map_or(Ok(None), |key| store.blob(key));
            let Json::Object(file) = file else { return };
            let index = |text: Option<Blob>| indexer(Attachment { chat_id, message_id, file, text: text.as_ref() });
            if let Err(reason) = text.map_err(|error| error.to_string()).and_then(index) {
                file.set("ragMode", "inline");
                warnings.push(Warning::new(WarningCode::RagRebuildFailed, &name, reason));
            }
        });
    });
    Ok((Change::Value { key, json: Some(json::to_bytes(&chat, bytes.len())) }, warnings))
}
