//! Tests of agent-session through its public API.

mod golden;
mod open;
mod places;
mod record;
