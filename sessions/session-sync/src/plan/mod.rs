//! Planning: what each session of a project needs, decided from both sides and staged in a transaction.
//!
//! A session passes through these modules in order: `jobs` lists it, `load` reads it, `sides` parses it, `decide`
//! chooses what becomes of it, and `stage` prepares the writes. `tasks` drives them.

mod context;
mod decide;
mod folder;
mod identity;
mod job;
mod jobs;
mod listing;
mod load;
mod missing;
mod outcome;
mod planner;
mod repair;
mod sides;
mod stage;
mod tasks;
mod unexplained;

pub(crate) use context::Context;
pub(crate) use folder::Folder;
pub(crate) use identity::case_clashes;
pub(crate) use outcome::Plan;
pub(crate) use planner::{Planner, Subject};
pub(crate) use tasks::Task;
