//! Criterion benchmarks of the pwarc crates.
