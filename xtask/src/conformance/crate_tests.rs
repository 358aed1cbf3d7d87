//! Runs a crate's own tests by name, for the rules that bind writers or hold for all inputs.

use std::process::Stdio;

use anyhow::Result;

use super::Outcome;
use crate::project::cargo;

/// Runs the named tests of `package`. A test that does not exist counts as failed.
pub fn run(package: &str, tests: &[(&'static str, &[&str])]) -> Result<Vec<Outcome>> {
    let named = || tests.iter().flat_map(|&(rule, names)| names.iter().map(move |&name| (rule, name)));
    let mut command = cargo(&format!("test --package {package} --test it -- --exact"));
    let output = command.args(named().map(|test| test.1)).stderr(Stdio::inherit()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let outcome = |(rule, name): (&'static str, &str)| {
        let result = text.lines().find_map(|line| line.strip_prefix(&format!("test {name} ... ")));
        let failure = (result != Some("ok")).then(|| result.unwrap_or("it did not run").into());
        Outcome { rule, column: 2, name: format!("{package} {name}"), failure }
    };
    Ok(named().map(outcome).collect())
}
