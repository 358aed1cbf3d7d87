//! The routes of the API, and how they reach the store.

mod browse;
mod change;
mod conversation;
mod export;
mod input;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use pwarc_core::{CancelFlag, Control};
use pwarc_store::Store;
use serde::Serialize;

use crate::failure::Failure;
use crate::schedule::Schedule;

pub struct App {
    pub store: Store,
    pub schedule: Schedule,
    pub control: Control,
}

type Shared = axum::extract::State<Arc<App>>;
type Reply = Result<Response, Failure>;

pub fn routes(app: Arc<App>) -> Router {
    Router::new()
        .route("/sessions", get(browse::sessions))
        .route("/search", get(browse::search))
        .route("/archive/status", get(browse::status))
        .route("/archive/session/{id}", get(conversation::page))
        .route("/archive/export/{id}", get(export::export))
        .route("/archive/run", post(change::run))
        .route("/archive/restore", post(change::restore))
        .route("/archive/delete", post(change::delete))
        .route("/archive/extract", post(change::extract))
        .route("/archive/ext", post(change::hide))
        .route("/archive/cache", get(change::cache))
        .layer(axum::extract::DefaultBodyLimit::max(input::MAX_BODY))
        .with_state(app)
}

impl App {
    pub fn new(store: Store, control: &Control) -> Arc<Self> {
        Arc::new(Self { store, schedule: Schedule::default(), control: control.without_progress() })
    }

    /// Does work that changes no session. It stops when the client goes away, as the page does at each key of a search.
    async fn read(self: Arc<Self>, work: impl FnOnce(&App, &Control) -> Reply + Send + 'static) -> Reply {
        let stop = CancelOnDrop(CancelFlag::default());
        let control = self.control.clone().with_cancel(stop.0.clone());
        self.write(move |app, _| work(app, &control)).await
    }

    /// Does work that goes on without its client, and stops only with the server.
    async fn write(self: Arc<Self>, work: impl FnOnce(&App, &Control) -> Reply + Send + 'static) -> Reply {
        tokio::task::spawn_blocking(move || work(&self, &self.control)).await.map_err(internal)?
    }
}

struct CancelOnDrop(CancelFlag);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn json(body: &impl Serialize) -> Reply {
    Ok(([(header::CONTENT_TYPE, "application/json")], serde_json::to_vec(body).map_err(internal)?).into_response())
}

fn internal(error: impl ToString) -> Failure {
    Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error)
}
