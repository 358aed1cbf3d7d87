//! The targets for packing and reading `.pwarc`, beside the Node baseline and general archivers.

use std::fs;

use anyhow::Result;
use pwarc_testkit::Rng;
use pwarc_testkit::sessions::{Agent, Session, Sessions};

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Milliseconds, Times};
use super::packers::{DEFAULT, DENSE, Input, Member, PEERS, Packer, TAR_ZSTD, note_missing};
use super::report::size;
use super::{Bench, Contender, Measured, codecs};
use crate::project::{Run, cmd, files_below, remove};

/// The dense levels that could be faster than tar with zstd. `--dense` alone is level 8.
const DENSE_LEVELS: [&str; 9] = [
    "--dense --level 1",
    "--dense --level 2",
    "--dense --level 3",
    "--dense --level 4",
    "--dense --level 5",
    "--dense --level 6",
    "--dense --level 7",
    "--dense --level 8",
    "--dense --level 9",
];

/// Results by packer. A peer that is not installed has none.
struct Results(Vec<(Packer, Measured)>);

impl Results {
    fn race(
        bench: &mut Bench,
        title: &str,
        bytes: u64,
        packers: &[Packer],
        contender: impl Fn(Packer) -> Contender<'static>,
    ) -> Result<Self> {
        let present = packers.iter().copied().filter(|packer| packer.installed());
        let results = bench.race(title, bytes, present.clone().map(contender).collect())?;
        Ok(Self(present.zip(results).collect()))
    }

    fn of(&self, packer: Packer) -> Option<&Measured> {
        self.0.iter().find(|result| result.0 == packer).map(|result| &result.1)
    }

    fn speedup(&self, ours: Packer, peer: Packer) -> Option<f64> {
        Some(self.of(ours)?.speedup(self.of(peer)?))
    }

    fn size(&self, ours: Packer, peer: Packer) -> Option<f64> {
        self.of(ours)?.size_against(self.of(peer)?)
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let input = Input::new(bench, "sessions", bench.sessions()?)?;
    let files = files_below(&input.dir, &[])?;
    bench.note(format!("The input is {} files, {} in all.", files.len(), size(input.bytes)));
    if files.iter().any(|file| file.extension().is_none_or(|ending| ending != "jsonl")) {
        bench.note("Some are not `.jsonl` files. The Node baseline leaves those out, so it has less to do.");
    }
    note_missing(bench, &PEERS);
    if bench.part("codecs") {
        codecs::on_everything(bench, &input)?;
    }
    if bench.part("pack") {
        pack(bench, &input)?;
    }
    if bench.part("library") {
        library(bench, &input)?;
    }
    if bench.part("dense") {
        dense(bench, &input)?;
    }
    if bench.part("levels") {
        dense_levels(bench, &input)?;
    }
    if bench.part("best") {
        best(bench, &input)?;
    }
    if bench.part("cat") {
        cat(bench, &input)?;
    }
    if bench.part("many") {
        many_entries(bench)?;
    }
    if bench.part("images") {
        repeated_images(bench)?;
    }
    if bench.part("large") {
        large(bench)?;
    }
    Ok(())
}

fn pack(bench: &mut Bench, input: &Input) -> Result<()> {
    let zstd = Packer::Pwarc("--codec zstd");
    let node = Packer::Node;
    let packs = Results::race(bench, "Pack", input.bytes, &[DEFAULT, zstd, node], |packer| input.pack(packer))?;
    let reads = Results::race(bench, "Verify", input.bytes, &[DEFAULT, node], |packer| input.verify(packer))?;
    bench.target("`pack`: speed against Node", packs.speedup(DEFAULT, node), AtLeast(2.0), Times);
    bench.target("`pack`: size against Node", packs.size(DEFAULT, node), AtMost(1.02), Times);
    bench.target("`pack --codec zstd`: speed against Node", packs.speedup(zstd, node), AtLeast(8.0), Times);
    bench.target("`verify`: speed against Node", reads.speedup(DEFAULT, node), AtLeast(3.0), Times);
    Ok(())
}

/// The library's default brotli encoder is slower than the one that the command chooses.
fn library(bench: &mut Bench, input: &Input) -> Result<()> {
    let output = bench.path("library.pwarc");
    let command = cmd!(std::env::current_exe()?, "pack-with-library", input.dir, output);
    let mut contenders = vec![Contender::new("pwarc-format, default features", command).output(output)];
    contenders.extend(Packer::Node.installed().then(|| input.pack(Packer::Node)));
    let packs = bench.race("Pack through the library", input.bytes, contenders)?;
    let speedup = packs.get(1).map(|node| packs[0].speedup(node));
    bench.target("The library with default features: speed against Node", speedup, AtLeast(2.0), Times);
    Ok(())
}

fn dense(bench: &mut Bench, input: &Input) -> Result<()> {
    let packers = [DENSE, Packer::Node, TAR_ZSTD];
    let packs = Results::race(bench, "Pack densely", input.bytes, &packers, |packer| input.pack(packer))?;
    bench.target("`--dense`: size against Node", packs.size(DENSE, Packer::Node), AtMost(0.85), Times);
    bench.target("`--dense`: size against tar and zstd", packs.size(DENSE, TAR_ZSTD), AtMost(0.92), Times);
    bench.target("`--dense`: speed against Node", packs.speedup(DENSE, Packer::Node), AtLeast(2.5), Times);
    Ok(())
}

/// Races every quick dense level against tar with zstd, and judges the fastest one whose package is no larger.
fn dense_levels(bench: &mut Bench, input: &Input) -> Result<()> {
    let levels = DENSE_LEVELS.map(Packer::Pwarc);
    let peers = [(TAR_ZSTD, 1.2), (Packer::Tar("zstd -9 -T0 --long"), 2.0)];
    let packers: Vec<_> = levels.into_iter().chain(peers.map(|(peer, _)| peer)).collect();
    let packs = Results::race(bench, "Pack at each dense level", input.bytes, &packers, |packer| input.pack(packer))?;
    for (peer, least_speedup) in peers {
        let small_enough = levels.into_iter().filter(|&level| packs.size(level, peer).is_some_and(|size| size <= 1.0));
        let speedups = small_enough.filter_map(|level| Some((level, packs.speedup(level, peer)?)));
        let fastest = speedups.max_by(|(_, one), (_, other)| one.total_cmp(other));
        // If the peer ran and no level is as small, that is a miss and not a missing measurement.
        let speedup = packs.of(peer).map(|_| fastest.map_or(0.0, |(_, speedup)| speedup));
        let level = fastest.map_or("no level".into(), |(level, _)| format!("`{}`", level.name()));
        let work = format!("A dense level that reaches the size of {}: speed against it ({level})", peer.name());
        bench.target(&work, speedup, AtLeast(least_speedup), Times);
    }
    Ok(())
}

fn best(bench: &mut Bench, input: &Input) -> Result<()> {
    let packers = [Packer::Pwarc("--best"), Packer::SevenZip];
    let packs = Results::race(bench, "Pack smallest", input.bytes, &packers, |packer| input.pack(packer))?;
    bench.target("`--best`: size against 7z", packs.size(packers[0], packers[1]), AtMost(0.97), Times);
    bench.target("`--best`: speed against 7z", packs.speedup(packers[0], packers[1]), AtLeast(3.0), Times);
    Ok(())
}

/// Times `cat` of the session that is slowest to read, from a dense package and from one that holds ten times as much.
fn cat(bench: &mut Bench, input: &Input) -> Result<()> {
    let dir = bench.path("tenfold");
    let count = files_below(&input.dir, &[])?.len();
    // The added sessions are new ones, because a dense package would shrink copies of the input to almost nothing.
    Sessions::new(2).count(count * 9).total_bytes(input.bytes * 9).agents(&Agent::ALL).write(&dir)?;
    let tenfold = Input::new(bench, "tenfold", dir)?;
    let present = [DENSE, TAR_ZSTD].into_iter().filter(|packer| packer.installed());
    for packer in present.filter(|&packer| !input.file(packer).exists()) {
        bench.measure(&mut [input.pack(packer)])?;
    }
    cmd!(bench.pwarc, "pack", "--dense", input.dir, tenfold.dir, "-o", tenfold.file(DENSE)).read()?;
    remove(&tenfold.dir)?;

    let members = input.members(DENSE)?;
    let tried: Vec<_> = members.iter().rev().step_by(members.len().div_ceil(100)).collect();
    let mut slowest = Vec::new();
    for (name, package) in [("pwarc cat", input), ("pwarc cat, ten times the package", &tenfold)] {
        let contender = |member: &Member| Contender::new(name, package.cat(DENSE, member));
        let times = bench.measure(&mut tried.iter().map(|member| contender(member)).collect::<Vec<_>>())?;
        let worst = tried.iter().zip(times).max_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        slowest.extend(worst.map(|(member, _)| contender(member)));
    }
    slowest.extend(TAR_ZSTD.installed().then(|| input.verify(TAR_ZSTD)));
    let title = format!("The slowest of {} sessions from a dense package, and decoding the whole tar", tried.len());
    let results = bench.race(&title, 0, slowest)?;
    let [small, large] = [0, 1].map(|index| results.get(2).map(|tar| tar.speedup(&results[index])));
    bench.target("`cat`, dense: time against the whole tar", small, AtMost(0.6), Times);
    bench.target("`cat`, ten times the package: time against the same tar", large, AtMost(0.6), Times);
    let growth = results[0].speedup(&results[1]);
    bench.target("`cat`, ten times the package: time (equal, give or take a tenth)", growth, AtMost(1.1), Times);
    Ok(())
}

/// Writes a dense package of 100,000 tiny sessions, and reads the slowest of ten that are spread over it.
fn many_entries(bench: &mut Bench) -> Result<()> {
    let dir = bench.path("many");
    let sessions = Sessions::new(5).count(bench.scaled(100_000) as usize).each_bytes(0).write(&dir)?;
    let input = Input::new(bench, "many", dir)?;
    let packs = bench.race(&format!("Pack {} tiny sessions", sessions.len()), input.bytes, vec![input.pack(DENSE)])?;
    bench.target("Many entries, `--dense`: memory", packs[0].peak_mib(), AtMost(200.0), MiB);
    let cat = |session: &Session| Contender::new("pwarc cat", cmd!(bench.pwarc, "cat", input.file(DENSE), session.id));
    let mut contenders: Vec<_> = sessions.iter().step_by(sessions.len().div_ceil(10)).map(cat).collect();
    let slowest = bench.measure(&mut contenders)?.iter().map(|cat| cat.seconds).reduce(f64::max);
    bench.target("Many entries, `cat`: time", slowest.map(|seconds| seconds * 1000.0), AtMost(20.0), Milliseconds);
    Ok(())
}

/// Packs a session that holds the same images ten times, as one does that Codex has compacted again and again.
fn repeated_images(bench: &mut Bench) -> Result<()> {
    let mut rng = Rng::new(4);
    let image_len = bench.scaled(2_000_000) as usize;
    let images: Vec<_> = (0..20).map(|_| format!("\"data:image/png;base64,{}\"", rng.token(image_len))).collect();
    let dir = bench.path("images");
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("session.jsonl"), format!("[{}]\n", images.join(",")).repeat(10))?;
    let input = Input::new(bench, "images", dir)?;
    let packers = [DENSE, TAR_ZSTD];
    let packs = Results::race(bench, "Pack repeated images", input.bytes, &packers, |packer| input.pack(packer))?;
    bench.target(
        "Repeated images, `--dense`: size against tar and zstd",
        packs.size(DENSE, TAR_ZSTD),
        AtMost(1.05),
        Times,
    );
    Ok(())
}

fn large(bench: &mut Bench) -> Result<()> {
    Sessions::new(3).count(1).each_bytes(bench.scaled(400_000_000)).write(&bench.path("large"))?;
    let input = Input::new(bench, "large", bench.path("large"))?;
    let packers = [DEFAULT, Packer::Node];
    let title = |work| format!("{work} one generated session of {}", size(input.bytes));
    let packs = Results::race(bench, &title("Pack"), input.bytes, &packers, |packer| input.pack(packer))?;
    let reads = Results::race(bench, &title("Verify"), input.bytes, &packers, |packer| input.verify(packer))?;
    bench.target(
        "One large session, `pack`: speed against Node",
        packs.speedup(DEFAULT, Packer::Node),
        AtLeast(1.8),
        Times,
    );
    for (work, results) in [("pack", packs), ("verify", reads)] {
        let peak = results.of(DEFAULT).and_then(Measured::peak_mib);
        bench.target(&format!("One large session, `{work}`: memory"), peak, AtMost(200.0), MiB);
    }
    Ok(())
}
