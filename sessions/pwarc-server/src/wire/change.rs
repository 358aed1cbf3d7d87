//! What archiving, restoring and deleting did, or would do.

use std::borrow::Cow;

use pwarc_store::{DeleteReport, RestorePlan, RestoreReport};
use serde::Serialize;

use super::{Failure, Restored, Session, Skipped, each, paths, problems};

/// What an archiving pass would do.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ArchivePlan<'a> {
    dry_run: bool,
    /// The sessions that are archived, or in a dry run would be.
    archived: Vec<Session<'a>>,
    /// The live sessions that stay, and are copied because one of the others continues them.
    needed: Vec<Session<'a>>,
    /// How many files go with the sessions, such as the transcripts of their subagents.
    companions: usize,
    /// What lies in a folder with a session's name, and is not archived with it.
    left_behind: Vec<Cow<'a, str>>,
    skipped: Vec<Skipped<'a>>,
    failed: Vec<Failure<'a>>,
    /// What could not be read.
    problems: Vec<String>,
}

impl<'a> From<&'a pwarc_store::ArchivePlan> for ArchivePlan<'a> {
    fn from(plan: &'a pwarc_store::ArchivePlan) -> Self {
        Self {
            dry_run: true,
            archived: each(&plan.sessions),
            needed: each(&plan.needed),
            companions: plan.companions,
            left_behind: paths(&plan.left_behind),
            skipped: each(&plan.skipped),
            failed: each(&plan.failed),
            problems: problems(&plan.problems),
        }
    }
}

/// What an archiving pass did.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ArchiveReport<'a> {
    #[serde(flatten)]
    done: ArchivePlan<'a>,
    /// The archived copies that were there already.
    unchanged: Vec<Session<'a>>,
    /// How many sessions had their originals removed.
    removed: usize,
    packages: Vec<NewPackage<'a>>,
}

/// A package that an archiving pass wrote.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct NewPackage<'a> {
    name: &'a str,
    size_bytes: u64,
}

impl<'a> From<&'a pwarc_store::ArchiveReport> for ArchiveReport<'a> {
    fn from(report: &'a pwarc_store::ArchiveReport) -> Self {
        Self {
            done: ArchivePlan {
                dry_run: false,
                archived: each(&report.archived),
                needed: each(&report.needed),
                companions: report.companions,
                left_behind: paths(&report.left_behind),
                skipped: each(&report.skipped),
                failed: each(&report.failed),
                problems: problems(&report.problems),
            },
            unchanged: each(&report.unchanged),
            removed: report.removed,
            packages: report.packages.iter().map(|(name, size)| NewPackage { name, size_bytes: *size }).collect(),
        }
    }
}

/// What a restore did, or would do.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Restoration<'a> {
    dry_run: bool,
    restored: Vec<Restored<'a>>,
    /// How many other files of the sessions come back beside them.
    companions: usize,
    failed: Vec<Failure<'a>>,
    /// What could not be read.
    problems: Vec<String>,
}

impl<'a> From<&'a RestorePlan> for Restoration<'a> {
    fn from(plan: &'a RestorePlan) -> Self {
        Self {
            dry_run: true,
            restored: each(&plan.restored),
            companions: plan.companions,
            failed: each(&plan.failed),
            problems: problems(&plan.problems),
        }
    }
}

impl<'a> From<&'a RestoreReport> for Restoration<'a> {
    fn from(report: &'a RestoreReport) -> Self {
        Self {
            dry_run: false,
            restored: each(&report.restored),
            companions: report.companions,
            failed: each(&report.failed),
            problems: problems(&report.problems),
        }
    }
}

/// What a deletion did, or would do.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Deletion<'a> {
    dry_run: bool,
    deleted: Vec<Session<'a>>,
    /// The live sessions with the same ids, which are never touched.
    still_live: Vec<Session<'a>>,
    /// How many other archived files go with the sessions.
    companions: usize,
    /// The folders with a deleted session's name, which are never touched.
    left_behind: Vec<Cow<'a, str>>,
    /// The agent's own files that still hold text of a deleted session.
    traces: Vec<Cow<'a, str>>,
    /// The files of pi-web's index, which are removed because they name a deleted session.
    pi_web_index: Vec<Cow<'a, str>>,
    failed: Vec<Failure<'a>>,
    /// What could not be read. A package among them may hold another copy of a deleted session.
    problems: Vec<String>,
}

impl<'a> Deletion<'a> {
    /// The JSON form of `report`, which is only a plan if `dry_run` is set.
    pub fn new(report: &'a DeleteReport, dry_run: bool) -> Self {
        Self {
            dry_run,
            deleted: each(&report.deleted),
            still_live: each(&report.still_live),
            companions: report.companions,
            left_behind: paths(&report.left_behind),
            traces: paths(&report.traces),
            pi_web_index: paths(&report.pi_web_index),
            failed: each(&report.failed),
            problems: problems(&report.problems),
        }
    }
}
