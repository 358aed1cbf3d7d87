//! The listener, and what runs while it serves.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Router, middleware};
use pwarc_core::Control;
use pwarc_store::Store;

use crate::app::App;
use crate::connections::{self, Activity, LimitedListener};
use crate::failure::Failure;
use crate::schedule::Event;
use crate::{api, guard, viewer, work};

/// Adds the address to the system's error, and keeps that error as its source.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {source}")]
struct ListenError {
    address: SocketAddr,
    source: io::Error,
}

/// A store's HTTP API and viewer page, on a loopback port.
#[derive(Debug)]
pub struct Server {
    store: Store,
    listener: TcpListener,
    address: SocketAddr,
    token: Arc<str>,
}

impl Server {
    /// Listens on `port` of 127.0.0.1, or on a free port if that is 0, and makes a new token. Requests are not answered
    /// until [`run`](Self::run) is called.
    ///
    /// # Errors
    /// If the port is taken or not allowed. The error's `source()` is the operating system's error.
    pub fn bind(store: Store, port: u16) -> io::Result<Self> {
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let listener = TcpListener::bind(wanted)
            .map_err(|source| io::Error::new(source.kind(), ListenError { address: wanted, source }))?;
        listener.set_nonblocking(true)?;
        Ok(Self { store, address: listener.local_addr()?, listener, token: pwarc_core::fs::random_hex(32)?.into() })
    }

    /// The address that the server listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The secret that every request must carry. Whoever has it can read and delete sessions.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The address of the viewer page, with the token.
    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    /// Serves, and archives at the interval of the store's settings, until `control` is cancelled. The first pass comes
    /// one interval after the start. `report` is called with each [`Event`], on another thread.
    ///
    /// It blocks, so async code calls it on a thread of its own.
    ///
    /// # Errors
    /// If the system refuses what serving needs. A failed request or pass does not end it.
    pub fn run(self, control: &Control, report: impl FnMut(Event<'_>) + Send) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        let app = App::new(self.store, control);
        let service = routes(app.clone(), self.token)
            .layer(middleware::from_fn(connections::keep_open))
            .into_make_service_with_connect_info::<Activity>();
        std::thread::scope(|scope| {
            let passes = || app.schedule.run(&app.store, &app.control, report);
            std::thread::Builder::new().spawn_scoped(scope, passes)?;
            runtime.spawn(axum::serve(LimitedListener::new(listener), service).into_future());
            runtime.block_on(work::cancelled(control));
            // Dropping the runtime closes every connection, and waits for the store's calls to stop at a safe point.
            drop(runtime);
            Ok(())
        })
    }
}

/// Every route, behind the guard.
pub(crate) fn routes(app: Arc<App>, token: Arc<str>) -> Router {
    Router::new()
        .merge(viewer::routes(token.clone()))
        .nest("/api/extensions/session-manager", api::routes(app))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method"))
        .layer(middleware::from_fn_with_state(token, guard::guard))
}
