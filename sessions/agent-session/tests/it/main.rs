//! Tests of agent-session through its public API.

mod agents;
mod claude;
mod codex;
mod golden;
mod lines;
mod open;
mod other_agents;
mod places;
mod support;
