//! One module for each agent. Each implements [`AgentFiles`](crate::files::AgentFiles), which says how the agent keeps
//! its files, and [`Reader`](crate::facts::Reader), which says what a line of them means.
//!
//! To add an agent, write its module and give it a variant and a row in `agent.rs`.

pub mod claude;
pub mod codex;
pub mod copilot;
pub mod gemini;
pub mod pi;
