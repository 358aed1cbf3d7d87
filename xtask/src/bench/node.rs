//! The npm package, through JavaScript: beside the Node reader and fflate, and every call on input of three sizes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use pwarc_format::Package;
use pwarc_testkit::sessions::Sessions;
use serde::Deserialize;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{Milliseconds, Times};
use super::report::{figure, size, time};
use super::{Bench, Contender};
use crate::chats;
use crate::ci::{npm, scripts};
use crate::project::{Run, cmd, files_below, node_peer, remove, root, size_of};
use crate::table::Table;

/// The longest time for which a call may keep the event loop from turning.
const MAX_HELD_MS: f64 = 50.0;

/// One line that `pwarc-node/bench/measure.mjs` prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Timing {
    name: String,
    seconds: f64,
    cpu_seconds: f64,
    held_ms: f64,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let addon = match &bench.args.addon {
        Some(path) => path.canonicalize().with_context(|| format!("no addon at {}", path.display()))?,
        None => npm::build_addon("release")?,
    };
    let app = bench.path("app");
    npm::install(&addon, &app)?;
    for file in files_below(&root().join("pwarc-node/bench"), &[])? {
        fs::copy(&file, app.join(file.file_name().unwrap_or_default()))?;
    }
    let version = String::from_utf8(cmd!("node", "--version").read()?)?;
    bench.note(format!("Node {}, with the package installed from its tarball.", version.trim()));
    if bench.part("packages") {
        packages(bench, &app)?;
    }
    if bench.part("export") {
        scripts::npm_install()?;
        export(bench, &app, "Chats", 0)?;
        export(bench, &app, "Chats with images", bench.scaled(30_000_000))?;
    }
    if bench.part("calls") {
        calls(bench, &app)?;
    }
    Ok(())
}

fn packages(bench: &mut Bench, app: &Path) -> Result<()> {
    let sessions = bench.sessions()?;
    let bytes = size_of(&sessions)?;
    let package = bench.path("peer.pwarc");
    let output = bench.path("out.pwarc");
    node_peer(&[&"pack", &sessions, &package]).read()?;
    let entries = Package::open(&package)?.entries().to_vec();
    let small = entries.iter().min_by_key(|entry| entry.size().abs_diff(20_000)).context("no session was packed")?;

    let both = |args: &[&dyn AsRef<std::ffi::OsStr>]| {
        let mut ours = cmd!("node", app.join("command.mjs"));
        ours.args(args);
        vec![Contender::new("pwarc-node.mjs", node_peer(args)), Contender::new("the npm package", ours)]
    };
    let packers = both(&[&"pack", &sessions, &output]).into_iter().map(|packer| packer.output(&output));
    let pack = bench.race(&format!("Pack {} of sessions", size(bytes)), bytes, packers.collect())?;
    let verify = bench.race("Verify", bytes, both(&[&"verify", &package]))?;
    let title = format!("Open {} entries, and read one of {}", entries.len(), size(small.size()));
    let read = bench.race(&title, 0, both(&[&"cat", &package, &small.id()]))?;
    let peer = root().join("peers/pwarc-node.mjs");
    let out = bench.path("out");
    let script = || cmd!("node", "--expose-gc", app.join("packages.mjs"), peer, sessions, small.id(), out);
    let timings = best_of(bench.args.runs, script, &out)?;
    let ([pack_inside, verify_inside, read_inside], []) = timings.as_chunks() else {
        anyhow::bail!("packages.mjs did not time three pairs");
    };
    let title = "The same, timed inside the process, without the start of Node and the loading of modules";
    let mut table = Table::new(title, &["Work", "pwarc-node.mjs", "The npm package"]);
    for [theirs, ours] in [pack_inside, verify_inside, read_inside] {
        table.row([ours.name.clone(), time(theirs.seconds), time(ours.seconds)]);
    }
    bench.table(table);

    let works = [
        ("Pack", pack, pack_inside, 2.0),
        ("Verify", verify, verify_inside, 2.5),
        ("One small entry", read, read_inside, 1.0),
    ];
    for (work, whole, [theirs, ours], least) in works {
        let name = format!("{work} against pwarc-node.mjs");
        bench.target(&format!("{name}, whole processes"), whole[1].speedup(&whole[0]), AtLeast(least), Times);
        bench.target(&format!("{name}, inside the process"), theirs.seconds / ours.seconds, AtLeast(least), Times);
    }
    Ok(())
}

fn export(bench: &mut Bench, app: &Path, label: &str, image_bytes: u64) -> Result<()> {
    let text_bytes = bench.scaled(60_000_000);
    let backup = write_backup(bench, &bench.sessions()?, text_bytes, image_bytes)?;
    let out = bench.path("out");
    let script = || {
        cmd!("node", "--expose-gc", app.join("export.mjs"), root().join("peers/chatbox-fflate-export.mjs"), backup, out)
    };
    let timings = best_of(bench.args.runs.min(3), script, &out)?;
    let [ours, fflate] = &timings[..] else { anyhow::bail!("export.mjs did not time two exports") };

    let title = format!("{label}, {}: export from memory, timed inside the process", size(text_bytes + image_bytes));
    let mut table = Table::new(title, &["Writer", "Time", "CPU time", "Event loop held", "Output"]);
    for (timing, file) in [(fflate, "fflate.zip"), (ours, "ours.zip")] {
        let held = figure(timing.held_ms) + " ms";
        table.row([
            timing.name.clone(),
            time(timing.seconds),
            time(timing.cpu_seconds),
            held,
            size(size_of(&out.join(file))?),
        ]);
    }
    bench.table(table);
    bench.target(&format!("{label}: export against fflate"), fflate.seconds / ours.seconds, AtLeast(5.0), Times);
    Ok(())
}

fn calls(bench: &mut Bench, app: &Path) -> Result<()> {
    let mut columns = Vec::new();
    for (name, factor) in [("Tiny", 0.001), ("Ordinary", 1.0), ("Ten times", 10.0)] {
        let amount = |ordinary: u64| bench.scaled((ordinary as f64 * factor) as u64);
        let sessions = bench.path("sessions");
        remove(&sessions)?;
        Sessions::new(1).count(amount(200).max(2) as usize).total_bytes(amount(25_000_000)).write(&sessions)?;
        Sessions::new(2).count(1).each_bytes(amount(5_000_000)).write(&sessions)?;
        let backup = write_backup(bench, &sessions, amount(20_000_000), amount(10_000_000))?;
        let entries = amount(10_000).to_string();
        let out = bench.path("out");
        let script = || cmd!("node", "--expose-gc", app.join("calls.mjs"), sessions, backup, entries, out);
        columns.push((name, best_of(bench.args.runs.min(2), script, &out)?));
    }

    let title = "Every call, timed inside the process. Ordinary input is 201 sessions of 30 MB, a list of 10,000 \
                 entries, and 30 MB of chats and images; tiny is a thousandth of it";
    let mut table = Table::new(title, &["Call", "Tiny", "Ordinary", "Ten times", "Event loop held"]);
    for (row, first) in columns[0].1.iter().enumerate() {
        let timings = columns.iter().map(|(_, timings)| &timings[row]);
        let held = timings.clone().map(|timing| timing.held_ms).fold(0.0, f64::max);
        let times = timings.map(|timing| time(timing.seconds));
        table.row([first.name.clone()].into_iter().chain(times).chain([figure(held) + " ms"]));
    }
    bench.table(table);
    for (name, timings) in columns {
        let held = timings.iter().map(|timing| timing.held_ms).reduce(f64::max);
        bench.target(&format!("{name}: the event loop held by any call"), held, AtMost(MAX_HELD_MS), Milliseconds);
    }
    Ok(())
}

/// Writes a backup of invented chats, whose text comes from `sessions`, and gives its path.
fn write_backup(bench: &Bench, sessions: &Path, text_bytes: u64, image_bytes: u64) -> Result<PathBuf> {
    let store = bench.path("chats");
    let backup = bench.path("chats.zip");
    chats::write_ordinary(&store, &chats::texts_of(sessions)?, text_bytes, image_bytes)?;
    cmd!(bench.pwarc, "chatbox", "export", store, "-o", backup, "--force").read()?;
    remove(&store)?;
    Ok(backup)
}

/// Runs a script that prints timings, each time with the folder `out` empty, and keeps the best of each figure.
fn best_of(runs: u32, script: impl Fn() -> Command, out: &Path) -> Result<Vec<Timing>> {
    let mut best: Vec<Timing> = Vec::new();
    for _ in 0..runs {
        remove(out)?;
        fs::create_dir(out)?;
        let printed = script().read()?;
        let mut timings =
            serde_json::Deserializer::from_slice(&printed).into_iter().collect::<Result<Vec<Timing>, _>>()?;
        for (timing, earlier) in timings.iter_mut().zip(&best) {
            timing.seconds = timing.seconds.min(earlier.seconds);
            timing.cpu_seconds = timing.cpu_seconds.min(earlier.cpu_seconds);
            timing.held_ms = timing.held_ms.min(earlier.held_ms);
        }
        best = timings;
    }
    Ok(best)
}
