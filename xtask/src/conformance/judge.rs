//! Runs an implementation's commands on a vector.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pwarc_core::Digest;
use pwarc_testkit::{read_tree, write_tree};

use super::vector::{Step, Vector, digests};

/// A command that runs for longer than this has failed.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Why a vector failed, if it did.
pub type Verdict = Result<(), String>;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Another implementation (words are split at spaces; no shell is used)")]
pub struct Commands {
    /// Checks {file}: pwarc, chatbox and parity
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// Prints the entry {id} of {file}: pwarc
    #[arg(long, value_name = "COMMAND")]
    cat: Option<String>,
    /// Restores {file} into {dir}: gunnaraf
    #[arg(long, value_name = "COMMAND")]
    restore: Option<String>,
    /// Archives {dir} to {file} from the generation {from}: gunnaraf
    #[arg(long, value_name = "COMMAND")]
    cut: Option<String>,
    /// What `{pwarc}` stands for.
    #[arg(skip)]
    program: String,
}

impl Commands {
    pub fn of_pwarc(program: &Path, jobs: &[(&str, &str)]) -> Self {
        let job = |name| jobs.iter().find(|job| job.0 == name).map(|job| format!("{{pwarc}} {}", job.1));
        let program = program.to_string_lossy().into();
        Self { verify: job("verify"), cat: job("cat"), restore: job("restore"), cut: job("cut"), program }
    }

    pub fn is_empty(&self) -> bool {
        [&self.verify, &self.cat, &self.restore, &self.cut].iter().all(|command| command.is_none())
    }

    /// Runs the steps of `vector`, whose files are in `folder`. Gives `None` if no step has a command.
    pub fn judge(&self, vector: &Vector, folder: &Path) -> Result<Option<Verdict>> {
        let verdicts = vector.steps.iter().map(|step| self.step(step, &folder.join(&vector.file), folder));
        Ok(verdicts.collect::<Result<Vec<_>>>()?.into_iter().flatten().reduce(Result::and))
    }

    fn step(&self, step: &Step, file: &Path, folder: &Path) -> Result<Option<Verdict>> {
        let scratch = tempfile::tempdir()?;
        let [dir, output, printed] = ["dir", "output", "printed"].map(|name| scratch.path().join(name));
        let (job, template, succeeds, source) = match step {
            Step::Verify { valid } => ("verify", &self.verify, *valid, None),
            Step::Cat { sha256, .. } => ("cat", &self.cat, sha256.is_some(), None),
            Step::Restore { onto, files } => ("restore", &self.restore, files.is_some(), onto.as_ref()),
            Step::Cut { repo, .. } => ("cut", &self.cut, true, Some(repo)),
        };
        let Some(template) = template else { return Ok(None) };
        let before = source.map(|source| read_tree(&folder.join(source))).unwrap_or_default();
        write_tree(&dir, &before);
        let (named, extra) = match step {
            Step::Cut { from, .. } => (&*output, ("{from}", from.to_string())),
            Step::Cat { id, .. } => (file, ("{id}", id.clone())),
            _ => (file, ("{id}", String::new())),
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let values = [("{pwarc}", self.program.clone()), ("{file}", text(named)), ("{dir}", text(&dir)), extra];
        let fill = |word: &str| values.iter().fold(word.to_owned(), |word, (name, value)| word.replace(name, value));

        let problem = match (execute(template.split_whitespace().map(fill), &printed)?, succeeds) {
            (Err(problem), _) => Some(problem),
            (Ok(true), false) => Some("accepts it"),
            (Ok(false), true) => Some("refuses it"),
            (Ok(_), _) => match step {
                Step::Cat { sha256: Some(sha256), .. } => {
                    (Digest::of(&fs::read(printed)?).to_string() != *sha256).then_some("prints other bytes")
                }
                Step::Restore { files: Some(files), .. } => {
                    (digests(&read_tree(&dir)) != *files).then_some("gives other files")
                }
                Step::Restore { .. } => (read_tree(&dir) != before).then_some("refuses it, but changes the target"),
                Step::Cut { .. } => (fs::read(output).ok() != Some(fs::read(file)?)).then_some("writes other bytes"),
                _ => None,
            },
        };
        Ok(Some(problem.map_or(Ok(()), |problem| Err(format!("{job} {problem}")))))
    }
}

/// Runs a command with its output in the file `printed`. The inner result is `true` if it succeeded, `false` if it
/// refused its input, and an error if it crashed or did not end.
fn execute(mut words: impl Iterator<Item = String>, printed: &Path) -> Result<Result<bool, &'static str>> {
    let program = words.next().context("a command is empty")?;
    let mut command = Command::new(&program);
    command.args(words).stdin(Stdio::null()).stdout(File::create(printed)?).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        match child.try_wait()?.map(|status| status.code()) {
            None => std::thread::sleep(Duration::from_millis(2)),
            Some(Some(code @ 0..100)) => return Ok(Ok(code == 0)),
            // A signal, or the status of a Rust panic or of a shell whose child had a signal.
            Some(_) => return Ok(Err("crashes")),
        }
    }
    child.kill()?;
    child.wait()?;
    Ok(Err("does not end"))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn verdict(command: &str, step: Step) -> Option<Verdict> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "content").unwrap();
        fs::write(folder.path().join("file.sh"), "exit 101").unwrap();
        let commands = Commands { verify: Some(command.into()), cat: Some(command.into()), ..Commands::default() };
        commands.judge(&Vector { file: "file".into(), rule: "R1", steps: vec![step] }, folder.path()).unwrap()
    }

    #[test]
    fn only_the_right_answer_passes() {
        let cat = || Step::Cat { id: "id".into(), sha256: Some(Digest::of(b"content").to_string()) };
        let fails = |problem: &str| Some(Err(problem.into()));
        assert_eq!(verdict("cat {file}", cat()), Some(Ok(())));
        assert_eq!(verdict("echo {id}", cat()), fails("cat prints other bytes"));
        assert_eq!(verdict("false", cat()), fails("cat refuses it"));
        assert_eq!(verdict("false", Step::Verify { valid: false }), Some(Ok(())));
        assert_eq!(verdict("true", Step::Verify { valid: false }), fails("verify accepts it"));
        assert_eq!(verdict("sh {file}.sh", Step::Verify { valid: false }), fails("verify crashes"));
        assert_eq!(verdict("true", Step::Restore { onto: None, files: None }), None);
    }
}
