//! Runs Rust tests so that the error of a failed run holds what the failed tests printed.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::project::Run;

/// The most lines that are kept of one failed test. Its message comes first, and a long backtrace after that.
const LINES_PER_TEST: usize = 20;

/// Runs `command`, a form of `cargo test`, with its output on the terminal.
pub fn run_tests(command: &mut Command) -> Result<()> {
    let mut child = command.stdout(Stdio::piped()).start()?;
    let output = child.stdout.take().context("the tests' output cannot be read")?;
    let failures = copy_and_keep_failures(BufReader::new(output), io::stdout());
    let status = child.wait()?;
    let failures = failures?;
    ensure!(status.success(), "`{}` ended with {status}\n{failures}", command.shown());
    Ok(())
}

/// Copies the `output` of test programs to `terminal`, and gives the start of each failed test's report.
fn copy_and_keep_failures(output: impl BufRead, mut terminal: impl Write) -> io::Result<String> {
    let mut failures = String::new();
    let mut lines_to_keep = 0;
    for line in output.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_end();
        writeln!(terminal, "{line}")?;
        // A report starts with `---- NAME stdout ----`. The list of the failed tests' names follows the last one.
        if line.starts_with("---- ") && line.ends_with(" stdout ----") {
            lines_to_keep = LINES_PER_TEST;
        } else if line == "failures:" {
            lines_to_keep = 0;
        }
        if lines_to_keep > 0 {
            lines_to_keep -= 1;
            failures.push_str(line);
            failures.push('\n');
        }
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_is_shown_and_only_the_start_of_each_failure_is_kept() {
        let first = format!("---- a::first stdout ----\n{}", "frame\n".repeat(50));
        let second = "---- a::second stdout ----\nthread 'a::second' panicked\n";
        let output =
            format!("running 3 tests\nF.F\nfailures:\n\n{first}{second}failures:\n    a::first\n    a::second\n");
        let mut terminal = Vec::new();

        let failures = copy_and_keep_failures(output.as_bytes(), &mut terminal).unwrap();

        assert_eq!(terminal, output.as_bytes());
        assert_eq!(failures, format!("---- a::first stdout ----\n{}{second}", "frame\n".repeat(LINES_PER_TEST - 1)));
    }
}
