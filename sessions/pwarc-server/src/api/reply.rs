//! Replies in JSON.

use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use serde_json::{Value, json};

use crate::app::Reply;
use crate::failure::{Failure, status_of};
use crate::wire;

/// A reply with `body` as its JSON.
pub fn json(body: &impl Serialize) -> Reply {
    let bytes = serde_json::to_vec(body).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], bytes).into_response())
}

/// The reply to a batch. If a part of it failed, so did the request, and the body still says what was done.
pub fn batch(mut body: Value, failed: &[pwarc_store::Failure]) -> Reply {
    body["failed"] = json!(wire::each::<_, wire::Failure>(failed));
    let Some(first) = failed.first() else { return json(&body) };
    body["error"] = first.error.to_string().into();
    Ok((status_of(&first.error), json(&body)?).into_response())
}
