//! What the function behind a call is given, and what it gives back.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::Arc;

use pwarc_any::Context;
use pwarc_core::{Cancelled, Control};
use pwarc_io::place::Settings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::failure::{ErrorCode, Failure, Result};
use crate::inbox::{Inbox, Part};
use crate::request::Keys;
use crate::{calls, pieces};

/// The value behind a [`Handle`](crate::bridge::Handle).
pub type Held = Arc<dyn Any + Send + Sync>;

/// The most bytes that are given as one Buffer. Node's own `readFile` has the same limit.
const MAX_BUFFER: u64 = i32::MAX as u64;

/// What every call is given.
#[derive(Deserialize)]
struct Common {
    options: CommonOptions,
    /// The process's variables, if the call has a URL that may need credentials.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct CommonOptions {
    threads: Option<NonZeroU16>,
    identity: Option<Keys>,
}

/// A call that is running.
pub struct Job<'a> {
    pub context: Context,
    target: Option<Held>,
    inbox: &'a Inbox,
    ask: &'a (dyn Fn(String) + Sync),
}

impl<'a> Job<'a> {
    pub fn new(
        control: Control,
        target: Option<Held>,
        inbox: &'a Inbox,
        ask: &'a (dyn Fn(String) + Sync),
    ) -> Result<Self> {
        let common: Common = parse(inbox.take("common", ask)?)?;
        let control = control.with_threads(common.options.threads.map_or(0, |threads| threads.get().min(1024).into()));
        let identities = common.options.identity.map(Keys::into_list).unwrap_or_default();
        let context = Context::new(&control).identities(identities).places(Settings::from_vars(common.env));
        Ok(Self { context, target, inbox, ask })
    }

    pub fn run(self, name: &str) -> Result<Answer> {
        let call = calls::all().into_iter().find(|call| call.name == name);
        let call = call.ok_or_else(|| Failure::internal(format_args!("there is no call {name:?}")))?;
        (call.run)(&self)
    }

    pub fn control(&self) -> &Control {
        self.context.control()
    }

    pub fn request<R: DeserializeOwned>(&self) -> Result<R> {
        parse(self.fetch("request")?)
    }

    /// The part `name`, for which JavaScript is asked if it has not sent it yet.
    pub fn fetch(&self, name: &str) -> Result<Option<Part>, Cancelled> {
        self.inbox.take(name, self.ask)
    }

    /// The bytes of the part with this number. JavaScript sends such parts in order, a little ahead of the work. Each
    /// can be fetched only once.
    pub fn fetch_numbered(&self, number: usize) -> Result<Vec<u8>, Cancelled> {
        Ok(self.fetch(&number.to_string())?.ok_or(Cancelled)?.bytes)
    }

    /// The open thing that the call is made on.
    pub fn target<T: Any + Send + Sync>(&self) -> Result<Arc<T>> {
        let target = self.target.clone().ok_or_else(|| Failure::new(ErrorCode::PwarcClosed, "it has been closed"))?;
        target.downcast().map_err(|_| Failure::internal("the call was made on another kind of handle"))
    }
}

fn parse<R: DeserializeOwned>(part: Option<Part>) -> Result<R> {
    let bytes = part.map(|part| part.bytes).unwrap_or_default();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&bytes)).map_err(|error| {
        // The position is one in a text that the caller has never seen.
        let message = error.to_string();
        Failure::invalid(message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason))
    })
}

/// Refuses content that is too large for one Buffer.
pub fn ensure_fits_buffer(size: u64) -> Result<()> {
    if size > MAX_BUFFER {
        let message = format_args!("its {size} bytes are more than the {MAX_BUFFER} that are read into one Buffer");
        return Err(Failure::new(ErrorCode::PwarcLimit, message));
    }
    Ok(())
}

/// What a call that succeeded gives to JavaScript.
pub struct Answer {
    value: Box<RawValue>,
    bytes: Option<Vec<u8>>,
    opened: Option<Held>,
}

/// An [`Answer`] whose value is the JSON of a `T`, from which its TypeScript type is generated.
///
/// The marker is a function of `T`, so that the reply of a value that borrows also counts as one of `T<'static>`.
pub struct Reply<T>(pub Answer, PhantomData<fn(T)>);

impl<T: Serialize> Reply<T> {
    pub fn of(value: &T) -> Result<Self> {
        let value = to_raw_value(value).map_err(Failure::internal)?;
        Ok(Self(Answer { value, bytes: None, opened: None }, PhantomData))
    }

    pub fn with_bytes(mut self, bytes: Vec<u8>) -> Self {
        self.0.bytes = Some(bytes);
        self
    }

    pub fn with_handle(mut self, opened: impl Any + Send + Sync) -> Self {
        self.0.opened = Some(Arc::new(opened));
        self
    }

    /// The reply of a batch. If a part of it failed, so did the call, and the error's report says what was done.
    pub fn unless_failed(self, first_failure: Option<impl Into<Failure>>) -> Result<Self> {
        match first_failure {
            Some(failure) => Err(failure.into().with_report(&self.0.value)),
            None => Ok(self),
        }
    }
}

/// How a call ended, in the form in which JavaScript takes it.
#[derive(Default)]
pub struct Outcome {
    /// The pieces of `{"value": ...}` or `{"error": ...}`.
    pub pieces: VecDeque<String>,
    pub bytes: Option<Vec<u8>>,
    pub opened: Option<Held>,
}

impl From<Result<Answer>> for Outcome {
    fn from(result: Result<Answer>) -> Self {
        match result {
            Ok(Answer { value, bytes, opened }) => Self { pieces: pieces::split("value", value.get()), bytes, opened },
            Err(failure) => {
                let json = serde_json::to_string(&failure).expect("a failure holds only strings and JSON");
                Self { pieces: pieces::split("error", &json), ..Self::default() }
            }
        }
    }
}
