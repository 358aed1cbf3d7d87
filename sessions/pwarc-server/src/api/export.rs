//! A session as a download, streamed.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use pwarc_core::names::percent_encode;
use pwarc_store::Error;
use tokio::sync::mpsc;

use super::conversation::BRANCHES;
use super::input::{Id, Params};
use super::{Reply, Shared, internal};

const CHUNK: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

type Chunk = Result<Vec<u8>, Error>;

pub async fn export(State(app): Shared, Id(id): Id, mut params: Params) -> Reply {
    let markdown = params.choice("format", &[("jsonl", false), ("md", true)])? == Some(true);
    let branch = params.choice("branch", &BRANCHES)?.unwrap_or_default();
    params.finish()?;
    let (sender, mut rest) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let (name_sender, name) = tokio::sync::oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let mut out = Chunks { sender, filling: Vec::new() };
        let written = app.store.find(&id, &app.control).and_then(|session| {
            let _ = name_sender.send(session.path.clone());
            if markdown {
                return Ok(app.store.conversation(&session, &app.control)?.write_markdown(branch, &mut out)?);
            }
            app.store.export(&session, &mut out, &app.control).map(drop)
        });
        // Nobody hears this if the client has gone.
        let _ = out.sender.blocking_send(written.map(|()| out.filling));
    });
    // A failure before the first chunk is a proper reply. A later one breaks the connection, so no client takes the
    // download for whole.
    let first = rest.recv().await.ok_or_else(|| internal("the export stopped"))??;
    let (kind, ending) = if markdown { ("text/markdown; charset=utf-8", "md") } else { ("application/jsonl", "jsonl") };
    let path = name.await.map_err(internal)?;
    let stem = path.file_stem().map_or("session".into(), |stem| stem.to_string_lossy());
    let stem = percent_encode(stem.as_bytes(), |byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let disposition = format!("attachment; filename*=UTF-8''{stem}.{ending}");
    let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(Download { first: Some(first), rest })).into_response())
}

/// The worker's end. The last chunk is kept back, even by `flush`, until the whole is known to be sound.
struct Chunks {
    sender: mpsc::Sender<Chunk>,
    filling: Vec<u8>,
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.len() == CHUNK {
            let full = std::mem::replace(&mut self.filling, Vec::with_capacity(CHUNK));
            self.sender.blocking_send(Ok(full)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        let taken = bytes.len().min(CHUNK - self.filling.len());
        self.filling.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The connection's end.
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
