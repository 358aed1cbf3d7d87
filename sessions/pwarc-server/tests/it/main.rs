//! Tests of the server through a real loopback socket.

mod api;
mod guard;
mod limits;
mod running;
mod schedule;
