//! Tests of pwarc-store through its public API.

mod archive;
mod backups;
mod catalog;
mod companions;
mod faults;
mod home;
mod odd_files;
mod parity;
mod places;
mod restore;
mod search;
mod threads;
