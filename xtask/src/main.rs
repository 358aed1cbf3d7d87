//! The checks, benchmarks and conformance suite of pwarc.
fn main() {}
