#![doc = include_str!("../README.md")]

mod api;
mod failure;
mod guard;
#[cfg(feature = "in-process")]
mod in_process;
mod markdown;
mod schedule;
mod server;
mod viewer;

#[cfg(feature = "in-process")]
pub use in_process::InProcess;
pub use schedule::Event;
pub use server::Server;
