//! The page and its files, which are part of the binary.
//!
//! The files are served below `/viewer/<token>/`, so that the modules' relative imports carry the token too.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use crate::failure::Failure;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($(($name, $kind, include_str!(concat!("../viewer/", $name))),)+)+]
    };
}

/// Each file's name, media type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css", "conversation.css", "page.css", "reader.css", "stats.css";
    "text/javascript; charset=utf-8":
        "api.js", "archive.js", "conversation.js", "filters.js", "find.js", "format.js", "heading.js", "list.js",
        "main.js", "marks.js", "messages.js", "place.js", "reader.js", "sidebar.js", "stats.js", "text.js", "ui.js";
};

pub fn routes(token: Arc<str>) -> Router {
    Router::new().route("/", get(page)).route("/viewer/{token}/{name}", get(file)).with_state(token)
}

async fn page(State(token): State<Arc<str>>) -> Html<String> {
    Html(include_str!("../viewer/index.html").replace("TOKEN", &token))
}

/// The page for a browser whose address has an old token. It cannot load any file, so its style is inline.
pub fn expired() -> Response {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let page = Html(include_str!("../viewer/expired.html"));
    (StatusCode::UNAUTHORIZED, [(header::CONTENT_SECURITY_POLICY, policy)], page).into_response()
}

async fn file(uri: Uri) -> Result<impl IntoResponse, Failure> {
    let wanted = uri.path().rsplit('/').next().unwrap_or_default();
    let found = FILES.iter().find(|(name, ..)| *name == wanted);
    let (_, kind, text) = found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "the page has no such file"))?;
    Ok(([(header::CONTENT_TYPE, *kind)], *text))
}
