//! Every `.pwarc` command on input of unusual shapes, and again on ten times as much.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use pwarc_testkit::Rng;
use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::Value;

use super::Bound::AtMost;
use super::Unit::{MiB, Times};
use super::report::size;
use super::{Bench, Contender, Measured};
use crate::project::{Run, cmd, remove, size_of};

/// Writes an amount of input, in sessions or bytes, to a folder.
type Generator = fn(u64, &Path) -> Result<()>;

/// Each shape of input: the name of its part, its title, the larger of the two amounts to time, and its generator.
const SHAPES: [(&str, &str, u64, Generator); 4] = [
    ("ordinary", "Ordinary sessions", 600_000_000, ordinary),
    ("many", "Tiny sessions", 100_000, many),
    ("huge", "One huge session", 5_000_000_000, huge),
    ("noise", "Incompressible files", 1_000_000_000, noise),
];

/// The name of a plain copy, which shows how much slower the disk itself is with ten times the input.
const PLAIN_COPY: &str = "cp -r, sync";

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.part("start") {
        commands(bench, "The least input", many, 1, false)?;
    }
    if bench.part("cold") {
        if cfg!(target_os = "linux") {
            commands(bench, "Nothing in the page cache", ordinary, bench.scaled(60_000_000), true)?;
        } else {
            bench.note("A cold start is measured only on Linux.");
        }
    }
    for (part, title, amount, make) in SHAPES {
        if bench.part(part) {
            let amount = bench.scaled(amount / 10);
            let small = commands(bench, title, make, amount, false)?;
            let large = commands(bench, title, make, amount * 10, false)?;
            let mut growth = small.iter().zip(&large).map(|(small, large)| (&large.name, small.speedup(large)));
            let (_, copy_growth) = growth.next().context("no command ran")?;
            let (name, worst) = growth.max_by(|a, b| a.1.total_cmp(&b.1)).context("no command ran")?;
            let work =
                format!("{title}: time for ten times the input (worst: {name}; {PLAIN_COPY}: {copy_growth:.1}x)");
            bench.target(&work, worst, AtMost(13.0), Times);
            let most = large.iter().max_by_key(|result| result.peak_bytes).context("no command ran")?;
            bench.target(&format!("{title}: memory (most: {})", most.name), most.peak_mib(), AtMost(300.0), MiB);
        }
    }
    Ok(())
}

fn ordinary(bytes: u64, dir: &Path) -> Result<()> {
    Sessions::new(81).count(bytes.div_ceil(500_000) as usize).total_bytes(bytes).agents(&Agent::ALL).write(dir)?;
    Ok(())
}

fn many(count: u64, dir: &Path) -> Result<()> {
    Sessions::new(82).count(count as usize).each_bytes(0).write(dir)?;
    Ok(())
}

fn huge(bytes: u64, dir: &Path) -> Result<()> {
    Sessions::new(83).count(1).each_bytes(bytes).agents(&[Agent::Codex]).write(dir)?;
    Ok(())
}

/// Files of 1, 2, 4 and so on megabytes.
fn noise(bytes: u64, dir: &Path) -> Result<()> {
    let mut rng = Rng::new(84);
    let mut megabyte = vec![0; 1_000_000];
    for number in 1..=bytes.div_ceil(1_000_000) {
        rng.fill(&mut megabyte);
        let path = dir.join(format!("noise-{}.bin", number.ilog2()));
        File::options().create(true).append(true).open(path)?.write_all(&megabyte)?;
    }
    Ok(())
}

/// Times every command on `amount` of input. With `cold`, the page cache is emptied before each run.
fn commands(bench: &mut Bench, title: &str, make: Generator, amount: u64, cold: bool) -> Result<Vec<Measured>> {
    let work = bench.path("work");
    let pwarc = bench.pwarc.clone();
    let [dir, package, dense, cut, out] = ["input", "package", "dense", "cut", "out"].map(|name| work.join(name));
    fs::create_dir_all(&dir)?;
    make(amount, &dir)?;
    fs::write(dir.join("spare.txt"), "An entry to remove.\n")?;
    cmd!(pwarc, "pack", dir, "-o", package).read()?;
    cmd!(pwarc, "pack", "--dense", dir, "-o", dense).read()?;
    fs::copy(&package, &cut)?;
    File::options().write(true).open(&cut)?.set_len(size_of(&cut)? - 8)?;
    let mut entries: Vec<Value> = serde_json::from_slice(&cmd!(pwarc, "list", "--json", package).read()?)?;
    entries.sort_by_key(|entry| entry["size"].as_u64());
    let id = entries[entries.len() / 2]["sessionId"].as_str().context("an entry has no id")?;

    let work = &work;
    let pwarc = &pwarc;
    let out = &out;
    let ready = move || if cold { drop_from_page_cache(work, pwarc) } else { Ok(()) };
    let reads = |name: &str, command| Contender::new(name, command).before(ready);
    let writes = |name, command| reads(name, command).output(out);
    let removes = |name, package| {
        writes(name, cmd!(pwarc, "remove", out, "spare")).before(move || {
            fs::copy(package, out)?;
            ready()
        })
    };
    let contenders = vec![
        writes(PLAIN_COPY, cmd!("sh", "-c", r#"cp -r "$0" "$1" && sync --file-system "$1""#, dir, out)),
        writes("pack", cmd!(pwarc, "pack", dir, "-o", out)),
        writes("pack --codec zstd", cmd!(pwarc, "pack", "--codec", "zstd", dir, "-o", out)),
        writes("pack --dense", cmd!(pwarc, "pack", "--dense", dir, "-o", out)),
        writes("repack --codec zstd", cmd!(pwarc, "repack", "--codec", "zstd", package, "-o", out)),
        reads("list", cmd!(pwarc, "list", package)),
        reads("list --json", cmd!(pwarc, "list", "--json", package)),
        reads("verify", cmd!(pwarc, "verify", package)),
        reads("verify, dense", cmd!(pwarc, "verify", dense)),
        reads("verify, no manifest", cmd!(pwarc, "verify", cut)).status(1),
        reads("cat", cmd!(pwarc, "cat", package, id)),
        reads("cat, dense", cmd!(pwarc, "cat", dense, id)),
        writes("unpack", cmd!(pwarc, "unpack", package, "-o", out)),
        removes("remove", &package),
        removes("remove, dense", &dense),
        writes("salvage, no manifest", cmd!(pwarc, "salvage", cut, "-o", out)),
    ];
    let results = bench.race(&format!("{title}: {} files, {}", entries.len(), size(size_of(&dir)?)), 0, contenders)?;
    remove(work)?;
    Ok(results)
}

/// Drops the command and the files below `work` from the page cache.
#[cfg(target_os = "linux")]
fn drop_from_page_cache(work: &Path, pwarc: &Path) -> Result<()> {
    use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

    for path in crate::project::files_below(work, &[])?.into_iter().chain([pwarc.into()]) {
        let file = File::open(path)?;
        file.sync_all()?;
        posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn drop_from_page_cache(_work: &Path, _pwarc: &Path) -> Result<()> {
    anyhow::bail!("the page cache can be dropped only on Linux")
}
