//! The routes without a socket, for the fuzzer.

use std::io;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use pwarc_core::Control;
use pwarc_store::Store;
use tokio::runtime::{Builder, Runtime};
use tower_service::Service;

use crate::app::App;

/// Answers requests as a [`Server`](crate::Server) does, but listens nowhere and never archives by itself.
#[derive(Debug)]
pub struct InProcess {
    routes: Router,
    runtime: Runtime,
}

impl InProcess {
    /// Serves `store` to requests that carry `token`.
    ///
    /// # Errors
    /// If the system refuses what serving needs.
    pub fn new(store: Store, token: &str, control: &Control) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().max_blocking_threads(1).build()?;
        Ok(Self { routes: crate::server::routes(App::new(store, control), token.into()), runtime })
    }

    /// Sends one request, and returns the status, media type and body of the reply.
    ///
    /// # Errors
    /// `InvalidInput` if this is not a valid HTTP request, or another kind if the reply breaks off.
    pub fn request(
        &mut self,
        method: &[u8],
        target: &[u8],
        headers: &[(&[u8], &[u8])],
        body: &[u8],
    ) -> io::Result<(u16, String, Vec<u8>)> {
        let request = Request::builder().method(method).uri(target);
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.body(Body::from(body.to_vec()));
        let request = request.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        self.runtime.block_on(async {
            let Ok(reply) = self.routes.call(request).await;
            let (head, body) = reply.into_parts();
            let kind = head.headers.get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
            let body = to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
            Ok((head.status.as_u16(), kind.to_owned(), body.into()))
        })
    }
}
