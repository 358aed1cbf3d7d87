//! Tests of the real `pwarc` binary.

mod gunnar;
mod package;
mod run;
mod serve;
mod sessions;
mod sync;
