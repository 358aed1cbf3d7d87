//! Input for the Criterion benchmarks, which time the libraries' entry points. `cargo xtask bench` times the command.

use pwarc_testkit::sessions::{Agent, Session, Sessions};

/// Runs the example of the project's README with the tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// Sessions of Pi, Claude Code and Codex, about 8 MB in all.
pub fn sessions() -> Sessions {
    Sessions::new(1).count(24).total_bytes(8_000_000).agents(&Agent::ALL)
}

/// One session of `agent` and its content, about 1 MB.
pub fn session(agent: Agent) -> (Session, Vec<u8>) {
    let session = Sessions::new(1).count(1).each_bytes(1_000_000).agents(&[agent]).plan().remove(0);
    let bytes = session.bytes();
    (session, bytes)
}
