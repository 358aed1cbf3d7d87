//! Tests of the real `pwarc` binary.

mod package;
mod run;
