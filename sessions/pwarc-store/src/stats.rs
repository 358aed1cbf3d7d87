//! The space and the tokens that sessions take, by project, month, agent or model.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::BufRead;
use std::sync::Arc;

use agent_session::{Agent, Requests, Summary, Tokens, Usage};
use pwarc_core::Control;
use pwarc_core::time::format_iso;

use crate::catalog::frames::Frames;
use crate::catalog::text;
use crate::catalog::visit::{Visitor, until_settled};
use crate::error::{Problem, Result};
use crate::file_row::FileRow;
use crate::filter::Filter;
use crate::session::{Session, newest_first};
use crate::status::Total;
use crate::store::Store;

/// The name of the group for what has no project, agent or model.
const UNKNOWN: &str = "unknown";

/// What [`Store::stats`] groups by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatsBy {
    /// The project's folder.
    Project,
    /// The month, such as `2026-03`: that of each request for tokens, and that of a session's last activity for space.
    Month,
    /// The agent.
    Agent,
    /// The model. A session's space counts for the model that used most of its tokens.
    Model,
}

impl StatsBy {
    /// The value that is called `project`, `month`, `agent` or `model`.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Project, Self::Month, Self::Agent, Self::Model].into_iter().find(|by| by.name() == name)
    }

    /// `project`, `month`, `agent` or `model`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Month => "month",
            Self::Agent => "agent",
            Self::Model => "model",
        }
    }
}

/// Which sessions to add up, and how to group them.
#[derive(Clone)]
pub struct StatsQuery {
    by: StatsBy,
    filter: Filter,
    utc_offset: Arc<dyn Fn(i64) -> i32 + Send + Sync>,
}

impl fmt::Debug for StatsQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatsQuery").field("by", &self.by).field("filter", &self.filter).finish_non_exhaustive()
    }
}

impl StatsQuery {
    /// All sessions that are not hidden, with months in UTC.
    pub fn new(by: StatsBy) -> Self {
        Self { by, filter: Filter::new(), utc_offset: Arc::new(|_| 0) }
    }

    /// Adds up only these sessions.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets the time zone of the months. `seconds_at` takes a time in milliseconds since 1970, and says by how many
    /// seconds the zone is ahead of UTC then.
    #[must_use]
    pub fn utc_offset(self, seconds_at: impl Fn(i64) -> i32 + Send + Sync + 'static) -> Self {
        Self { utc_offset: Arc::new(seconds_at), ..self }
    }

    /// The name of the group for something of `session` that happened at `time` and used `model`.
    fn group_name(&self, session: &Session, time: i64, model: Option<&str>) -> String {
        match self.by {
            StatsBy::Project => session.cwd.as_deref().unwrap_or(UNKNOWN).to_owned(),
            StatsBy::Agent => session.agent.map_or(UNKNOWN, Agent::name).to_owned(),
            StatsBy::Model => model.unwrap_or(UNKNOWN).to_owned(),
            StatsBy::Month => {
                let local_time = time.saturating_add(i64::from((self.utc_offset)(time)) * 1000);
                let mut month = format_iso(local_time);
                month.truncate(month.rfind('-').unwrap_or(0));
                month
            }
        }
    }
}

/// The answer to [`Store::stats`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Stats {
    /// All groups together, under the name `total`.
    pub total: StatsGroup,
    /// Months come in their order, and other groups from the one that takes most space.
    pub groups: Vec<StatsGroup>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

/// The sessions and tokens of one project, month, agent or model.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatsGroup {
    /// Its name, or `unknown`. It is untrusted text.
    pub name: String,
    /// Its live sessions, with their companion files.
    pub live: Total,
    /// Its archived sessions, at their original size and with their companion files.
    pub archived: Total,
    /// Its tokens, including those of subagents. A request counts once, however many files have a copy of it.
    pub tokens: Tokens,
}

impl StatsGroup {
    fn add_session(&mut self, session: &Session, bytes: u64) {
        let total = if session.archived.is_some() { &mut self.archived } else { &mut self.live };
        total.count += 1;
        total.bytes = total.bytes.saturating_add(bytes);
    }
}

impl Store {
    /// Adds up the space and the tokens of live and archived sessions.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn stats(&self, query: &StatsQuery, control: &Control) -> Result<Stats> {
        until_settled(|| self.stats_once(query, control), |stats| &stats.problems)
    }

    fn stats_once(&self, query: &StatsQuery, control: &Control) -> Result<Stats> {
        let mut catalog = self.catalog_for(&query.filter, control)?;
        let mut problems = std::mem::take(&mut catalog.problems);
        let is_chosen = |session: &&Session| query.filter.accepts_any_copy(session, &self.home);
        let mut sessions: Vec<_> = catalog.sessions.iter().filter(is_chosen).collect();
        // A fork has copies of its parent's requests. The oldest session comes first, so that they count for it.
        sessions.sort_by(|a, b| started(a).cmp(&started(b)).then_with(|| newest_first(b, a)));

        let mut sizes = Vec::new();
        let mut transcripts = Vec::new();
        for (index, session) in sessions.iter().enumerate() {
            let companions = catalog.companions_of(session, &mut problems, control)?;
            sizes.push(companions.iter().map(|file| file.size).fold(session.size, u64::saturating_add));
            let sound = session.files.own().filter(|file| file.damage().is_none()).cloned();
            transcripts.extend(
                sound.chain(companions.into_iter().filter(|file| file.may_hold_messages())).map(|file| (index, file)),
            );
        }
        let files: Vec<_> = transcripts.iter().map(|(_, file)| &**file).collect();
        let requests_by_file = self.visit(&files, &RequestReader, &mut problems, control)?;

        let mut requests = Requests::default();
        let mut first_session_of = HashMap::new();
        let mut tokens_by_model = vec![BTreeMap::<Arc<str>, Tokens>::new(); sessions.len()];
        for (&(index, _), file_requests) in transcripts.iter().zip(requests_by_file) {
            for request in file_requests.into_iter().flatten() {
                *tokens_by_model[index].entry(request.model.clone()).or_default() += request.tokens;
                first_session_of.entry(request.request).or_insert(index);
                requests.add(request);
            }
        }

        let mut total = StatsGroup { name: "total".into(), ..StatsGroup::default() };
        let mut groups = BTreeMap::<String, StatsGroup>::new();
        for ((session, bytes), models) in sessions.iter().zip(sizes).zip(&tokens_by_model) {
            let main_model = models.iter().max_by_key(|(_, tokens)| tokens.total()).map(|(model, _)| &**model);
            let name = query.group_name(session, session.last_activity, main_model);
            groups.entry(name).or_default().add_session(session, bytes);
            total.add_session(session, bytes);
        }
        for request in requests.iter() {
            let session = sessions[first_session_of[&request.request]];
            let name = query.group_name(session, request.time.unwrap_or(session.last_activity), Some(&request.model));
            groups.entry(name).or_default().tokens += request.tokens;
            total.tokens += request.tokens;
        }

        let mut groups: Vec<_> = groups.into_iter().map(|(name, group)| StatsGroup { name, ..group }).collect();
        if query.by != StatsBy::Month {
            groups.sort_by_key(|group| std::cmp::Reverse(group.live.bytes.saturating_add(group.archived.bytes)));
        }
        Ok(Stats { total, groups, problems })
    }
}

fn started(session: &Session) -> i64 {
    session.files.pages().find_map(|file| file.content.created).unwrap_or(session.last_activity)
}

struct RequestReader;

impl Visitor for RequestReader {
    type Output = Vec<Usage>;

    fn can_use_copies(&self) -> bool {
        true
    }

    fn read_copy(&self, copy: &[u8], frames: &mut Frames) -> Option<Vec<Usage>> {
        text::requests(copy, frames)
    }

    fn read_lines(&self, file: &FileRow, lines: &mut dyn BufRead, control: &Control) -> Result<Vec<Usage>> {
        control.check()?;
        Ok(Summary::read(lines, &file.path)?.usage)
    }
}
