//! Generators and fault injection for the tests and benchmarks of pwarc.

pub mod faults;
pub mod gunnar;
pub mod http;
pub mod object_server;
pub mod open_files;
mod png;
pub mod proxy;
mod rng;
pub mod sessions;
pub mod text;
mod tree;

pub use png::png;
pub use rng::Rng;
pub use tree::{Tree, join, read_tree, real_path, write_tree};

/// Settings for a property that tries the same `cases` inputs on every run. `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|text| text.parse().ok()).unwrap_or(cases);
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x0070_7761_7263);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
