//! Runs the store's blocking calls for async code, a few at a time.

use std::sync::Arc;
use std::time::Duration;

use pwarc_core::{CancelFlag, Control};
use tokio::sync::Semaphore;
use tokio::task::JoinError;

/// How often a waiting thread or task checks the cancel flag.
pub const POLL: Duration = Duration::from_millis(25);

/// Calls of one kind, of which only a few may run at once. The limit bounds their open files and their memory.
#[derive(Debug, Clone)]
pub struct Queue {
    turns: Arc<Semaphore>,
    control: Control,
}

impl Queue {
    /// A queue that runs `width` calls at once. They share the memory that `control` allows.
    pub fn new(width: usize, control: &Control) -> Self {
        let control = control.without_progress().with_memory(control.memory() / width as u64);
        Self { turns: Arc::new(Semaphore::new(width)), control }
    }

    /// Runs `work` when its turn comes, and cancels it if the future is dropped, as it is when a client goes away.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Control) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let stop = CancelOnDrop(CancelFlag::default());
        let control = self.control.clone().with_cancel(stop.0.clone());
        let turn = self.turns.clone().acquire_owned().await;
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&control)
        })
        .await
    }
}

struct CancelOnDrop(CancelFlag);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits until `control` is cancelled.
pub async fn cancelled(control: &Control) {
    while control.check().is_ok() {
        tokio::time::sleep(POLL).await;
    }
}
