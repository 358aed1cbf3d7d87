//! The parts of the store's status, and of the reports of archiving, restoring and deleting.

use std::borrow::Cow;

use serde::Serialize;

/// A session that was not archived, and why.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Skipped<'a> {
    session_id: &'a str,
    reason: String,
}

impl<'a> From<&'a pwarc_store::Skipped> for Skipped<'a> {
    fn from(skipped: &'a pwarc_store::Skipped) -> Self {
        Self { session_id: &skipped.session.id, reason: skipped.reason.to_string() }
    }
}

/// The part of a batch that failed.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Failure<'a> {
    id: &'a str,
    error: String,
}

impl<'a> From<&'a pwarc_store::Failure> for Failure<'a> {
    fn from(failure: &'a pwarc_store::Failure) -> Self {
        Self { id: &failure.id, error: failure.error.to_string() }
    }
}

/// A session that is back where its agent finds it.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Restored<'a> {
    session_id: &'a str,
    path: Cow<'a, str>,
    joined: bool,
    still_archived: bool,
    /// The shell command that resumes it.
    resume: Option<String>,
    /// The id of the fork for whose sake it was restored.
    needed_by: Option<&'a str>,
}

impl<'a> From<&'a pwarc_store::Restored> for Restored<'a> {
    fn from(restored: &'a pwarc_store::Restored) -> Self {
        Self {
            session_id: &restored.session.id,
            path: restored.path.to_string_lossy(),
            joined: restored.outcome == pwarc_store::Outcome::Joined,
            still_archived: restored.still_archived,
            resume: restored.resume.as_ref().map(ToString::to_string),
            needed_by: restored.needed_by.as_deref(),
        }
    }
}

/// The store's settings.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    archive_age_days: f64,
    max_live_size_mb: f64,
    archive_agents: Vec<&'static str>,
    archive_dense: bool,
    auto_archive: bool,
    auto_archive_interval_h: f64,
}

impl From<&pwarc_store::Settings> for Settings {
    fn from(settings: &pwarc_store::Settings) -> Self {
        Self {
            archive_age_days: settings.archive_age_days,
            max_live_size_mb: settings.max_live_size_mb,
            archive_agents: settings.archive_agents().into_iter().map(pwarc_store::Agent::name).collect(),
            archive_dense: settings.archive_dense,
            auto_archive: settings.auto_archive,
            auto_archive_interval_h: settings.auto_archive_interval_h,
        }
    }
}

/// A number of sessions or packages, and their size together.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Total {
    count: u64,
    size_bytes: u64,
}

impl From<&pwarc_store::Total> for Total {
    fn from(total: &pwarc_store::Total) -> Self {
        Self { count: total.count, size_bytes: total.bytes }
    }
}
