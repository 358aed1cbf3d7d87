//! Writing a remote object whole or not at all.

use std::sync::Arc;
use std::time::Duration;

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, PutMode, PutPayload};
use pwarc_core::fs::Existing;
use pwarc_core::{ReadAt, Span};

use super::client::{Client, is_connection_failure};
use super::read::RemoteObject;
use crate::place::backend::{Stored, same_bytes};
use crate::{Error, ErrorKind, Result};

/// Content up to this size goes in one request, which the server can refuse if the name is taken.
const ONE_REQUEST: u64 = 64 << 20;
const PART_LEN: u64 = 16 << 20;
/// S3 takes at most 10,000 parts.
const MOST_PARTS: u64 = 10_000;
/// A request that sends content gets a minute, and the time that the content takes at this many bytes a second.
const SLOWEST_LINK: u64 = 16 << 10;
const TRIES: u32 = 4;

pub(super) fn put(client: &Arc<Client>, key: &Path, content: &dyn ReadAt, existing: Existing) -> Result<()> {
    ensure_allowed(client, key, existing)?;
    let sent = match content.size()? {
        0..=ONE_REQUEST => put_whole(client, key, content, existing),
        _ => put_in_parts(client, key, content, existing),
    };
    // When only the reply was lost, the write reports a failure, or its retry finds the name taken. So what decides is
    // whether the object now holds the content.
    let holds_content = || -> Result<bool> {
        let mut object = RemoteObject::open(client, key)?;
        object.read_ahead();
        Ok(same_bytes(&object, content)?)
    };
    match sent {
        Ok(()) if holds_content()? => Ok(()),
        Ok(()) => Err(Error::new(ErrorKind::Changed, "it does not read back as it was written")),
        Err(error) if matches!(error.kind(), ErrorKind::Exists | ErrorKind::Io) && holds_content().unwrap_or(false) => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// Looks for an object of this name, because some servers accept a write's condition and ignore it.
fn ensure_allowed(client: &Client, key: &Path, existing: Existing) -> Result<()> {
    if existing == Existing::Refuse && client.head(key)?.is_some() {
        return Err(Error::new(ErrorKind::Exists, "it already exists"));
    }
    Ok(())
}

/// Waits for a request that sends `len` bytes. It gives `None` if that takes too long.
fn send<T>(client: &Client, len: u64, request: impl Future<Output = T>) -> Result<Option<T>> {
    let allowed = Duration::from_secs(60 + len / SLOWEST_LINK);
    client.wait(async { tokio::time::timeout(allowed, request).await.ok() })
}

fn settle<T>(client: &Client, answer: Option<object_store::Result<T>>) -> Result<T> {
    let answer = answer.ok_or_else(|| Error::new(ErrorKind::Io, "the server did not answer in time"))?;
    answer.map_err(|error| client.explain(&error))
}

fn put_whole(client: &Client, key: &Path, content: &dyn ReadAt, existing: Existing) -> Result<()> {
    let len = content.size()?;
    let payload = PutPayload::from(content.read_span(Span::first(len))?);
    let mode = if existing == Existing::Refuse { PutMode::Create } else { PutMode::Overwrite };
    let attempt = || send(client, len, client.uploader()?.put_opts(key, payload.clone(), mode.clone().into()));
    let mut answer = attempt()?;
    // The library does not repeat a conditional write whose connection broke.
    for _ in 1..TRIES {
        if answer.as_ref().is_some_and(|answer| !answer.as_ref().is_err_and(is_connection_failure)) {
            break;
        }
        ensure_allowed(client, key, existing)?;
        answer = attempt()?;
    }
    settle(client, answer).map(drop)
}

fn put_in_parts(client: &Client, key: &Path, content: &dyn ReadAt, existing: Existing) -> Result<()> {
    let mut upload = settle(client, send(client, 0, client.uploader()?.put_multipart(key))?)?;
    let sent = send_parts(client, &mut *upload, content).and_then(|()| {
        // An upload in parts can carry no condition, and the name may have been taken while the parts were sent.
        ensure_allowed(client, key, existing)?;
        settle(client, send(client, PART_LEN, upload.complete())?).map(drop)
    });
    if sent.is_err() {
        // Parts that are left behind are billed. This must also run after a cancellation, so it does not use `wait`.
        let _ = client.runtime.block_on(async { tokio::time::timeout(Duration::from_secs(10), upload.abort()).await });
    }
    sent
}

fn send_parts(client: &Client, upload: &mut dyn MultipartUpload, content: &dyn ReadAt) -> Result<()> {
    let len = content.size()?;
    client.control.begin("Uploading", len);
    for span in Span::first(len).chunks(PART_LEN.max(len.div_ceil(MOST_PARTS))) {
        let part = upload.put_part(content.read_span(span)?.into());
        settle(client, send(client, span.len(), part)?)?;
        client.control.advance(span.len())?;
    }
    Ok(())
}
