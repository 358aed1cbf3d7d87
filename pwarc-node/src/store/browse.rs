//! The calls that leave the store as it is.

use pwarc_core::time::parse_date_or_iso;
use pwarc_server::wire;
use pwarc_store::agent_session::restore_surrogates;
use pwarc_store::{Branch, Filter, Query, Store};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use ts_rs::TS;

use super::AgentName;
use crate::failure::{ErrorCode, Failure, Result};
use crate::job::{Job, Reply, ensure_fits_buffer};
use crate::request::{IdRequest, NoOptions, Partial};
use crate::strings::JsString;

#[derive(Deserialize, TS)]
pub struct StatusRequest {
    #[serde(rename = "options")]
    _options: NoOptions,
}

pub fn status(job: &Job<'_>, _: StatusRequest) -> Result<Reply<wire::Status<'static>>> {
    let store = job.target::<Store>()?;
    let status = store.status(job.control())?;
    Reply::of(&wire::Status::new(&store, &status))
}

/// A Date, an ISO 8601 time, or a day such as `2026-03-01`, which starts in UTC.
#[derive(TS)]
#[ts(type = "Date | string")]
struct Time(i64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let millis = parse_date_or_iso(&String::deserialize(deserializer)?);
        millis.map(Self).ok_or_else(|| D::Error::custom("expected a Date, an ISO 8601 time or a day"))
    }
}

/// Which sessions to list or search.
#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct FilterSettings {
    /// Only sessions in or below this absolute path. Other text may be any part of a project's path.
    project: Option<String>,
    agent: Option<AgentName>,
    /// Only sessions that were last active at or after this time.
    since: Option<Time>,
    /// Only sessions that were last active before this time.
    before: Option<Time>,
    /// Only archived sessions if true, and only live ones if false.
    archived: Option<bool>,
    /// Takes hidden sessions too.
    hidden: bool,
    /// Only the first so many sessions.
    limit: Option<usize>,
}

impl FilterSettings {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    fn filter(&self) -> Filter {
        Filter::new()
            .project(self.project.clone())
            .agent(self.agent.map(|agent| agent.0))
            .since(self.since.as_ref().map(|time| time.0))
            .before(self.before.as_ref().map(|time| time.0))
            .archived(self.archived)
            .with_hidden(self.hidden)
    }
}

#[derive(Deserialize, TS)]
pub struct ListRequest {
    #[ts(as = "Partial<FilterSettings>")]
    options: FilterSettings,
}

/// Live and archived sessions.
#[derive(Serialize, TS)]
pub struct Listing<'a> {
    /// The latest comes first.
    sessions: Vec<wire::Session<'a>>,
    /// How many there are, whatever the limit.
    total: usize,
    /// What could not be read.
    problems: Vec<String>,
}

pub fn list(job: &Job<'_>, ListRequest { options }: ListRequest) -> Result<Reply<Listing<'static>>> {
    let listing = job.target::<Store>()?.list(&options.filter(), job.control())?;
    Reply::of(&Listing {
        sessions: listing.sessions.iter().take(options.limit()).map(wire::Session::from).collect(),
        total: listing.sessions.len(),
        problems: wire::problems(&listing.problems),
    })
}

#[derive(Deserialize, TS)]
pub struct SearchRequest {
    text: JsString,
    #[ts(as = "Partial<SearchSettings>")]
    search: SearchSettings,
    #[ts(as = "Partial<FilterSettings>")]
    options: FilterSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, rename_all = "camelCase")]
struct SearchSettings {
    /// Finds the text just as it is, latest session first, and not its words in any order and form.
    exact: bool,
    /// Like `exact`, but takes the text as a regular expression.
    regex: bool,
    /// Also searches tools, thinking and subagents.
    all: bool,
    /// The most hits for each session. The default is 5, and 0 gives all.
    max_hits: Option<usize>,
}

/// The result of a search.
#[derive(Serialize, TS)]
pub struct Found<'a> {
    /// The best comes first.
    matches: Vec<wire::Match<'a>>,
    /// How many sessions match, whatever the limit.
    total: usize,
    /// What could not be searched.
    problems: Vec<String>,
}

pub fn search(job: &Job<'_>, request: SearchRequest) -> Result<Reply<Found<'static>>> {
    let SearchRequest { text, search, options } = request;
    let query = Query::new(text.0.to_string()).exact(search.exact).regex(search.regex).all(search.all);
    let query = query.max_hits(search.max_hits.unwrap_or(5)).filter(options.filter()).limit(options.limit());
    let found = job.target::<Store>()?.search(&query, job.control())?;
    Reply::of(&Found {
        matches: wire::each(&found.matches),
        total: found.total,
        problems: wire::problems(&found.problems),
    })
}

#[derive(Deserialize, TS)]
pub struct ConversationRequest {
    id: JsString,
    #[ts(as = "Partial<ConversationSettings>")]
    options: ConversationSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct ConversationSettings {
    /// Also gives the turns that were undone or replaced, with everything in the file's order.
    branches: bool,
    /// The index of the first message to give.
    start: usize,
    /// Starts at a hit of a search instead, by its `at`.
    at: Option<u64>,
    /// The most messages to give. The default is all.
    limit: Option<usize>,
}

/// The messages of a session, or some of them.
#[derive(Serialize, TS)]
pub struct Conversation<'a> {
    session: wire::Session<'a>,
    /// Whether every branch is included. That is also so if `at` lies on one that was left.
    branches: bool,
    /// How many messages there are, whatever the start and the limit.
    total: usize,
    /// The index of the first of `messages`.
    start: usize,
    /// How many lines of the file are not JSON, and are left out.
    unreadable: u64,
    #[ts(as = "Vec<wire::Message<'static>>")]
    messages: Vec<Box<RawValue>>,
}

pub fn conversation(job: &Job<'_>, request: ConversationRequest) -> Result<Reply<Conversation<'static>>> {
    let store = job.target::<Store>()?;
    let options = request.options;
    let session = store.find(&request.id.0.to_string(), job.control())?;
    let conversation = store.conversation(&session, job.control())?;
    let branch = if options.branches { Branch::All } else { Branch::Active };
    let no_message = |at| Failure::new(ErrorCode::PwarcNotFound, format_args!("no message is at {at}"));
    let (branch, start) = match options.at {
        Some(at) => conversation.locate(branch, at).ok_or_else(|| no_message(at))?,
        None => (branch, options.start),
    };

    let mut messages = Vec::new();
    for message in conversation.messages_with_surrogates(branch, start).take(options.limit.unwrap_or(usize::MAX)) {
        job.control().check()?;
        let message = message.map_err(pwarc_store::Error::from)?;
        let json = serde_json::to_string(&wire::Message::from(&message)).map_err(Failure::internal)?;
        messages.push(RawValue::from_string(restore_surrogates(json)).map_err(Failure::internal)?);
    }
    Reply::of(&Conversation {
        session: wire::Session::from(&session),
        branches: branch == Branch::All,
        total: conversation.count(branch),
        start,
        unreadable: conversation.summary().bad_lines,
        messages,
    })
}

/// Gives the original lines of a session.
pub fn read(job: &Job<'_>, request: IdRequest) -> Result<Reply<()>> {
    let store = job.target::<Store>()?;
    let session = store.find(&request.id.0.to_string(), job.control())?;
    ensure_fits_buffer(session.size)?;
    let mut bytes = Vec::new();
    store.export(&session, &mut bytes, job.control())?;
    Ok(Reply::of(&())?.with_bytes(bytes))
}
