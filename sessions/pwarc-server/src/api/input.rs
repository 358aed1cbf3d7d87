//! Reads a request's parameters and body. Unknown keys are refused, because a mistyped `ids` would otherwise make a
//! request apply to more sessions than it names.

use std::collections::HashMap;
use std::str::FromStr;

use agent_session::Branch;
use axum::body::Bytes;
use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::connections::Activity;
use crate::failure::Failure;

/// The longest body. It has room for the ids of a few hundred thousand sessions.
pub const MAX_BODY: usize = 16 << 20;
/// The most values in a body. Once parsed, a list of very short strings takes many times its length in memory.
const MAX_VALUES: usize = 500_000;

/// The parameters of a query that have not been taken yet.
pub struct Params(HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let mut params = Self(Query::try_from_uri(&parts.uri).map_err(Failure::bad_request)?.0);
        params.text("token");
        Ok(params)
    }
}

impl Params {
    /// Takes the parameter `name`, if it was given.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Takes the parameter `name` and parses it. If that fails, the message says that it "must be `expected`".
    pub fn parsed<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let wrong = |text| Failure::bad_request(format!("{name} must be {expected}, not {text:?}"));
        self.text(name).map(|text| parse(&text).ok_or_else(|| wrong(text))).transpose()
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.parsed(name, "a whole number from 0", |text| text.parse().ok())
    }

    /// Takes a parameter that must be one of the words in `choices`, and gives the value paired with that word.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Failure> {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        let find = |text: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|choice| choice.1);
        self.parsed(name, &format!("one of {}", words.join(", ")), find)
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, Failure> {
        Ok(self.choice(name, &[("1", true), ("0", false), ("true", true), ("false", false)])? == Some(true))
    }

    /// Refuses any parameter that is left.
    pub fn finish(self) -> Result<(), Failure> {
        self.0.keys().min().map_or(Ok(()), |name| Err(Failure::bad_request(format!("unknown parameter {name:?}"))))
    }
}

/// A list of at least one id. An empty list is refused, because the store would take it to mean every session that is
/// due.
#[derive(PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Ids(pub Vec<String>);

impl TryFrom<Vec<String>> for Ids {
    type Error = &'static str;

    fn try_from(ids: Vec<String>) -> Result<Self, Self::Error> {
        if ids.is_empty() { Err("ids is empty") } else { Ok(Self(ids)) }
    }
}

/// The parameter that chooses a conversation's branch, if it was given.
pub fn branch(params: &mut Params) -> Result<Option<Branch>, Failure> {
    params.choice("branch", &[("active", Branch::Active), ("all", Branch::All)])
}

/// The session that a route's path names.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        Ok(Self(Path::from_request_parts(parts, state).await.map_err(Failure::bad_request)?.0))
    }
}

/// The JSON object in the body of a request that has no parameters. The media type is not checked, and a missing body
/// counts as `{}`.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        Params::from_request_parts(&mut parts, state).await?.finish()?;
        // A client that never finishes its body must not keep others from connecting.
        let activity = parts.extensions.get::<ConnectInfo<Activity>>().cloned();
        activity.iter().for_each(|activity| activity.set_working(false));
        let bytes = Bytes::from_request(Request::from_parts(parts, body), state).await;
        activity.iter().for_each(|activity| activity.set_working(true));
        let bytes = bytes.map_err(|refusal| Failure::new(refusal.status(), refusal.body_text()))?;
        let text = match pwarc_core::json::strip_bom(&bytes).trim_ascii() {
            [] => b"{}",
            text @ [b'{', ..] => text,
            _ => return Err(Failure::bad_request("the body must be a JSON object")),
        };
        if text.iter().filter(|&&byte| byte == b',').count() >= MAX_VALUES {
            let message = format!("the body has more than {MAX_VALUES} values");
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        serde_json::from_slice(text).map(Self).map_err(|error| Failure::bad_request(format!("wrong body: {error}")))
    }
}
