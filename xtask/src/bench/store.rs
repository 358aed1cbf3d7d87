//! `pwarc sessions` on 600 MB and on 6 GB of sessions, and on one session of 600 MB, and how well it ranks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::sessions::{Agent, Session, Sessions};
use serde_json::Value;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Times};
use super::report::size;
use super::{Bench, Contender, pwarc_at, ranking};
use crate::project::{Run, cmd, files_below, installed, remove, size_of};

/// The mean size of a real session.
const MEAN_SESSION: u64 = 750_000;
/// A phrase that few sessions have, and a word that nearly all have.
const PHRASES: [(&str, &str); 2] = [("rare", "greenhouse pump"), ("common", "the")];

/// Generated sessions, and a home folder in which they are live or archived.
struct Home {
    pwarc: PathBuf,
    originals: PathBuf,
    home: PathBuf,
    sessions: Vec<Session>,
    bytes: u64,
}

impl Home {
    fn new(bench: &Bench, name: &str, sessions: &Sessions) -> Result<Self> {
        let originals = bench.path(&format!("{name}-originals"));
        let home = bench.path(&format!("{name}-home"));
        let sessions = sessions.write_home(&originals)?;
        Ok(Self { pwarc: bench.pwarc.clone(), bytes: size_of(&originals)?, originals, home, sessions })
    }

    fn mixed(bench: &Bench, name: &str, bytes: u64) -> Result<Self> {
        let count = bytes.div_ceil(MEAN_SESSION).max(3) as usize;
        let home = Self::new(bench, name, &Sessions::new(6).count(count).total_bytes(bytes).agents(&Agent::ALL))?;
        for (number, session) in home.sessions.iter().filter(|session| session.agent == Agent::Pi).enumerate() {
            if number % 40 == 0 {
                home.plant(session, PHRASES[0].1)?;
            }
        }
        Ok(home)
    }

    /// Adds a message with `phrase` to a Pi session, and keeps its modification time.
    fn plant(&self, session: &Session, phrase: &str) -> Result<()> {
        let path = self.originals.join(session.agent.root()).join(&session.path);
        let mut file = fs::File::options().append(true).open(path)?;
        let modified = file.metadata()?.modified()?;
        let line = format!(r#"{{"type":"message","message":{{"role":"user","content":"Check the {phrase}."}}}}"#);
        std::io::Write::write_all(&mut file, (line + "\n").as_bytes())?;
        Ok(file.set_modified(modified)?)
    }

    /// Makes every session live, with no store and no cache.
    fn reset(&self) -> Result<()> {
        remove(&self.home)?;
        for file in files_below(&self.originals, &[])? {
            let link = self.home.join(file.strip_prefix(&self.originals)?);
            fs::create_dir_all(link.parent().unwrap_or(&self.home))?;
            fs::hard_link(file, link)?;
        }
        Ok(())
    }

    fn store(&self, part: &str) -> PathBuf {
        self.home.join(".pi/agent/pwarc").join(part)
    }

    /// The store's packages, without their parity files.
    fn packages(&self) -> Result<Vec<PathBuf>> {
        let mut files = files_below(&self.store("state/archive"), &[])?;
        files.retain(|file| file.extension().is_some_and(|ending| ending == "pwarc"));
        Ok(files)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = pwarc_at(&self.pwarc, &self.home);
        command.arg("sessions").args(args);
        command
    }

    fn archive_command(&self) -> Command {
        self.command(&["archive", "--age-days", "0", "--agent", "pi,claude,codex"])
    }

    fn archive(&self) -> Contender<'_> {
        Contender::new("pwarc sessions archive", self.archive_command()).before(|| self.reset())
    }

    /// Checks that nothing is live, so that no later figure is that of an idle run.
    fn ensure_archived(&self) -> Result<()> {
        let status: Value = serde_json::from_slice(&self.command(&["status", "--json"]).read()?)?;
        ensure!(
            status["archived"]["sizeBytes"] == size_of(&self.originals)? && status["live"]["count"] == 0,
            "{status}"
        );
        Ok(())
    }

    fn rg(&self, phrase: &str) -> Option<Contender<'static>> {
        let command = cmd!("rg", "--no-config", "--hidden", "--no-ignore", "-S", "-F", "-c", phrase, self.originals);
        installed("rg").then(|| Contender::new("rg", command))
    }

    /// `show` of the Pi session nearest to the mean size, with no decoded copy at hand.
    fn show(&self, name: &str) -> Result<Contender<'_>> {
        let pi = self.sessions.iter().filter(|session| session.agent == Agent::Pi);
        let session = pi.min_by_key(|session| session.size.abs_diff(MEAN_SESSION)).context("no Pi session")?;
        let forget = || remove(&self.store("cache/archive-extract"));
        Ok(Contender::new(name, self.command(&["show", "--branches", &session.id])).before(forget))
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let mut stores = Vec::new();
    if bench.part("ranking") {
        ranking::run(bench)?;
    }
    for (part, bytes, times_ripgrep) in [("600mb", 600_000_000, 3.0), ("6gb", 6_000_000_000, 5.0)] {
        if bench.part(part) {
            let home = Home::mixed(bench, part, bench.scaled(bytes))?;
            measure(bench, &home, times_ripgrep)?;
            remove(&home.originals)?;
            stores.push(home);
        }
    }
    if let [small, large] = &stores[..] {
        let contenders = vec![small.show("pwarc sessions show")?, large.show("in ten times the store")?];
        let shown = bench.race("Show one archived session", 0, contenders)?;
        bench.target("`show`: time in ten times the store", shown[0].speedup(&shown[1]), AtMost(2.0), Times);
    }
    if bench.part("huge") {
        huge(bench)?;
    }
    Ok(())
}

/// `times_ripgrep` is how many times as fast as ripgrep a search has to be.
fn measure(bench: &mut Bench, home: &Home, times_ripgrep: f64) -> Result<()> {
    let at = size(home.bytes);
    home.reset()?;
    search(bench, home, &format!("{at}, live"), times_ripgrep)?;

    let packed = bench.path("packed.pwarc");
    let pack = Contender::new("pwarc pack", cmd!(bench.pwarc, "pack", home.originals, "-o", packed)).output(&packed);
    let title = format!("Archive {} sessions, {at}, starting with no cache", home.sessions.len());
    let times = bench.race(&title, home.bytes, vec![home.archive(), pack])?;
    bench.target(&format!("{at}, `archive`: time against `pack`"), times[1].speedup(&times[0]), AtMost(1.3), Times);
    remove(&packed)?;
    home.ensure_archived()?;

    search(bench, home, &format!("{at}, archived"), times_ripgrep)?;
    let cache = size_of(&home.store("cache"))?;
    let packages: u64 = home.packages()?.iter().map(|package| size_of(package)).sum::<Result<_>>()?;
    bench.note(format!("The packages take {}, and the cache {}.", size(packages), size(cache)));
    bench.target(
        &format!("{at}, cache: size against the packages"),
        cache as f64 / packages as f64,
        AtMost(0.1),
        Times,
    );

    let mut verify = cmd!(bench.pwarc, "verify");
    verify.args(home.packages()?);
    let all = |args: &[&str]| Contender::new(format!("pwarc sessions {}", args.join(" ")), home.command(args));
    let contenders = vec![
        Contender::new("pwarc verify", verify),
        all(&["search", "--all", PHRASES[0].1]),
        all(&["search", "--all", PHRASES[1].1]),
        all(&["search", "--all", "--exact", PHRASES[0].1]),
        all(&["search", "--all", "--regex", r"green\w+ pump"]),
    ];
    let times = bench.race(&format!("Search everything in {at}, archived"), home.bytes, contenders)?;
    let worst = times[1..].iter().map(|time| times[0].speedup(time)).reduce(f64::max);
    bench.target(&format!("{at}, `search --all`: worst time against `verify`"), worst, AtMost(1.5), Times);
    Ok(())
}

/// ripgrep only counts lines here, which is its least work; pwarc ranks every session and prints the best 20.
fn search(bench: &mut Bench, home: &Home, what: &str, times_ripgrep: f64) -> Result<()> {
    // The first search builds the cache and its indexes.
    home.command(&["search", PHRASES[0].1]).read()?;
    for (kind, phrase) in PHRASES {
        let ours = Contender::new("pwarc sessions search", home.command(&["search", phrase]));
        let exact = Contender::new("pwarc sessions search --exact", home.command(&["search", "--exact", phrase]));
        let contenders = [ours, exact].into_iter().chain(home.rg(phrase)).collect();
        let times = bench.race(&format!("Search {what}, for a {kind} phrase"), home.bytes, contenders)?;
        let speedup = times.get(2).map(|rg| times[0].speedup(rg));
        bench.target(
            &format!("{what}, `search`, {kind}: speed against ripgrep"),
            speedup,
            AtLeast(times_ripgrep),
            Times,
        );
    }
    Ok(())
}

fn huge(bench: &mut Bench) -> Result<()> {
    let home = Home::new(bench, "huge", &Sessions::new(7).count(1).each_bytes(bench.scaled(600_000_000)))?;
    home.plant(&home.sessions[0], PHRASES[0].1)?;
    let id = &*home.sessions[0].id;
    let title = format!("One session of {}", size(home.bytes));
    let mut results = bench.race(&format!("{title}: archive"), home.bytes, vec![home.archive()])?;
    home.ensure_archived()?;
    let cold = |name: &str, args: &[&str], part: &'static Path| {
        let cache = home.store("cache").join(part);
        Contender::new(name, home.command(args)).before(move || remove(&cache))
    };
    let all = Path::new("");
    let copies = Path::new("archive-extract");
    let contenders = vec![
        cold("search, with no cache", &["search", PHRASES[0].1], all),
        cold("search", &["search", PHRASES[0].1], copies),
        cold("search --all", &["search", "--all", PHRASES[0].1], copies),
        cold("stats", &["stats"], copies),
        cold("export", &["export", id], copies),
        cold("export --format md", &["export", "--branches", "--format", "md", id], copies),
        cold("show", &["show", "--branches", id], copies),
    ];
    results.extend(bench.race(&format!("{title}: read"), home.bytes, contenders)?);
    let most = results.iter().max_by_key(|result| result.peak_bytes).context("no command ran")?;
    bench.target(&format!("{title}: memory (most: {})", most.name), most.peak_mib(), AtMost(300.0), MiB);
    Ok(())
}
