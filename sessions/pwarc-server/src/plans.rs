//! Archiving plans that a client has been shown, and may still ask to have applied.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pwarc_store::ArchivePlan;

/// How many plans are kept. A new one pushes the oldest out.
const MAX_PLANS: usize = 8;

/// The latest plans, each with its id.
#[derive(Default)]
pub struct Plans(Mutex<VecDeque<(String, ArchivePlan)>>);

impl Plans {
    pub fn keep(&self, id: String, plan: ArchivePlan) {
        let mut plans = self.lock();
        plans.truncate(MAX_PLANS - 1);
        plans.push_front((id, plan));
    }

    /// Removes the plan with this id and gives it, so that it is applied only once.
    pub fn take(&self, id: &str) -> Option<ArchivePlan> {
        let mut plans = self.lock();
        let index = plans.iter().position(|(kept, _)| kept == id)?;
        plans.remove(index).map(|(_, plan)| plan)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(String, ArchivePlan)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
