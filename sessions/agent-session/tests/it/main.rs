//! Tests of agent-session through its public API.

mod agents;
mod golden;
mod lines;
mod open;
mod places;
