//! Tests of the real `pwarc` binary.

mod backup;
mod chatbox;
mod gunnar;
mod manual;
mod package;
mod reading;
mod run;
mod serve;
mod sessions;
mod storage;
mod storage_peers;
mod sync;
