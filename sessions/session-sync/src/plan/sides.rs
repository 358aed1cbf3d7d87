//! Parses the two files of a session, and repairs what can be repaired without a guess.

use std::io::{self, Write};

use super::job::Job;
use super::listing::and_more;
use super::load::Inputs;
use super::planner::Planner;
use crate::merge::{Invalid, Merge, Session};
use crate::names::URI_SCHEME;
use crate::report::{Level, Note};

pub(super) enum Side<'a> {
    Absent,
    Valid {
        session: Session<'a>,
        /// Whether the file has to be written again even if the session stays the same.
        needs_rewrite: bool,
    },
    Invalid {
        bytes: &'a [u8],
        reason: String,
        /// Whether it holds nothing, so that the other side can take its place.
        empty: bool,
    },
}

impl<'a> Side<'a> {
    pub fn session(&self) -> Option<&Session<'a>> {
        if let Self::Valid { session, .. } = self { Some(session) } else { None }
    }

    /// Whether its file already is `wanted`.
    pub fn holds(&self, wanted: &Session<'_>) -> bool {
        matches!(self, Self::Valid { session, needs_rewrite: false } if session.same_as(wanted))
    }

    /// Writes it as a conflict's snapshot: with `uri` for its `cwd`, or byte for byte if it is invalid.
    pub fn write_snapshot(&self, uri: &str, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::Valid { session, .. } => session.write_with_header(&session.header.with_paths(uri, None), out),
            Self::Invalid { bytes, .. } => out.write_all(bytes),
        }
    }
}

pub(super) struct Sides<'a> {
    pub local: Side<'a>,
    pub mirror: Side<'a>,
    /// The indexes of the job's cloud copies that `mirror` includes.
    pub merged_copies: Vec<usize>,
    pub notes: Vec<Note>,
}

impl<'a> Sides<'a> {
    /// The sides that are valid sessions, the local one first.
    pub fn sessions(&self) -> impl Iterator<Item = &Session<'a>> {
        self.local.session().into_iter().chain(self.mirror.session())
    }
}

impl Planner<'_> {
    pub(super) fn sides<'a>(&self, job: &Job<'_>, inputs: &'a Inputs<'_>) -> Sides<'a> {
        let mirror = inputs.mirror.map_or(Side::Absent, |raw| self.mirror_side(raw.bytes));
        let mut sides = Sides { local: Side::Absent, mirror, merged_copies: Vec::new(), notes: Vec::new() };
        for (index, (name, (_, bytes))) in job.cloud_copies.iter().zip(&inputs.cloud_copies).enumerate() {
            match self.merge_cloud_copy(&sides.mirror, bytes) {
                Ok(session) => {
                    sides.mirror = Side::Valid { session, needs_rewrite: true };
                    sides.merged_copies.push(index);
                }
                Err(reason) => sides.notes.push(Level::Warning.note(format_args!(
                    "{name} in the mirror looks like a copy of {}, but was left alone: {reason}",
                    job.name
                ))),
            }
        }
        if let Some(raw) = inputs.local {
            sides.local = self.local_side(raw.bytes, sides.mirror.session(), inputs);
        }
        for (side, place) in [(&sides.local, "local file"), (&sides.mirror, "mirror's file")] {
            if let Some([first, rest @ ..]) = side.session().map(Session::skipped_lines) {
                let lines = format!("line {first}{}", and_more(rest.len()));
                let text = format!("{}: left out what is cut off or not JSON in the {place}: {lines}", job.name);
                sides.notes.push(Level::Warning.note(text));
            }
        }
        sides
    }

    /// `bytes` as the mirror's version of a session of this project.
    pub(super) fn mirror_side<'a>(&self, bytes: &'a [u8]) -> Side<'a> {
        let parsed = Session::parse(bytes);
        let has_machine_path = parsed.as_ref().is_ok_and(|session| !session.header.cwd.starts_with(URI_SCHEME));
        let side = self.side(bytes, parsed, has_machine_path);
        match side.session().map(Session::without_doubled_history) {
            Some(Ok(Some(session))) => Side::Valid { session, needs_rewrite: true },
            Some(Err(ambiguity)) => Side::Invalid { bytes, reason: ambiguity.to_string(), empty: false },
            _ => side,
        }
    }

    fn local_side<'a>(&self, bytes: &'a [u8], mirror: Option<&Session<'a>>, inputs: &'a Inputs<'_>) -> Side<'a> {
        match Session::parse(bytes) {
            Err(Invalid::NoHeader) => self.side(bytes, join_fragment(bytes, mirror, inputs), true),
            parsed => {
                // Pi opens neither a file with a byte order mark nor one whose `cwd` is a URI.
                let has_uri = parsed.as_ref().is_ok_and(|session| session.header.cwd.starts_with(URI_SCHEME));
                self.side(bytes, parsed, has_uri || bytes.starts_with("\u{FEFF}".as_bytes()))
            }
        }
    }

    /// The side that was `parsed` from `bytes`. A session of another project is invalid.
    fn side<'a>(&self, bytes: &'a [u8], parsed: Result<Session<'a>, Invalid>, needs_rewrite: bool) -> Side<'a> {
        let session = match parsed {
            Ok(session) => session,
            Err(problem) => {
                return Side::Invalid { bytes, empty: problem == Invalid::Empty, reason: problem.to_string() };
            }
        };
        if self.context.syncer.names.of_cwd(&session.header.cwd).as_ref() == Some(&self.project.name) {
            return Side::Valid { session, needs_rewrite };
        }
        let reason = format!(
            "its cwd {:?} is not this project; move the file to that project, or set its cwd to {:?}",
            session.header.cwd,
            self.project.uri()
        );
        Side::Invalid { bytes, reason, empty: false }
    }

    /// The mirror's side merged with a cloud service's conflict copy of it, or the reason why that cannot be done.
    fn merge_cloud_copy<'a>(&self, original: &Side<'a>, copy: &'a [u8]) -> Result<Session<'a>, String> {
        match (original, self.mirror_side(copy)) {
            (Side::Valid { session, .. }, Side::Valid { session: copy, .. }) => {
                Merge::new().run(&copy, session).map_err(|ambiguity| ambiguity.to_string())
            }
            (Side::Absent | Side::Invalid { empty: true, .. }, Side::Valid { session, .. }) => Ok(session),
            (_, Side::Invalid { reason, .. }) => Err(reason),
            _ => Err("the original is invalid".into()),
        }
    }
}

/// Joins a file without a header to the copy that it continues. Pi writes such a fragment if its file is taken away.
fn join_fragment<'a>(
    fragment: &'a [u8],
    mirror: Option<&Session<'a>>,
    inputs: &'a Inputs<'_>,
) -> Result<Session<'a>, Invalid> {
    let parse = |bytes: &'a Vec<u8>| Session::parse(bytes).ok();
    let archived = inputs.archived_copy.as_ref().and_then(parse);
    // Prefer the archived copy if it has turns that the mirror lacks, because they have no other way to get there.
    let archive_is_ahead =
        archived.as_ref().zip(mirror).is_some_and(|(ours, theirs)| ours.compare(theirs).lost_entries);
    let preferred = if archive_is_ahead { [archived, mirror.cloned()] } else { [mirror.cloned(), archived] };
    let mut candidates = preferred.into_iter().flatten().chain(inputs.deleted_copies.iter().filter_map(parse));
    candidates.find_map(|start| start.continued_by(fragment).ok()).ok_or(Invalid::NoHeader)
}
