//! Search over live and archived sessions.
//!
//! A ranked search scores every session from the word indexes. It then reads the text of only the best ones, to prefer
//! those that have the words close together and to find their hits. Any other search reads every session.

mod findings;
mod fold;
mod index;
mod matcher;
mod prefilter;
mod query;
mod rank;
mod run;
mod snippet;
mod strings;
mod words;

use std::ops::Range;
use std::path::PathBuf;

use agent_session::Role;
use pwarc_core::Control;

pub use self::query::Query;
use crate::catalog::visit::until_settled;
use crate::error::{Problem, Result};
use crate::session::Session;
use crate::store::Store;

/// The answer to [`Store::search`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The sessions that match, up to the query's [limit](Query::limit). The best come first, or the latest for an
    /// [exact](Query::exact) search and a [regular expression](Query::regex).
    pub matches: Vec<Match>,
    /// How many sessions match, whatever the limit.
    pub total: usize,
    /// What could not be searched.
    pub problems: Vec<Problem>,
}

/// A session that matches.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Match {
    /// The session.
    pub session: Session,
    /// Its messages with all the words, or if it has none, those with some. There is at least one. They come best
    /// first, or in the order of the session if the query keeps all of them or is not ranked.
    pub hits: Vec<Hit>,
    /// Whether it has more than the query keeps.
    pub more: bool,
}

/// A place in a session that matches.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// Where its message is. [`index_of`](agent_session::Transcript::index_of) of the session's
    /// [conversation](Store::conversation) finds it in [`Branch::All`](agent_session::Branch::All), unless the hit is
    /// in another [`file`](Self::file), in the title, or on a line that holds no message.
    pub offset: u64,
    /// Who the message is from.
    pub role: Role,
    /// The [kind](agent_session::Block::kind) of its block; `title` if only the title matches; or `other` for a string
    /// that is not a block of a message.
    pub kind: &'static str,
    /// The time of the message, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The words around the match, on one line. Untrusted text.
    pub snippet: String,
    /// The byte ranges of `snippet` that match.
    pub highlights: Vec<Range<usize>>,
    /// The subagent's file or companion file that it is in. `None` if it is in the conversation itself.
    pub file: Option<PathBuf>,
}

impl Store {
    /// Searches the sessions' decoded text, so that it does not matter how JSON spells it.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) for an empty or wrong pattern, or as for [`list`](Self::list).
    pub fn search(&self, query: &Query, control: &Control) -> Result<Found> {
        let matcher = query.compile()?;
        until_settled(|| run::search(self, query, &matcher, control), |found| &found.problems)
    }
}
