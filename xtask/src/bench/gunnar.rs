//! GUNNARAF archives beside the original implementation, on disk and with every sync.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pwarc_testkit::gunnar::{STORE, Server};

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Times};
use super::report::size;
use super::{Bench, Contender, Measured};
use crate::project::{Run, cargo, cmd, installed, remove, size_of, target_dir};

const ORIGINAL: &str = "znippy-plugin-git 0.2.4";
/// The size of the first push. The original refuses an increment on a pack of less than 64 KiB.
const FIRST_PUSH: usize = 100_000;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.part("pack") {
        large_pack(bench)?;
    }
    if bench.part("pushes") {
        let count = bench.scaled(20_000);
        let few = small_pushes(bench, count)?;
        let many = small_pushes(bench, count * 10)?;
        let growth = few.iter().zip(&many).map(|(few, many)| few.speedup(many)).reduce(f64::max);
        bench.target("Ten times the pushes: time (worst command)", growth, AtMost(13.0), Times);
        bench.target("Many pushes: memory", most_memory(&many), AtMost(100.0), MiB);
    }
    Ok(())
}

/// The original as a command: the one that `GUNNAR_PEER` names, or else a build of `peers/gunnar`, which takes minutes.
fn original() -> Result<PathBuf> {
    if let Some(path) = env::var_os("GUNNAR_PEER") {
        return Ok(std::path::absolute(path)?);
    }
    let target = target_dir()?.join("peers");
    cargo("build --release --locked --manifest-path peers/gunnar/Cargo.toml --target-dir").arg(&target).run()?;
    Ok(target.join("release/gunnar-peer").with_extension(env::consts::EXE_EXTENSION))
}

fn large_pack(bench: &mut Bench) -> Result<()> {
    let pwarc = bench.pwarc.clone();
    let peer = original()?;
    let work = bench.path("pack");
    let [repo, first, full, increment, out] = ["repo", "first", "full", "increment", "out"].map(|name| work.join(name));
    let mut server = Server::create(&repo);
    server.push(FIRST_PUSH, 0);
    cmd!(peer, "out", repo, first, "0").read()?;
    (1..=bench.scaled(256)).for_each(|seed| server.push(4 << 20, seed));
    cmd!(peer, "out", repo, full, "0").read()?;
    cmd!(peer, "out", repo, increment, FIRST_PUSH.to_string()).read()?;
    let bytes = size_of(&full)?;
    let title = |work| format!("{work} a pack of {}", size(bytes));
    let writes = |name, command| Contender::new(name, command).output(&out);

    let cut = vec![
        writes(ORIGINAL, cmd!(peer, "out", repo, out, "0")),
        writes("pwarc gunnar cut", cmd!(pwarc, "gunnar", "cut", repo, "-o", out)),
    ];
    let cut = bench.race(&title("Cut"), bytes, cut)?;
    ensure_same(&out, &full)?;

    let mut restores = Vec::new();
    for (work, archive, base) in [("Restore", &full, None), ("Restore an increment of", &increment, Some(&first))] {
        let prepare = || base.map_or(Ok(()), |base| cmd!(peer, "in", base, out).read().map(drop));
        let contenders = vec![
            writes(ORIGINAL, cmd!(peer, "in", archive, out)).before(prepare),
            writes("pwarc gunnar restore", cmd!(pwarc, "gunnar", "restore", archive, "--into", out)).before(prepare),
        ];
        restores.push(bench.race(&title(work), bytes, contenders)?);
        ensure_same(&out.join(STORE).join("objects.pack"), &repo.join(STORE).join("objects.pack"))?;
    }

    let fold = vec![writes("pwarc gunnar fold", cmd!(pwarc, "gunnar", "fold", first, increment, "-o", out))];
    let fold = bench.race(&title("Fold"), bytes, fold)?;
    ensure_same(&out, &full)?;

    let mut verify = vec![Contender::new("pwarc verify, both digests", cmd!(pwarc, "verify", full))];
    if installed("openssl") {
        verify.push(Contender::new("openssl dgst -sha256", cmd!("openssl", "dgst", "-sha256", full)));
    }
    let verify = bench.race(&title("Verify"), bytes, verify)?;

    let speedup = |pair: &[Measured]| pair[1].speedup(&pair[0]);
    bench.target("`gunnar restore`: speed against the original", speedup(&restores[0]), AtLeast(2.0), Times);
    bench.target("`gunnar cut`: speed against the original", speedup(&cut), AtLeast(1.4), Times);
    let against_openssl = verify.get(1).map(|openssl| verify[0].speedup(openssl));
    bench.target("`verify`: speed against one digest by OpenSSL", against_openssl, AtLeast(0.9), Times);
    let ours = [&cut[1], &restores[0][1], &restores[1][1], &fold[0], &verify[0]];
    bench.target("A large pack: memory", most_memory(ours), AtMost(100.0), MiB);
    remove(&work)
}

/// Times the commands on a repository that is mostly logs. Its ref log is compacted between the full archive and the
/// increment, so that comparing the two has to decode every row.
fn small_pushes(bench: &mut Bench, count: u64) -> Result<Vec<Measured>> {
    let pwarc = bench.pwarc.clone();
    let work = bench.path("pushes");
    let [repo, full, increment, out] = ["repo", "full", "increment", "out"].map(|name| work.join(name));
    let mut server = Server::create(&repo);
    (0..count).for_each(|seed| server.push(500, seed));
    cmd!(pwarc, "gunnar", "cut", repo, "-o", full).read()?;
    server.compact();
    server.push(500, count);
    cmd!(pwarc, "gunnar", "cut", repo, "--base", full, "-o", increment).read()?;

    let writes = |name, command| Contender::new(name, command).output(&out);
    let contenders = vec![
        writes("gunnar cut", cmd!(pwarc, "gunnar", "cut", repo, "-o", out)),
        writes("gunnar cut --base", cmd!(pwarc, "gunnar", "cut", repo, "--base", full, "-o", out)),
        Contender::new("gunnar verify", cmd!(pwarc, "gunnar", "verify", full, increment)),
        writes("gunnar restore", cmd!(pwarc, "gunnar", "restore", full, increment, "--into", out)),
        writes("gunnar fold", cmd!(pwarc, "gunnar", "fold", full, increment, "-o", out)),
    ];
    let results = bench.race(&format!("{count} small pushes, {}", size(size_of(&full)?)), 0, contenders)?;
    fs::remove_dir_all(work)?;
    Ok(results)
}

fn most_memory<'a>(results: impl IntoIterator<Item = &'a Measured>) -> Option<f64> {
    results.into_iter().filter_map(Measured::peak_mib).reduce(f64::max)
}

fn ensure_same(ours: &Path, expected: &Path) -> Result<()> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 20, file));
    let mut one = open(ours)?;
    let mut other = open(expected)?;
    loop {
        let left = one.fill_buf()?;
        let right = other.fill_buf()?;
        let len = left.len().min(right.len());
        let same = left[..len] == right[..len] && left.is_empty() == right.is_empty();
        ensure!(same, "{} differs from {}", ours.display(), expected.display());
        if len == 0 {
            return Ok(());
        }
        one.consume(len);
        other.consume(len);
    }
}
