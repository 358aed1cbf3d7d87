//! Packing and reading `.pwarc`, beside the Node baseline and general archivers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::Rng;
use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::Value;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Times};
use super::plot::Point;
use super::report::{figure, memory, size, speed, time};
use super::{Bench, Contender, Measured};
use crate::project::{Run, cmd, files_below, installed, node_peer, remove, size_of};
use crate::table::Table;

/// The series in the plot, the label there, and the options of `pack`.
const SETTINGS: [(&str, &str, &str); 13] = [
    ("brotli", "brotli 2", "--level 2"),
    ("brotli", "brotli 4", "--level 4"),
    ("brotli", "default (brotli)", ""),
    ("brotli", "brotli 9", "--level 9"),
    ("zstd", "zstd 1", "--codec zstd --level 1"),
    ("zstd", "zstd", "--codec zstd"),
    ("zstd", "zstd 9", "--codec zstd --level 9"),
    ("zstd", "zstd 15", "--codec zstd --level 15"),
    ("deflate", "deflate 3", "--codec deflate --level 3"),
    ("deflate", "deflate", "--codec deflate"),
    ("dense", "--dense", "--dense"),
    ("dense", "--best", "--best"),
    ("", "", "--codec stored"),
];

#[derive(Clone, Copy, PartialEq)]
enum Packer {
    /// With these options.
    Pwarc(&'static str),
    Node,
    Zip,
    /// With this compressor.
    Tar(&'static str),
    SevenZip,
}

const DEFAULT: Packer = Packer::Pwarc("");
const DENSE: Packer = Packer::Pwarc("--dense");
const TAR_ZSTD: Packer = Packer::Tar("zstd -3 -T0 --long");
const PEERS: [Packer; 5] = [Packer::Node, Packer::Zip, Packer::Tar("gzip -6"), TAR_ZSTD, Packer::SevenZip];

impl Packer {
    fn name(self) -> String {
        match self {
            Self::Pwarc(options) => format!("pwarc {options}").trim_end().into(),
            Self::Node => "Node baseline".into(),
            Self::Zip => "zip -6".into(),
            Self::Tar(compressor) => format!("tar, {}", compressor.replace(" -T0", "")),
            Self::SevenZip => "7z -mx=9".into(),
        }
    }

    fn installed(self) -> bool {
        match self {
            Self::Pwarc(_) => true,
            Self::Node => installed("node"),
            Self::Zip => installed("zip") && installed("unzip"),
            Self::Tar(compressor) => installed("tar") && compressor.split(' ').take(1).all(installed),
            Self::SevenZip => installed("7z"),
        }
    }
}

/// A folder of sessions, and the commands that each packer runs on it.
struct Input {
    pwarc: PathBuf,
    dir: PathBuf,
    out: PathBuf,
    bytes: u64,
}

/// One session, as the packers name it.
struct Member {
    id: String,
    relative: PathBuf,
}

impl Input {
    fn new(bench: &Bench, name: &str, dir: PathBuf) -> Result<Self> {
        let out = bench.path(&format!("{name}-packed"));
        let bytes = size_of(&dir)?;
        ensure!(bytes > 0, "{} holds no sessions", dir.display());
        fs::create_dir_all(&out)?;
        Ok(Self { pwarc: bench.pwarc.clone(), dir, out, bytes })
    }

    fn file(&self, packer: Packer) -> PathBuf {
        self.out.join(packer.name().replace([' ', ','], "") + ".archive")
    }

    fn pack(&self, packer: Packer) -> Contender<'static> {
        let file = self.file(packer);
        let mut command = match packer {
            Packer::Pwarc(_) => cmd!(self.pwarc, "pack", self.dir, "-o", file),
            Packer::Node => node_peer(&[&"pack", &self.dir, &file]),
            Packer::Zip => cmd!("zip", "-6", "-q", "-r", file, "."),
            Packer::Tar(compressor) => cmd!("tar", "--sort=name", "-I", compressor, "-cf", file, "."),
            Packer::SevenZip => cmd!("7z", "a", "-t7z", "-mx=9", file, "."),
        };
        if let Packer::Pwarc(options) = packer {
            command.args(options.split_whitespace());
        }
        command.current_dir(&self.dir);
        Contender::new(packer.name(), command).output(file)
    }

    /// Decodes everything, with whatever checks the format has, and writes nothing.
    fn verify(&self, packer: Packer) -> Contender<'static> {
        let file = self.file(packer);
        let command = match packer {
            Packer::Pwarc(_) => cmd!(self.pwarc, "verify", file),
            Packer::Node => node_peer(&[&"verify", &file]),
            Packer::Zip => cmd!("unzip", "-tq", file),
            Packer::Tar(compressor) => cmd!(compressor.split(' ').next().unwrap_or_default(), "-dc", file),
            Packer::SevenZip => cmd!("7z", "t", file),
        };
        Contender::new(packer.name(), command)
    }

    fn cat(&self, packer: Packer, member: &Member) -> Command {
        let file = self.file(packer);
        let path = Path::new(".").join(&member.relative);
        match packer {
            Packer::Pwarc(_) => cmd!(self.pwarc, "cat", file, "--", member.id),
            Packer::Node => node_peer(&[&"cat", &file, &path.file_stem().unwrap_or_default()]),
            Packer::Zip => cmd!("unzip", "-p", file, path.to_string_lossy()[2..].replace('-', "[-]")),
            Packer::Tar(compressor) => cmd!("tar", "-I", compressor, "--occurrence", "-xOf", file, path),
            Packer::SevenZip => cmd!("7z", "e", "-so", file, "--", member.relative),
        }
    }

    /// The ordinary sessions in a package of ours, smallest first: `.jsonl` files of up to 4 MiB, if there are any.
    fn members(&self, packer: Packer) -> Result<Vec<Member>> {
        let entries: Vec<Value> =
            serde_json::from_slice(&cmd!(self.pwarc, "list", "--json", self.file(packer)).read()?)?;
        let mut sized: Vec<_> = entries.iter().map(|entry| (entry["size"].as_u64().unwrap_or(0), entry)).collect();
        sized.retain(|(_, entry)| entry["path"].as_str().is_some_and(|path| path.ends_with(".jsonl")));
        sized.sort_by_key(|entry| entry.0);
        sized.truncate(sized.partition_point(|entry| entry.0 <= 4 << 20).max(1));
        ensure!(!sized.is_empty(), "{} holds no .jsonl file", self.dir.display());
        let member = |(_, entry): (u64, &Value)| {
            let path = Path::new(entry["path"].as_str()?);
            let relative = path.strip_prefix(&self.dir).or(path.strip_prefix(self.dir.canonicalize().ok()?)).ok()?;
            Some(Member { id: entry["sessionId"].as_str()?.into(), relative: relative.into() })
        };
        sized.into_iter().map(member).collect::<Option<_>>().context("`pwarc list` names a file outside the folder")
    }
}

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
    for peer in PEERS.into_iter().filter(|peer| !peer.installed()) {
        bench.note(format!("Not installed, so left out: {}.", peer.name()));
    }
    let parts = [("codecs", codecs as fn(&mut Bench, &Input) -> _), ("pack", pack), ("dense", dense), ("best", best)];
    for (name, part) in parts {
        if bench.part(name) {
            part(bench, &input)?;
        }
    }
    if bench.part("cat") {
        cat(bench, &input)?;
    }
    if bench.part("images") {
        repeated_images(bench)?;
    }
    if bench.part("large") {
        large(bench)?;
    }
    Ok(())
}

/// Every codec at several levels, and every peer.
fn codecs(bench: &mut Bench, input: &Input) -> Result<()> {
    let ours = SETTINGS.iter().map(|setting| Packer::Pwarc(setting.2));
    let packers: Vec<_> = ours.chain(PEERS).filter(|packer| packer.installed()).collect();
    let each = |make: &dyn Fn(Packer) -> Contender<'static>| {
        bench.measure(&mut packers.iter().map(|&packer| make(packer)).collect::<Vec<_>>())
    };
    let packs = each(&|packer| input.pack(packer))?;
    let reads = each(&|packer| input.verify(packer))?;
    let members = input.members(DEFAULT)?;
    let median = &members[members.len() / 2];
    let original = fs::read(input.dir.join(&median.relative))?;
    for &packer in &packers {
        ensure!(input.cat(packer, median).read()? == original, "{} gives other bytes back", packer.name());
    }
    let cats = each(&|packer| Contender::new(packer.name(), input.cat(packer, median)))?;

    let head = ["Packer", "Size", "Ratio", "Pack", "Read all", "Read one", "Pack memory", "Read memory"];
    let title = format!("Codecs and peers (the one session has the median size, {})", size(original.len() as u64));
    let mut table = Table::new(title, &head);
    for (index, packer) in packers.into_iter().enumerate() {
        let pack = &packs[index];
        let read = &reads[index];
        let stored = packs[index].output_bytes.unwrap_or(0);
        let ratio = input.bytes as f64 / stored as f64;
        let speeds = [pack, read].map(|result| speed(input.bytes, result.seconds));
        let memory = [pack, read].map(|result| memory(result).unwrap_or_default());
        let sizes = [packer.name(), size(stored), figure(ratio)];
        table.row(sizes.into_iter().chain(speeds).chain([time(cats[index].seconds)]).chain(memory));
        let setting = SETTINGS.get(index);
        let point = Point {
            label: setting.map_or(packer.name(), |setting| setting.1.into()),
            series: setting.map(|setting| setting.0),
            megabytes_per_second: input.bytes as f64 / 1e6 / pack.seconds,
            ratio,
            seekable: !matches!(packer, Packer::Tar(_) | Packer::SevenZip),
        };
        bench.report.points.extend((!point.label.is_empty()).then_some(point));
    }
    bench.table(table);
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

fn dense(bench: &mut Bench, input: &Input) -> Result<()> {
    let packers = [DENSE, Packer::Node, TAR_ZSTD];
    let packs = Results::race(bench, "Pack densely", input.bytes, &packers, |packer| input.pack(packer))?;
    bench.target("`--dense`: size against Node", packs.size(DENSE, Packer::Node), AtMost(0.85), Times);
    bench.target("`--dense`: size against tar and zstd", packs.size(DENSE, TAR_ZSTD), AtMost(0.92), Times);
    bench.target("`--dense`: speed against Node", packs.speedup(DENSE, Packer::Node), AtLeast(2.5), Times);
    Ok(())
}

fn best(bench: &mut Bench, input: &Input) -> Result<()> {
    let packers = [Packer::Pwarc("--best"), Packer::SevenZip];
    let packs = Results::race(bench, "Pack smallest", input.bytes, &packers, |packer| input.pack(packer))?;
    bench.target("`--best`: size against 7z", packs.size(packers[0], packers[1]), AtMost(0.97), Times);
    bench.target("`--best`: speed against 7z", packs.speedup(packers[0], packers[1]), AtLeast(3.0), Times);
    Ok(())
}

/// The slowest session to come out of a dense package, and out of one that holds ten times as much.
fn cat(bench: &mut Bench, input: &Input) -> Result<()> {
    let dir = bench.path("tenfold");
    let count = files_below(&input.dir, &[])?.len();
    // Copies would be no test, as they could share their blocks.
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

/// A session that holds the same images ten times, as one does that Codex has compacted again and again.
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
