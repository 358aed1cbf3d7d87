//! The checks, benchmarks and conformance suite of pwarc.

mod bench;
mod chats;
mod ci;
mod conformance;
mod faults;
mod fuzz;
mod project;
mod table;

use std::process::ExitCode;

use clap::Parser;

/// The checks, benchmarks and conformance suite of pwarc.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compare the ratio and speed of each codec and peer; with --suite, show each target as met or missed
    Bench(bench::Args),
    /// Run the checks that CI runs
    Ci(ci::Args),
    /// Check pwarc, or another implementation, against each rule of the format pages
    Conformance(conformance::Args),
    /// Kill the real command and fill its disk, at every step; this needs Linux and strace
    Faults(faults::Args),
    /// Fuzz the parsers; this needs a C++ compiler
    Fuzz(fuzz::Args),
    #[command(hide = true)]
    Measure(bench::measure::Args),
    #[command(hide = true)]
    PackWithLibrary(bench::library::Args),
}

fn main() -> ExitCode {
    let passed = match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Ci(args) => ci::run(&args),
        Task::Conformance(args) => conformance::run(&args),
        Task::Faults(args) => faults::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Measure(args) => bench::measure::run(&args),
        Task::PackWithLibrary(args) => bench::library::run(&args),
    };
    passed.map(|passed| ExitCode::from(u8::from(!passed))).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
