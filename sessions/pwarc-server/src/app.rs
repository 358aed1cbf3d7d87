//! What all requests share, and how they reach the store.

use std::sync::Arc;

use axum::response::Response;
use pwarc_core::Control;
use pwarc_store::Store;

use crate::failure::Failure;
use crate::plans::Plans;
use crate::schedule::Schedule;
use crate::work::Queue;

pub type Shared = axum::extract::State<Arc<App>>;
pub type Reply = Result<Response, Failure>;

/// The store, with one queue for each kind of request. Slow searches, or changes that wait for the store's lock,
/// therefore never hold up a list or a page.
pub struct App {
    pub store: Store,
    pub schedule: Schedule,
    pub plans: Plans,
    pub control: Control,
    reads: Queue,
    searches: Queue,
    changes: Queue,
}

impl App {
    pub fn new(store: Store, control: &Control) -> Arc<Self> {
        Arc::new(Self {
            store,
            schedule: Schedule::default(),
            plans: Plans::default(),
            control: control.without_progress(),
            reads: Queue::new(4, control),
            searches: Queue::new(2, control),
            changes: Queue::new(1, control),
        })
    }

    /// Does work that changes no session. It stops when the client goes away.
    pub async fn read(self: Arc<Self>, work: impl FnOnce(&App, &Control) -> Reply + Send + 'static) -> Reply {
        self.reads.clone().run(move |control| work(&self, control)).await?
    }

    /// Like [`read`](Self::read), for work that may go through every session.
    pub async fn search(self: Arc<Self>, work: impl FnOnce(&App, &Control) -> Reply + Send + 'static) -> Reply {
        self.searches.clone().run(move |control| work(&self, control)).await?
    }

    /// Does work that changes the store. It goes on without its client, and stops only with the server.
    pub async fn change(self: Arc<Self>, work: impl FnOnce(&App, &Control) -> Reply + Send + 'static) -> Reply {
        let queue = self.changes.clone();
        tokio::spawn(async move { queue.run(move |control| work(&self, control)).await? }).await?
    }
}
