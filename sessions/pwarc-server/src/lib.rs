#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod api;
mod app;
mod connections;
mod failure;
mod guard;
#[cfg(feature = "in-process")]
mod in_process;
#[cfg(feature = "mcp")]
mod mcp;
mod plans;
mod render;
mod schedule;
mod server;
mod viewer;
pub mod wire;
mod work;

pub use agent_session::places::Environment;
#[cfg(feature = "in-process")]
pub use in_process::InProcess;
#[cfg(feature = "mcp")]
pub use mcp::serve_mcp;
pub use pwarc_core::{CancelFlag, Control};
pub use pwarc_store::{self, Store, StoreOptions};
pub use schedule::Event;
pub use server::Server;
