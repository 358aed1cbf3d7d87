//! `pwarc backup` beside restic, after a thousand backups, and on very much data.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use pwarc_testkit::Rng;
use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::Value;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Times};
use super::report::size;
use super::{Bench, Contender, Measured, pwarc_at};
use crate::project::{Run, cmd, files_below, installed, remove, size_of};
use crate::table::Table;

const SESSIONS: &str = ".pi/agent/sessions";
/// Hourly backups from three machines for five years.
const BACKUPS_IN_FIVE_YEARS: u64 = 3 * 24 * 365 * 5;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.part("restic") {
        beside_restic(bench)?;
    }
    if bench.part("history") {
        long_history(bench)?;
    }
    if bench.part("memory") {
        memory(bench, "6 GB", bench.scaled(8000), bench.scaled(6_000_000_000))?;
        memory(bench, "50,000 sessions", bench.scaled(50_000), bench.scaled(500_000_000))?;
    }
    Ok(())
}

/// A home folder whose backup and key are in the folder `shared`.
struct Machine {
    pwarc: PathBuf,
    home: PathBuf,
    shared: PathBuf,
}

impl Machine {
    fn new(bench: &Bench, shared: &str, name: &str) -> Self {
        Self { pwarc: bench.pwarc.clone(), home: bench.path(shared).join(name), shared: bench.path(shared) }
    }

    fn place(&self) -> PathBuf {
        self.shared.join("place")
    }

    /// `pwarc backup` with these arguments.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = pwarc_at(&self.pwarc, &self.home);
        command.arg("backup").args(arguments).env_remove("PWARC_IDENTITY");
        command
    }

    fn join(&self) -> Result<()> {
        fs::create_dir_all(&self.home)?;
        self.command(&["init", "--key"]).arg(self.shared.join("key")).arg(self.place()).read().map(drop)
    }

    /// Makes this a new machine that has just joined.
    fn wipe(&self) -> Result<()> {
        remove(&self.home)?;
        self.join()
    }

    /// A backup that finds the place empty, and no cache or state, in every run.
    fn first_backup(&self, name: &str) -> Contender<'_> {
        let start_anew = || {
            remove(&self.home.join(".pi/agent/pwarc"))?;
            remove(&self.home.join(".pi/agent/pwarc-local"))?;
            self.join()
        };
        Contender::new(name, self.command(&[])).output(self.place()).before(start_anew)
    }

    fn restore(&self, what: &str) -> Contender<'_> {
        Contender::new("pwarc", self.command(&["restore", what])).before(|| self.wipe())
    }

    fn latest_id(&self) -> Result<String> {
        let listed: Value = serde_json::from_slice(&self.command(&["list", "--json", "--limit", "1"]).read()?)?;
        Ok(listed[0]["sessionId"].as_str().context("the backup is empty")?.to_owned())
    }
}

/// Appends about `len` bytes of a new message, which nothing that is stored already repeats.
fn grow(file: &Path, len: usize, rng: &mut Rng) -> Result<()> {
    let message = serde_json::json!({"role": "user", "content": pwarc_testkit::text::prose(rng, len)});
    let line = serde_json::json!({"type": "message", "id": rng.token(8), "message": message});
    Ok(writeln!(fs::File::options().append(true).open(file)?, "{line}")?)
}

fn beside_restic(bench: &mut Bench) -> Result<()> {
    if !installed("restic") {
        bench.note("restic is not installed, so nothing is compared with it.");
        return Ok(());
    }
    let laptop = Machine::new(bench, "restic", "laptop");
    let fresh = Machine::new(bench, "restic", "fresh");
    // The store tells each file's agent from its content, so one folder serves for all.
    let folder = laptop.home.join(SESSIONS).join("--bench--");
    fs::create_dir_all(&folder)?;
    let source = bench.sessions()?;
    for file in
        files_below(&source, &[])?.iter().filter(|file| file.extension().is_some_and(|ending| ending == "jsonl"))
    {
        fs::copy(source.join(file), folder.join(file.file_name().unwrap_or_default()))?;
    }
    let files: Vec<_> = files_below(&folder, &[])?.into_iter().map(|file| folder.join(file)).collect();
    let bytes = size_of(&folder)?;
    let repository = laptop.shared.join("repository");
    let restored = laptop.shared.join("restored");
    let restic = |arguments: &[&str]| {
        let mut command = cmd!("restic", "--quiet", "--repo", &repository, "--cache-dir", laptop.shared.join("cache"));
        command.args(arguments).env("RESTIC_PASSWORD", "benchmark").current_dir(&folder);
        command
    };
    let ours = || Contender::new("pwarc", laptop.command(&[]));
    let theirs = || Contender::new("restic", restic(&["backup", "."]));
    let judge = |bench: &mut Bench, work: &str, results: &[Measured], least: f64| {
        bench.target(&format!("{work}: speed against restic"), results[0].speedup(&results[1]), AtLeast(least), Times);
    };

    let new_repository = || restic(&["init"]).read().map(drop);
    let contenders = vec![laptop.first_backup("pwarc"), theirs().output(&repository).before(new_repository)];
    let results = bench.race("First backup", bytes, contenders)?;
    bench.target("first backup: size against restic", results[0].size_against(&results[1]), AtMost(0.6), Times);
    judge(bench, "first backup", &results, 1.5);

    let grow_twenty = |rng: &mut Rng| {
        files.iter().step_by((files.len() / 20).max(1)).take(20).try_for_each(|file| grow(file, 20_000, rng))
    };
    let before = [size_of(&laptop.place())?, size_of(&repository)?];
    let catch_up = || laptop.command(&[]).read().and_then(|_| restic(&["backup", "."]).read()).map(drop);
    let mut rng = Rng::new(1);
    grow_twenty(&mut rng)?;
    catch_up()?;
    let added = [size_of(&laptop.place())? - before[0], size_of(&repository)? - before[1]];
    bench.note(format!(
        "After 20 sessions grew by 20 kB, pwarc adds {} and restic {}.",
        size(added[0]),
        size(added[1])
    ));
    bench.target("after appends: size against restic", added[0] as f64 / added[1] as f64, AtMost(0.1), Times);
    // Both take each round's new lines, and the rival that comes second finds them waiting.
    let contenders = vec![ours().before(|| grow_twenty(&mut rng)), theirs()];
    let results = bench.race("After 20 sessions grew by 20 kB", 0, contenders)?;
    judge(bench, "after appends", &results, 5.0);

    catch_up()?;
    let results = bench.race("Nothing changed", 0, vec![ours(), theirs()])?;
    judge(bench, "nothing changed", &results, 10.0);

    let id = laptop.latest_id()?;
    let target = restored.to_string_lossy();
    let restic_restore = |more: &[&str]| {
        Contender::new("restic", restic(&[&["restore", "latest", "--target", &target], more].concat()))
            .output(&restored)
    };
    let results =
        bench.race("Restore one", 0, vec![fresh.restore(&id), restic_restore(&["--include", &format!("*{id}*")])])?;
    judge(bench, "restore one", &results, 5.0);
    let results = bench.race("Restore all", bytes, vec![fresh.restore("--all"), restic_restore(&[])])?;
    judge(bench, "restore all", &results, 1.2);
    remove(&laptop.shared)
}

/// Three machines take turns. Each backup finds 2 kB more in one long session, and 20 kB more in one of the others.
fn long_history(bench: &mut Bench) -> Result<()> {
    let backups = bench.scaled(1000);
    let machines = ["first", "second", "third"].map(|name| Machine::new(bench, "history", name));
    let fresh = Machine::new(bench, "history", "fresh");
    let mut files = Vec::new();
    let mut long_id = String::new();
    for (seed, machine) in (1..).zip(&machines) {
        let sessions =
            Sessions::new(seed).count(20).each_bytes(1_000_000).agents(&[Agent::Pi]).write_home(&machine.home)?;
        files.push(sessions.iter().map(|session| machine.home.join(SESSIONS).join(&session.path)).collect::<Vec<_>>());
        long_id.clone_from(&sessions[0].id);
        machine.join()?;
        machine.command(&[]).read()?;
    }
    let mut rng = Rng::new(1);
    let long_file = &files[2][0];
    let time_both = |bench: &mut Bench, when: &str, rng: &mut Rng| {
        let back_up = Contender::new("backup", machines[2].command(&[])).before(|| grow(long_file, 2000, rng));
        let restore = Contender::new("restore one", fresh.command(&["restore", &long_id])).before(|| fresh.wipe());
        bench.race(when, 0, vec![back_up, restore])
    };
    let early = time_both(bench, "After the first backups", &mut rng)?;
    let place = fresh.place();
    let objects_before = files_below(&place, &[])?.len();
    let indexes_before = files_below(&place.join("index"), &[])?.len();
    let bytes_before = size_of(&place)?;
    for number in 0..backups as usize {
        let own = &files[number % 3];
        grow(&own[0], 2000, &mut rng)?;
        grow(&own[1 + number / 24 % 19], 20_000, &mut rng)?;
        machines[number % 3].command(&[]).read()?;
    }
    let objects = (files_below(&place, &[])?.len() - objects_before) as u64;
    let bytes = size_of(&place)? - bytes_before;
    let full_indexes = (files_below(&place.join("index"), &[])?.len() - indexes_before) as u64;
    let late = time_both(bench, &format!("After {backups} backups"), &mut rng)?;
    for (early, late) in early.iter().zip(&late) {
        bench.target(
            &format!("{}: time after {backups} backups against the start", late.name),
            early.speedup(late),
            AtMost(2.0),
            Times,
        );
    }

    let mut table = Table::new("What the place gains", &["Backups", "Objects", "Of them in index/", "Size"]);
    for count in [backups, BACKUPS_IN_FIVE_YEARS] {
        let label = if count == backups { format!("{count}, measured") } else { format!("{count}, at that rate") };
        let scaled = |figure: u64| figure * count / backups;
        table.row([label, scaled(objects).to_string(), scaled(full_indexes).to_string(), size(scaled(bytes))]);
    }
    bench.table(table);
    remove(&fresh.shared)
}

fn memory(bench: &mut Bench, name: &str, count: u64, bytes: u64) -> Result<()> {
    let laptop = Machine::new(bench, "memory", "laptop");
    let fresh = Machine::new(bench, "memory", "fresh");
    Sessions::new(2).count(count as usize).total_bytes(bytes).agents(&Agent::ALL).write_home(&laptop.home)?;
    let contenders = vec![
        laptop.first_backup("backup"),
        Contender::new("check", laptop.command(&["check"])),
        Contender::new("restore --all", fresh.command(&["restore", "--all"])).before(|| fresh.wipe()),
    ];
    for result in bench.race(name, 0, contenders)? {
        bench.target(&format!("{} of {name}: memory", result.name), result.peak_mib(), AtMost(400.0), MiB);
    }
    remove(&laptop.shared)
}
