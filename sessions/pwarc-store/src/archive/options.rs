//! What a caller can choose for an archiving pass.

use std::borrow::Borrow;

use agent_session::Agent;
use pwarc_format::Compression;

/// What to archive, and how. The default is the automatic pass, which follows the store's settings.
#[derive(Debug, Clone, Default)]
pub struct ArchiveOptions {
    pub(super) ids: Vec<String>,
    pub(super) age_days: Option<f64>,
    pub(super) max_size_mb: Option<f64>,
    pub(super) agents: Vec<Agent>,
    pub(super) keep: bool,
    pub(super) compression: Option<Compression>,
}

impl ArchiveOptions {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes these sessions, of any agent, age and size, in place of those that are due. None leaves it automatic.
    #[must_use]
    pub fn ids(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: ids.into_iter().map(Into::into).collect(), ..self }
    }

    /// In place of the setting `archiveAgeDays`.
    #[must_use]
    pub fn age_days(self, days: impl Into<Option<f64>>) -> Self {
        Self { age_days: days.into(), ..self }
    }

    /// In place of the setting `maxLiveSizeMb`.
    #[must_use]
    pub fn max_size_mb(self, mib: impl Into<Option<f64>>) -> Self {
        Self { max_size_mb: mib.into(), ..self }
    }

    /// Takes what is due of these agents. None means those of the setting `archiveAgents`.
    #[must_use]
    pub fn agents(self, agents: impl IntoIterator<Item = impl Borrow<Agent>>) -> Self {
        Self { agents: agents.into_iter().map(|agent| *agent.borrow()).collect(), ..self }
    }

    /// Makes a backup: the originals stay, open and recent sessions are copied too, and no restore uses the copies up.
    #[must_use]
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// In place of what the setting `archiveDense` chooses. Without that setting, packages are those that pi-web reads.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }
}
