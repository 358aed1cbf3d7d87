//! Tests of pwarc-store through its public API.

mod archive;
mod catalog;
mod faults;
mod home;
mod restore;
mod search;
