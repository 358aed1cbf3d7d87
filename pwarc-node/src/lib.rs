//! The native part of the npm package `pwarc`. The package's own interface is in `js/`.
//!
//! Each call runs on a thread of its own, so none waits for libuv's pool or takes a place in it. Requests and replies
//! cross as JSON text, which keeps lone surrogates and can be handed over in small pieces. No thread here ever looks at
//! memory that JavaScript owns: bytes are copied in on JavaScript's own thread.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod bridge;
mod calls;
mod chatbox;
#[cfg(test)]
mod declarations;
mod failure;
mod inbox;
mod job;
mod package;
mod pieces;
mod progress;
mod request;
mod store;
mod strings;
mod verify;
