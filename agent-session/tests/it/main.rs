//! Tests of agent-session through its public API.

mod open;
mod places;
mod record;
