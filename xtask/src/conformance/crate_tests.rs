//! Runs a crate's own tests by name, for the rules that bind writers or hold for all inputs.

use std::process::Stdio;

use anyhow::Result;

use super::Outcome;
use crate::project::cargo;

/// Runs the named tests of `package`. A test that does not exist counts as failed.
pub fn run(package: &str, tests: &[(&'static str, &[&str])]) -> Result<Vec<Outcome>> {
    let named = || tests.iter().flat_map(|&(rule, names)| names.iter().map(move |&name| (rule, name)));
    // Naming the package would choose other features for its dependencies, and so compile them all again.
    let mut command = cargo("test --workspace --no-fail-fast --test it -- --exact");
    let output = command.args(named().map(|test| test.1)).stderr(Stdio::inherit()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let outcome = |(rule, name): (&'static str, &str)| {
        // Several crates may have a test of this name, and then each of them has to pass.
        let results = text.lines().filter_map(|line| line.strip_prefix(&format!("test {name} ... ")));
        let result = results.max_by_key(|result| *result != "ok");
        let failure = (result != Some("ok")).then(|| result.unwrap_or("it did not run").into());
        Outcome { rule, column: 2, name: format!("{package} {name}"), failure }
    };
    Ok(named().map(outcome).collect())
}
