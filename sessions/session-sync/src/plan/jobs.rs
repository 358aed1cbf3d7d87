//! Pairs the two listings with the index, and tells from metadata alone which sessions need a closer look.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use pwarc_core::fs::Stat;

use super::folder::{Head, Listing, Place};
use super::{Outcome, Shard};
use crate::disk::Stamp;
use crate::disk::state::Row;
use crate::error::{Error, Result};
use crate::{Level, Note};

/// One session name, with all that is known of it before it is read.
#[derive(Debug)]
pub(super) struct Job<'a> {
    pub name: String,
    pub local: Option<&'a Place>,
    pub mirror: Option<Stat>,
    pub row: Option<&'a Row>,
    pub tombstones: &'a [String],
    /// The session id of the mirror's file.
    pub mirror_id: Option<String>,
    /// Another file name that has the same session id.
    pub twin: Option<String>,
    /// Copies of it that a cloud service put beside it in the mirror.
    pub copies: Vec<String>,
    /// Whether it is gone from this machine because the user deleted it.
    pub deleted_here: bool,
    /// Whether the user confirms that its missing entries were cut off on purpose.
    pub cut: bool,
    /// The names of all sessions of the project, on either side.
    pub siblings: Arc<BTreeSet<String>>,
}

impl Job<'_> {
    /// The bytes that it takes in memory.
    pub fn weight(&self) -> u64 {
        let local = self.local.map_or(0, |place| match place {
            Place::Live(stat) => stat.len,
            Place::Archived(recorded) => recorded.size,
        });
        local + self.mirror.map_or(0, |stat| stat.len)
    }

    pub fn is_live(&self) -> bool {
        matches!(self.local, Some(Place::Live(_)))
    }

    pub fn was_archived(&self) -> bool {
        self.row.is_some_and(|row| row.archived.is_some())
    }

    fn has_baseline(&self) -> bool {
        self.row.is_some_and(|row| row.baseline.is_some())
    }

    /// Its row with both sides as they are now.
    pub fn seen(&self) -> Row {
        let (local, archived) = match self.local {
            Some(Place::Live(stat)) => (Some(Stamp::of(stat)), None),
            Some(Place::Archived(recorded)) => (None, Some(recorded.sha256.to_string())),
            None => (None, None),
        };
        Row {
            id: self.mirror_id.clone(),
            baseline: self.row.and_then(|row| row.baseline.clone()),
            local,
            archived,
            mirror: self.mirror.as_ref().map(Stamp::of),
            tombstones: self.tombstones.to_vec(),
            conflict: self.row.and_then(|row| row.conflict.clone()),
            pending: false,
        }
    }
}

impl Shard<'_> {
    /// A job for each session that either side or the index has, and for `extra`, unless it must be left alone.
    pub(super) fn jobs(&self, extra: Option<&String>, notes: &mut Vec<Note>) -> Result<Vec<Job<'_>>> {
        let mut mirror = Listing::of(self.external.as_ref())?;
        notes.append(&mut mirror.notes);
        let homeless = self.primary.then(|| self.folder.homeless()).into_iter().flatten();
        let local = self.folder.sessions_of(&self.project.name).chain(homeless);
        let known = mirror.files.keys().chain(self.index.files.keys()).chain(extra);
        let names: BTreeSet<_> = local.chain(known).cloned().collect();
        let siblings = Arc::new(names);
        let clashes = case_clashes(
            siblings.iter().filter(|name| self.folder.files.contains_key(*name) || mirror.files.contains_key(*name)),
        );

        let mut jobs = Vec::with_capacity(siblings.len());
        for name in
            siblings.iter().filter(|name| !self.folder.blocked.contains(*name) && !mirror.blocked.contains(*name))
        {
            let (row, stat) = (self.index.files.get(name), mirror.files.get(name).copied());
            let foreign = self.folder.route(name).filter(|route| route.at_home && route.project != self.project.name);
            let id = match (foreign, clashes.get(&**name)) {
                (Some(route), _) => Err(Error::refused(format_args!("the local file is of {}", route.project))),
                (_, Some(other)) => {
                    Err(Error::refused(format_args!("{other} differs from it only in case; rename one")))
                }
                _ => self.mirror_id(name, stat, row),
            };
            match id {
                Err(error) => notes.push(Level::Error.note(format_args!("{name} was not synced: {error}"))),
                Ok(mirror_id) => jobs.push(Job {
                    name: name.clone(),
                    local: self.folder.files.get(name),
                    mirror: stat,
                    row,
                    tombstones: self.tombstones.of(name),
                    mirror_id,
                    twin: None,
                    copies: Vec::new(),
                    deleted_here: false,
                    cut: self
                        .context
                        .options
                        .confirm_cut
                        .as_ref()
                        .is_some_and(|it| self.context.names(it, self.project, name)),
                    siblings: siblings.clone(),
                }),
            }
        }
        self.match_identities(&mut jobs);
        self.find_deletions(&mut jobs, notes);
        Ok(jobs)
    }

    fn mirror_id(&self, name: &str, stat: Option<Stat>, row: Option<&Row>) -> Result<Option<String>> {
        let Some((dir, stat)) = self.external.as_ref().zip(stat) else { return Ok(None) };
        match row.filter(|row| row.mirror == Some(Stamp::of(&stat))) {
            Some(row) => Ok(row.id.clone()),
            None => Ok(Head::read(dir, name, &stat)?.map(|head| head.0)),
        }
    }

    /// Finds the session ids that have several names. Cloud copies are folded into their originals.
    fn match_identities(&self, jobs: &mut Vec<Job<'_>>) {
        let mut by_id: HashMap<&str, Vec<usize>> = HashMap::with_capacity(jobs.len());
        // A name that is on its way out under a tombstone is no rival.
        for (at, job) in jobs.iter().enumerate().filter(|(_, job)| job.mirror.is_some() || job.tombstones.is_empty()) {
            let local = self.folder.head(&job.name).map(|head| &*head.0);
            let external = job.mirror_id.as_deref().filter(|id| Some(*id) != local);
            local.into_iter().chain(external).for_each(|id| by_id.entry(id).or_default().push(at));
        }
        let groups: Vec<_> = by_id.into_values().filter(|group| group.len() > 1).collect();
        let mut folded = BTreeSet::new();
        for mut group in groups {
            group.sort_by_key(|&at| (jobs[at].name.len(), at));
            let original = group[0];
            group.retain(|&at| {
                let only_in_mirror = jobs[at].local.is_none() && !jobs[at].has_baseline();
                let copy = only_in_mirror && is_cloud_copy(&jobs[at].name, &jobs[original].name);
                if copy {
                    let name = jobs[at].name.clone();
                    jobs[original].copies.push(name);
                    folded.insert(at);
                }
                !copy
            });
            // A name that has been synced goes on. Only newcomers are in conflict, and a rename deletes nothing yet.
            let newcomer = group.iter().copied().find(|&at| !jobs[at].has_baseline());
            for &at in &group {
                let other = match jobs[at].has_baseline() {
                    true => newcomer.filter(|_| jobs[at].local.is_none()),
                    false => group.iter().copied().find(|&other| other != at),
                };
                jobs[at].twin = other.map(|other| jobs[other].name.clone());
            }
        }
        let mut places = 0..;
        jobs.retain(|_| places.next().is_some_and(|at| !folded.contains(&at)));
    }

    /// Marks the sessions that the user deleted, and drops the jobs of those about which there is doubt.
    fn find_deletions(&self, jobs: &mut Vec<Job<'_>>, notes: &mut Vec<Note>) {
        let emptied = !jobs.iter().any(|job| job.is_live() && job.has_baseline());
        let confirmed = !emptied || self.context.options.confirm_deletions;
        let mut unconfirmed = 0;
        jobs.retain_mut(|job| {
            if job.local.is_some() || !(job.has_baseline() || job.was_archived()) {
                return true;
            }
            if self.context.record.is_none() || job.twin.is_some() {
                return false;
            }
            // Neither is a deletion: the record losing a session, or the user clearing away one side of a conflict.
            let cleared = job.row.is_some_and(|row| row.conflict.is_some() && row.local.is_some());
            let deleted = !job.was_archived() && !cleared;
            job.deleted_here = deleted && confirmed;
            unconfirmed += usize::from(deleted && !confirmed && job.mirror.is_some());
            true
        });
        if unconfirmed > 0 {
            notes.push(Level::Warning.note(format_args!(
                "{} has lost all its synced sessions, so none is deleted and they come back from the mirror. To delete \
                 them everywhere, remove them and run `pwarc sync --confirm-deletions`",
                self.folder.path.display()
            )));
        }
    }

    /// The outcome of `job`, if metadata shows that nothing has happened to it.
    pub(super) fn unchanged(&self, job: &Job<'_>) -> Option<Outcome> {
        let (row, seen) = (job.row.filter(|row| !row.pending)?, job.seen());
        // Pi only appends, so a session that was archived at the length it was synced at has nothing new.
        let archived_as_synced =
            matches!((job.local, row.local), (Some(Place::Archived(now)), Some(then)) if now.size == then.len());
        let same_here = (archived_as_synced && row.conflict.is_none())
            || (&row.local, &row.archived) == (&seen.local, &seen.archived);
        let same_there = row.mirror == seen.mirror && row.tombstones == seen.tombstones && job.copies.is_empty();
        if !same_here || !same_there || job.cut {
            return None;
        }
        let mut outcome = Outcome::new(job, Some(seen));
        if let Some(id) = &row.conflict {
            outcome.report_conflict(id, &self.conflicts.record(id).ok()?);
        }
        Some(outcome)
    }
}

/// Whether `name` is `original` with something put before its ending, other than the `-1` of Pi's `/import`.
fn is_cloud_copy(name: &str, original: &str) -> bool {
    let added = original.strip_suffix(".jsonl").and_then(|stem| name.strip_prefix(stem)?.strip_suffix(".jsonl"));
    let numbered = |added: &str| added.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_digit()));
    added.is_some_and(|added| added.starts_with([' ', '.', '-', '_']) && !numbered(added))
}

/// For each name that differs from another only in case, that other. Some file systems hold only one of the two.
pub(crate) fn case_clashes<'n>(names: impl Iterator<Item = &'n String>) -> HashMap<&'n str, &'n str> {
    let (mut seen, mut clashes) = (HashMap::new(), HashMap::new());
    for name in names {
        if let Some(other) = seen.insert(name.to_lowercase(), name).filter(|other| *other != name) {
            clashes.extend([(&**name, &**other), (other, name)]);
        }
    }
    clashes
}
