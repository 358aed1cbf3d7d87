//! A session as a download, streamed.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use agent_session::MarkdownOptions;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pwarc_store::Error;
use tokio::sync::{mpsc, oneshot};

use super::input::{self, Id, Params};
use crate::app::{Reply, Shared};
use crate::failure::Failure;

const CHUNK: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;
/// The characters that are percent-encoded in the name of a download.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

type Chunk = Result<Vec<u8>, Error>;

/// Streams a session's original bytes, or its Markdown.
///
/// A download lasts as long as its client likes, so it has a thread of its own and takes no turn in the queues of the
/// other requests. The limit on connections bounds the number of these threads.
pub async fn export(State(app): Shared, Id(id): Id, mut params: Params) -> Reply {
    let is_markdown = params.choice("format", &[("jsonl", false), ("md", true)])? == Some(true);
    let branch = input::branch(&mut params)?.unwrap_or_default();
    let markdown = MarkdownOptions::new(branch).conversation_only(params.flag("conversation")?);
    params.finish()?;
    let (sender, mut rest) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let (path_sender, path) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let control = app.control.clone().with_threads(1);
        let mut out = ChunkWriter { sender, pending: Vec::new() };
        let written = app.store.find(&id, &control).and_then(|session| {
            let _ = path_sender.send(session.path.clone());
            if is_markdown {
                return Ok(app.store.conversation(&session, &control)?.write_markdown(markdown, &mut out)?);
            }
            app.store.export(&session, &mut out, &control).map(drop)
        });
        // Sending fails only if the client has gone, and then there is nobody to tell.
        let _ = out.sender.blocking_send(written.map(|()| out.pending));
    });
    // A failure before the first chunk becomes an error reply. A later one breaks the connection, so that no client
    // takes a partial download for a whole one.
    let first = rest.recv().await.ok_or_else(|| Failure::internal("the export stopped"))??;
    let path = path.await.map_err(Failure::internal)?;
    let stem = path.file_stem().map_or("session".into(), |stem| stem.to_string_lossy());
    let extension = if is_markdown { "md" } else { "jsonl" };
    let media_type = if is_markdown { "text/markdown; charset=utf-8" } else { "application/jsonl" };
    let disposition = format!("attachment; filename*=UTF-8''{}.{extension}", utf8_percent_encode(&stem, ENCODED));
    let headers = [(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(Download { first: Some(first), rest })).into_response())
}

/// Sends what is written to it to the connection, in chunks. It holds back the last chunk, even on `flush`, because the
/// session's checksum is only known to be right once all of it has been written.
struct ChunkWriter {
    sender: mpsc::Sender<Chunk>,
    pending: Vec<u8>,
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK {
            let full = std::mem::replace(&mut self.pending, Vec::with_capacity(CHUNK));
            self.sender.blocking_send(Ok(full)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        let taken = bytes.len().min(CHUNK - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The body of the reply: the chunks that a [`ChunkWriter`] sends.
struct Download {
    first: Option<Vec<u8>>,
    rest: mpsc::Receiver<Chunk>,
}

impl futures_core::Stream for Download {
    type Item = Chunk;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Chunk>> {
        match self.first.take() {
            Some(first) => Poll::Ready(Some(Ok(first))),
            None => self.rest.poll_recv(context),
        }
    }
}
