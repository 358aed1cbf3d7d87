#![doc = include_str!("../README.md")]

mod api;
mod failure;
mod guard;
mod markdown;
mod schedule;
mod server;
mod viewer;

pub use schedule::Event;
pub use server::Server;
