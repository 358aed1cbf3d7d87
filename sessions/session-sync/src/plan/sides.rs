//! What the two files of a session turn out to be.

use std::io::{self, Write};

use super::Shard;
use super::jobs::Job;
use super::load::Inputs;
use crate::merge::{Invalid, Merge, Session};
use crate::names::URI_SCHEME;
use crate::{Level, Note};

pub(super) enum Side<'a> {
    Absent,
    Valid {
        session: Session<'a>,
        /// Whether its file can stay as it is, if the session does.
        sound: bool,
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
        matches!(self, Self::Valid { session, sound: true } if session.same_as(wanted))
    }

    /// Writes it as the conflict archive keeps it: with `uri` for its `cwd`, or raw if it is invalid.
    pub fn write_snapshot(&self, uri: &str, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::Valid { session, .. } => session.write_under(&session.header.placed(uri, None), out),
            Self::Invalid { bytes, .. } => out.write_all(bytes),
        }
    }

    fn invalid(bytes: &'a [u8], problem: Invalid) -> Self {
        Self::Invalid { bytes, empty: problem == Invalid::Empty, reason: problem.to_string() }
    }
}

pub(super) struct Sides<'a> {
    pub local: Side<'a>,
    pub external: Side<'a>,
    /// Which of the job's cloud copies `external` includes.
    pub merged_copies: Vec<usize>,
    pub notes: Vec<Note>,
}

impl Shard<'_> {
    pub(super) fn sides<'a>(&self, job: &Job<'_>, inputs: &'a Inputs<'_>) -> Sides<'a> {
        let external = inputs.external.map_or(Side::Absent, |raw| self.external_side(raw.bytes));
        let mut sides = Sides { local: Side::Absent, external, merged_copies: Vec::new(), notes: Vec::new() };
        for (at, (name, (_, bytes))) in job.copies.iter().zip(&inputs.copies).enumerate() {
            match self.with_copy(&sides.external, bytes) {
                Ok(session) => {
                    sides.external = Side::Valid { session, sound: false };
                    sides.merged_copies.push(at);
                }
                Err(reason) => sides.notes.push(Level::Warning.note(format_args!(
                    "{name} in the mirror looks like a copy of {}, but was left alone: {reason}",
                    job.name
                ))),
            }
        }
        if let Some(raw) = inputs.local {
            sides.local = self.local_side(raw.bytes, sides.external.session(), inputs);
        }
        for (side, place) in [(&sides.local, "local file"), (&sides.external, "mirror's file")] {
            if let Some([first, rest @ ..]) = side.session().map(Session::skipped_lines) {
                let more = if rest.is_empty() { String::new() } else { format!(", like {} more", rest.len()) };
                let text =
                    format!("{}: line {first} of the {place} is torn or not JSON and was left out{more}", job.name);
                sides.notes.push(Level::Warning.note(text));
            }
        }
        sides
    }

    /// `bytes` as a session, if they are one of this project.
    pub(super) fn external_side<'a>(&self, bytes: &'a [u8]) -> Side<'a> {
        let side = self.checked(bytes, Session::parse(bytes), |session| session.header.cwd.starts_with(URI_SCHEME));
        match side.session().map(Session::undoubled) {
            Some(Ok(Some(session))) => Side::Valid { session, sound: false },
            Some(Err(ambiguity)) => Side::Invalid { bytes, reason: ambiguity.to_string(), empty: false },
            _ => side,
        }
    }

    fn local_side<'a>(&self, bytes: &'a [u8], external: Option<&Session<'a>>, inputs: &'a Inputs<'_>) -> Side<'a> {
        match Session::parse(bytes) {
            Err(Invalid::NoHeader) => {
                let parse = |bytes: &'a Vec<u8>| Session::parse(bytes).ok();
                let archived = inputs.archived.as_ref().and_then(parse);
                // Turns that were archived before they were synced have no other way to the mirror.
                let ahead = archived.as_ref().zip(external).is_some_and(|(ours, theirs)| ours.losses_in(theirs).0);
                let first = if ahead { [archived, external.cloned()] } else { [external.cloned(), archived] };
                let starts = first.into_iter().flatten().chain(inputs.earlier.iter().filter_map(parse));
                let joined = starts.filter_map(|start| start.continued_by(bytes).ok()).next();
                self.checked(bytes, joined.ok_or(Invalid::NoHeader), |_| false)
            }
            // Pi opens neither a file with a byte order mark nor one whose `cwd` is a URI.
            parsed => self.checked(bytes, parsed, |session| {
                !session.header.cwd.starts_with(URI_SCHEME) && !bytes.starts_with("\u{FEFF}".as_bytes())
            }),
        }
    }

    fn checked<'a>(
        &self,
        bytes: &'a [u8],
        parsed: Result<Session<'a>, Invalid>,
        sound: impl FnOnce(&Session<'a>) -> bool,
    ) -> Side<'a> {
        let session = match parsed {
            Ok(session) => session,
            Err(problem) => return Side::invalid(bytes, problem),
        };
        if self.context.syncer.names.of_cwd(&session.header.cwd).as_ref() == Some(&self.project.name) {
            return Side::Valid { sound: sound(&session), session };
        }
        let reason = format!(
            "its cwd {:?} is not this project; move the file to that project, or set its cwd to {:?}",
            session.header.cwd,
            self.project.uri()
        );
        Side::Invalid { bytes, reason, empty: false }
    }

    /// The mirror's side merged with a cloud service's conflict copy of it.
    fn with_copy<'a>(&self, original: &Side<'a>, copy: &'a [u8]) -> Result<Session<'a>, String> {
        match (original, self.external_side(copy)) {
            (Side::Valid { session, .. }, Side::Valid { session: copy, .. }) => {
                Merge::new().run(&copy, session).map_err(|ambiguity| ambiguity.to_string())
            }
            (Side::Absent | Side::Invalid { empty: true, .. }, Side::Valid { session, .. }) => Ok(session),
            (_, Side::Invalid { reason, .. }) => Err(reason),
            _ => Err("the original is invalid".into()),
        }
    }
}
