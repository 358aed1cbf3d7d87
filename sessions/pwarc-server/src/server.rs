//! The listener, and what runs while it serves.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use pwarc_core::Control;
use pwarc_store::Store;

use crate::failure::Failure;
use crate::schedule::Event;
use crate::{api, guard, viewer};

/// How often the cancel flag is looked at.
pub(crate) const POLL: Duration = Duration::from_millis(25);
/// How many requests work on the store at once; the others wait.
const WORKERS: usize = 16;

/// A store's HTTP API and viewer page, on a loopback port.
#[derive(Debug)]
pub struct Server {
    store: Store,
    listener: TcpListener,
    address: SocketAddr,
    token: Arc<str>,
}

impl Server {
    /// Listens on `port` of 127.0.0.1, or on a free one for 0, and makes a new token. Requests wait for
    /// [`run`](Self::run).
    ///
    /// # Errors
    /// If the port is taken or not allowed.
    pub fn bind(store: Store, port: u16) -> io::Result<Self> {
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot listen on {wanted}: {error}"));
        let listener = TcpListener::bind(wanted).map_err(named)?;
        listener.set_nonblocking(true)?;
        Ok(Self { store, address: listener.local_addr()?, listener, token: pwarc_core::fs::random_hex(32)?.into() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What every request has to show. Whoever has it can read and delete sessions.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The address of the viewer page, with the token.
    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    /// Serves, and archives at the interval of the store's settings, until `control` is cancelled. The first pass comes
    /// one interval after the start. `report` hears of the passes, on another thread.
    ///
    /// It blocks, so async code calls it on a thread of its own.
    ///
    /// # Errors
    /// If the system refuses what serving needs. A failed request or pass does not end it.
    pub fn run(self, control: &Control, report: impl FnMut(Event<'_>) + Send) -> io::Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(WORKERS).build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        // Without this, the end of a reply can wait for the client's delayed acknowledgement.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let app = api::App::new(self.store, control);
        let routes = routes(app.clone(), self.token);
        std::thread::scope(|scope| {
            let passes = || app.schedule.run(&app.store, &app.control, report);
            std::thread::Builder::new().spawn_scoped(scope, passes)?;
            runtime.spawn(axum::serve(listener, routes).into_future());
            runtime.block_on(async {
                while app.control.check().is_ok() {
                    tokio::time::sleep(POLL).await;
                }
            });
            // This closes every connection, and waits for the store's calls to stop at a safe point.
            drop(runtime);
            Ok(())
        })
    }
}

/// Every route, behind the guard.
pub(crate) fn routes(app: Arc<api::App>, token: Arc<str>) -> Router {
    Router::new()
        .merge(viewer::routes(token.clone()))
        .nest("/api/extensions/session-manager", api::routes(app))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method"))
        .layer(middleware::from_fn_with_state(token, guard::guard))
}
