//! Successful replies.

use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;

use crate::app::Reply;
use crate::failure::Failure;

/// A reply with `body` as its JSON.
pub fn json(body: &impl Serialize) -> Reply {
    let bytes = serde_json::to_vec(body).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], bytes).into_response())
}
