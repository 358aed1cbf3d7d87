//! Tests of pwarc-store through its public API.

mod archive;
mod catalog;
mod companions;
mod faults;
mod home;
mod odd_files;
mod restore;
mod search;
