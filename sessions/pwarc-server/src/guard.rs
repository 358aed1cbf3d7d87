//! The checks that every request must pass, and the headers that every reply carries.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use pwarc_core::Digest;

use crate::failure::Failure;
use crate::viewer;

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    // The page's address holds the token, so a link must not pass it on.
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// A middleware that refuses requests from anyone but the token's holder on this machine.
pub async fn guard(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match check(&request, &token) {
        Ok(()) => next.run(request).await,
        Err(failure) if failure.status == StatusCode::UNAUTHORIZED && wants_page(&request) => viewer::expired(),
        Err(failure) => failure.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Whether the request is a browser's, for a page that a person will read.
fn wants_page(request: &Request) -> bool {
    request.headers().get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"))
}

fn check(request: &Request, token: &str) -> Result<(), Failure> {
    let values = |name| request.headers().get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default());
    // A web site can make its own name resolve to this machine, so only the loopback names are accepted. The port is not
    // checked, because it differs at the other end of an SSH tunnel.
    let host = match values(header::HOST).collect::<Vec<_>>()[..] {
        [host] if is_loopback(host) => host,
        _ => return Err(Failure::new(StatusCode::FORBIDDEN, "the Host header must name 127.0.0.1 or localhost")),
    };
    if !values(header::ORIGIN).all(|origin| origin.strip_prefix("http://") == Some(host)) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "requests from other origins are refused"));
    }
    let bearer = values(header::AUTHORIZATION).filter_map(|value| {
        value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token)
    });
    let in_query = request.uri().query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix("token="));
    let in_path = request.uri().path().strip_prefix("/viewer/").and_then(|rest| rest.split('/').next());
    // Digests are compared, so that the time taken does not tell how much of a guess was right.
    let expected = Digest::of(token.as_bytes());
    if bearer.chain(in_query).chain(in_path).any(|given| Digest::of(given.as_bytes()) == expected) {
        return Ok(());
    }
    let advice = "the token is missing or wrong: use the address that `pwarc serve` printed when it last started";
    Err(Failure::new(StatusCode::UNAUTHORIZED, advice))
}

fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    LOOPBACK_NAMES.iter().any(|loopback| name.eq_ignore_ascii_case(loopback))
}
