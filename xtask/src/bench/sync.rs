//! `pwarc sync` beside `cp` and `rsync`, with Git off.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::{Value, json};

use super::Bound::AtMost;
use super::Unit::Times;
use super::report::size;
use super::{Bench, Contender, Measured, pwarc_at};
use crate::project::{Run, cmd, files_below, installed, remove, size_of};

const COUNT: u64 = 2000;
const BYTES: u64 = 1_000_000_000;
const VERSION_BYTES: u64 = 100_000_000;

/// A home folder with the project `~/app` and the mirror `~/mirror`.
struct Home {
    path: PathBuf,
    pwarc: PathBuf,
}

impl Home {
    fn new(bench: &Bench, name: &str) -> Result<Self> {
        fs::create_dir_all(bench.path(name).join("app"))?;
        let home = Self { path: bench.path(name).canonicalize()?, pwarc: bench.pwarc.clone() };
        home.sync(&["init", "~/mirror", "--no-git"]).read()?;
        Ok(home)
    }

    /// Generates `sessions` in the project.
    fn fill(self, sessions: Sessions) -> Result<Self> {
        sessions.cwd(self.path.join("app").to_string_lossy()).write_home(&self.path)?;
        Ok(self)
    }

    fn sync(&self, args: &[&str]) -> Command {
        let mut command = pwarc_at(&self.pwarc, &self.path);
        command.arg("sync").args(args).current_dir(self.path.join("app"));
        command
    }

    fn sessions(&self) -> PathBuf {
        self.path.join(Agent::Pi.root())
    }

    /// Empties the mirror and removes this machine's record of it, so that the next sync is a first one.
    fn reset(&self) -> Result<()> {
        remove(&self.path.join("mirror"))?;
        remove(&self.path.join(".pi/agent/pwarc-local"))?;
        Ok(fs::create_dir(self.path.join("mirror"))?)
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let count = bench.scaled(COUNT).max(10);
    let bytes = bench.scaled(BYTES);
    let sessions = |part: u64| Sessions::new(7).count((count / part) as usize).total_bytes(bytes / part);
    if bench.part("project") {
        let home = Home::new(bench, "project")?.fill(sessions(1))?;
        let (first, unchanged) = first_and_unchanged(bench, &home, &[], &format!("{count} sessions in one project"))?;
        bench.target("First sync, against cp -r and sync", first, AtMost(2.0), Times);
        bench.target("Nothing changed, against rsync -a", unchanged, AtMost(1.0), Times);
        one_grew(bench, &home, &Home::new(bench, "tenth")?.fill(sessions(10))?)?;
        remove(&home.path)?;
    }
    if bench.part("all") {
        let home = Home::new(bench, "all")?;
        sessions(1).write_home(&home.path)?;
        let title = format!("{count} sessions in {} projects, with --all", fs::read_dir(home.sessions())?.count());
        let (first, unchanged) = first_and_unchanged(bench, &home, &["--all"], &title)?;
        bench.target("First sync of all projects, against cp -r and sync", first, AtMost(2.0), Times);
        bench.target("Nothing changed in any project, against rsync -a", unchanged, AtMost(1.0), Times);
        remove(&home.path)?;
    }
    if bench.part("merge") {
        let full = bench.scaled(VERSION_BYTES);
        let (small, small_len) = merge(bench, full / 10)?;
        let (large, len) = merge(bench, full)?;
        let per_byte = (large.seconds / len as f64) / (small.seconds / small_len as f64);
        bench.target("Merge: time for each byte, against versions of a tenth the size", per_byte, AtMost(1.5), Times);
        let memory = large.peak_bytes.map(|peak| peak as f64 / len as f64);
        bench.target("Merge: memory, against one version", memory, AtMost(3.0), Times);
    }
    Ok(())
}

/// The times of a first sync and of one with nothing to do, as multiples of their peers'.
fn first_and_unchanged(bench: &mut Bench, home: &Home, args: &[&str], title: &str) -> Result<(f64, Option<f64>)> {
    let source = home.sessions();
    let copy = home.path.join("copy");
    let contenders = vec![
        Contender::new("pwarc sync", home.sync(args)).before(|| home.reset()),
        Contender::new("cp -r, sync", cmd!("sh", "-c", r#"cp -r "$0" "$1" && sync"#, &source, &copy)).output(&copy),
    ];
    let first = bench.race(&format!("First sync: {title}"), size_of(&source)?, contenders)?;
    let mirrored = files_below(&home.path.join("mirror"), &[".pi-session-sync"])?.len();
    ensure!(mirrored == files_below(&source, &[])?.len(), "the mirror has only {mirrored} sessions");

    let mut contenders = vec![Contender::new("pwarc sync", home.sync(args))];
    if installed("rsync") {
        let rsync = || cmd!("rsync", "-a", source.join(""), &copy);
        remove(&copy)?;
        rsync().read()?;
        contenders.push(Contender::new("rsync -a", rsync()));
    }
    let again = bench.race(&format!("Nothing changed: {title}"), 0, contenders)?;
    Ok((first[1].speedup(&first[0]), again.get(1).map(|rsync| rsync.speedup(&again[0]))))
}

/// Times a sync after one session has grown, in a large project and in one a tenth as large. Every sync has to list
/// its project, so the target leaves out the time that the large one takes when nothing has changed.
fn one_grew(bench: &mut Bench, large: &Home, small: &Home) -> Result<()> {
    small.sync(&[]).read()?;
    let grown = |name: &str, home: &Home| -> Result<Contender<'static>> {
        let files = files_below(&home.sessions(), &[])?;
        let distance = |file: &&PathBuf| size_of(file).unwrap_or(0).abs_diff(BYTES / COUNT);
        let file = files.iter().min_by_key(distance).context("there is no session")?.clone();
        let mut turn = 0;
        Ok(Contender::new(name, home.sync(&[])).before(move || {
            turn += 1;
            append(&file, &format!("grown{turn}"))
        }))
    };
    let contenders = vec![
        grown("one grew", large)?,
        grown("one grew, in a project a tenth as large", small)?,
        Contender::new("nothing changed", large.sync(&[])),
    ];
    let times = bench.race("One session grew", 0, contenders)?;
    let work = "One session grew: time beyond that of listing, against all of it in a project a tenth as large";
    bench.target(work, (times[0].seconds - times[2].seconds) / times[1].seconds, AtMost(2.0), Times);
    Ok(())
}

/// Merges two versions of about `bytes`, each with a turn that the other lacks, and gives the size of one.
fn merge(bench: &mut Bench, bytes: u64) -> Result<(Measured, u64)> {
    let home = Home::new(bench, &format!("merge-{bytes}"))?.fill(Sessions::new(8).count(1).each_bytes(bytes))?;
    home.sync(&[]).read()?;
    let local = files_below(&home.sessions(), &[])?.pop().context("there is no session")?;
    let mirror = files_below(&home.path.join("mirror"), &[".pi-session-sync"])?.pop().context("it was not mirrored")?;
    let len = size_of(&local)?;
    let mut turn = 0;
    let diverge = || {
        turn += 1;
        append(&local, &format!("here{turn}")).and_then(|()| append(&mirror, &format!("there{turn}")))
    };
    let contenders = vec![Contender::new("pwarc sync", home.sync(&[])).before(diverge)];
    let mut results = bench.race(&format!("Merging two versions of {}", size(len)), 2 * len, contenders)?;
    ensure!(fs::read_to_string(&local)?.contains("\"there1\""), "the versions were not merged");
    remove(&home.path)?;
    Ok((results.remove(0), len))
}

/// Appends a message to the conversation in `file`.
fn append(file: &Path, id: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    let last: serde_json::Map<String, Value> = serde_json::from_str(text.lines().last().context("it is empty")?)?;
    let message = json!({"role": "user", "content": "And one more thing."});
    let entry = json!({"type": "message", "id": id, "parentId": last["id"], "timestamp": last["timestamp"], "message": message});
    Ok(writeln!(OpenOptions::new().append(true).open(file)?, "{entry}")?)
}
