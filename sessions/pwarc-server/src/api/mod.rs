//! The routes of the API.

mod archive;
mod browse;
mod change;
mod conversation;
mod export;
mod input;
mod reply;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use crate::app::App;

pub fn routes(app: Arc<App>) -> Router {
    Router::new()
        .route("/about", get(status::about))
        .route("/sessions", get(browse::sessions))
        .route("/search", get(browse::search))
        .route("/search/{id}", get(browse::hits))
        .route("/stats", get(status::stats))
        .route("/archive/status", get(status::status))
        .route("/archive/session/{id}", get(conversation::page))
        .route("/archive/resume/{id}", get(conversation::resume))
        .route("/archive/export/{id}", get(export::export))
        .route("/archive/plan", post(archive::plan))
        .route("/archive/run", post(archive::run))
        .route("/archive/restore", post(change::restore))
        .route("/archive/delete", post(change::delete))
        .route("/archive/extract", post(change::extract))
        .route("/archive/ext", post(change::hide))
        .route("/archive/cache", get(change::cache))
        .layer(axum::extract::DefaultBodyLimit::max(input::MAX_BODY))
        .with_state(app)
}
