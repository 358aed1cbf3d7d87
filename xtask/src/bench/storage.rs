//! Encryption beside plain packages, parity beside par2, and remote packages beside a plain download.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use pwarc_testkit::Rng;
use pwarc_testkit::object_server::{ObjectServer, test_environment};
use pwarc_testkit::proxy::{Proxy, Treatment};
use serde_json::Value;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{Count, MiB, Milliseconds, Times};
use super::report::size;
use super::{Bench, Contender};
use crate::project::{Run, cmd, installed, remove, size_of};

/// The speed of the simulated link, which is 200 Mbit/s. Without a limit, a download on loopback costs nothing.
const LINK_BYTES_PER_SECOND: u64 = 25_000_000;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.part("encryption") {
        encryption(bench)?;
    }
    if bench.part("parity") {
        parity(bench)?;
    }
    if bench.part("large-parity") {
        large_parity(bench)?;
    }
    if bench.part("remote") {
        remote_entry(bench)?;
        remote_verify(bench)?;
    }
    Ok(())
}

/// The id of the entry in the middle of `package`.
fn middle_id(pwarc: &Path, package: &Path) -> Result<String> {
    let entries: Vec<Value> = serde_json::from_slice(&cmd!(pwarc, "list", "--json", package).read()?)?;
    Ok(entries[entries.len() / 2]["sessionId"].as_str().context("an entry has no id")?.to_owned())
}

fn encryption(bench: &mut Bench) -> Result<()> {
    let pwarc = bench.pwarc.clone();
    let sessions = bench.sessions()?;
    let bytes = size_of(&sessions)?;
    let [key, public, plain, sealed] = ["key", "key.pub", "plain.pwarc", "sealed.age"].map(|name| bench.path(name));
    cmd!(pwarc, "keygen", "-o", key).read()?;
    let pair = |plain, encrypted| vec![Contender::new("plain", plain), Contender::new("encrypted", encrypted)];

    let pack = vec![
        Contender::new("plain", cmd!(pwarc, "pack", sessions, "-o", plain)).output(&plain),
        Contender::new("encrypted", cmd!(pwarc, "pack", sessions, "-o", sealed, "--encrypt-to", public))
            .output(&sealed),
    ];
    let pack = bench.race("pack", bytes, pack)?;
    let verify = pair(cmd!(pwarc, "verify", plain), cmd!(pwarc, "verify", sealed, "--identity", key));
    let verify = bench.race("verify", bytes, verify)?;
    let id = middle_id(&pwarc, &plain)?;
    let cat = pair(cmd!(pwarc, "cat", plain, id), cmd!(pwarc, "cat", sealed, id, "--identity", key));
    let cat = bench.race("One entry", 0, cat)?;

    bench.target("Encrypted pack against plain", pack[1].speedup(&pack[0]), AtLeast(0.85), Times);
    bench.target("Encrypted verify against plain", verify[1].speedup(&verify[0]), AtLeast(0.85), Times);
    let more = (cat[1].seconds - cat[0].seconds).max(0.0) * 1000.0;
    bench.target("One encrypted entry: time beyond a plain one", more, AtMost(2.0), Milliseconds);
    Ok(())
}

/// A package of the benchmark's sessions, taken as often as it takes to reach about `bytes`.
fn package_of_size(bench: &Bench, bytes: u64) -> Result<Vec<u8>> {
    let sessions = bench.sessions()?;
    let once = cmd!(bench.pwarc, "pack", sessions, "-o", "-").read()?.len() as u64;
    let folder = bench.path("copies");
    let tree = pwarc_testkit::read_tree(&sessions);
    for copy in 0..((bytes + once / 2) / once).max(1) {
        pwarc_testkit::write_tree(&folder.join(copy.to_string()), &tree);
    }
    let package = cmd!(bench.pwarc, "pack", folder, "-o", "-").read()?;
    remove(&folder)?;
    Ok(package)
}

fn parity(bench: &mut Bench) -> Result<()> {
    if !installed("par2") {
        bench.note("Left out, because par2 is not installed.");
        return Ok(());
    }
    let pwarc = bench.pwarc.clone();
    let sound = package_of_size(bench, bench.scaled(50_000_000))?;
    let bytes = sound.len() as u64;
    let [file, ours, theirs, kept] = ["package", "package.parity", "par2", "package.1"].map(|name| bench.path(name));
    let index = theirs.join("package.par2");
    fs::write(&file, &sound)?;
    let base = format!("-B{}", bench.path("").display());
    let protect = vec![
        Contender::new("par2 create", cmd!("par2", "create", "-qq", "-r2", base, index, file))
            .output(&theirs)
            .before(|| Ok(fs::create_dir(&theirs)?)),
        Contender::new("pwarc protect", cmd!(pwarc, "protect", "--percent", "2", file)).output(&ours),
    ];
    let protect = bench.race(&format!("Protect {} at 2%", size(bytes)), bytes, protect)?;

    // One bad place for each 1.5 MB is nearly as many as par2's blocks can mend.
    let mut damaged = sound;
    damaged.iter_mut().skip(1000).step_by(1_500_000).for_each(|byte| *byte ^= 1);
    let damage = || remove(&kept).and_then(|()| Ok(fs::write(&file, &damaged)?));
    let repair = vec![
        Contender::new("par2 repair", cmd!("par2", "repair", "-qq", base, index)).before(damage),
        Contender::new("pwarc repair", cmd!(pwarc, "repair", file)).before(damage),
    ];
    let repair = bench.race("Repair scattered damage", bytes, repair)?;
    bench.target("`protect` against par2", protect[1].speedup(&protect[0]), AtLeast(10.0), Times);
    bench.target("`repair` against par2", repair[1].speedup(&repair[0]), AtLeast(4.0), Times);
    Ok(())
}

fn large_parity(bench: &mut Bench) -> Result<()> {
    let pwarc = bench.pwarc.clone();
    let [file, parity, kept] = ["large", "large.parity", "large.damaged"].map(|name| bench.path(name));
    let megabytes = bench.scaled(5_000);
    let noise = Rng::new(1).bytes(1_000_000);
    let mut out = File::create(&file)?;
    (0..megabytes).try_for_each(|_| out.write_all(&noise))?;
    let bytes = megabytes * 1_000_000;
    let cut =
        || remove(&kept).and_then(|()| Ok(File::options().write(true).open(&file)?.set_len(bytes - bytes / 100)?));
    let both = vec![
        Contender::new("pwarc protect", cmd!(pwarc, "protect", "--percent", "2", file)).output(&parity),
        Contender::new("pwarc repair, of a lost end", cmd!(pwarc, "repair", file)).before(cut),
    ];
    let both = bench.race(&format!("A file of {}", size(bytes)), bytes, both)?;
    bench.target("`protect` of the large file: memory", both[0].peak_mib(), AtMost(200.0), MiB);
    bench.target("`repair` of the large file: memory", both[1].peak_mib(), AtMost(200.0), MiB);
    [file, parity, kept].iter().try_for_each(|path| remove(path))
}

fn remote_entry(bench: &mut Bench) -> Result<()> {
    let pwarc = bench.pwarc.clone();
    let sessions = bench.sessions()?;
    for (version, options, most) in [(1, &[][..], 3.0), (2, &["--dense"][..], 4.0)] {
        let file = bench.path(&format!("version-{version}.pwarc"));
        cmd!(pwarc, "pack", sessions, "-o", file).args(options).read()?;
        let id = middle_id(&pwarc, &file)?;
        let package = pwarc_format::Package::from_source(fs::read(&file)?)?;
        let blocks: u64 = package.byte_ranges(package.resolve(&id)?).iter().map(|span| span.len()).sum();
        let server = ObjectServer::start();
        server.insert("/bucket/p", package.source().clone());
        cmd!(pwarc, "cat", "s3://bucket/p", id).envs(test_environment(server.address())).read()?;
        let state = server.state();
        let beyond = state.bytes_sent.saturating_sub(blocks) as f64 / f64::from(1 << 20);
        let work = format!("One remote entry of version {version}");
        bench.target(&format!("{work}: requests"), state.requests.len() as f64, AtMost(most), Count);
        bench.target(&format!("{work}: bytes beyond its blocks"), beyond, AtMost(0.476), MiB);
    }
    Ok(())
}

fn remote_verify(bench: &mut Bench) -> Result<()> {
    if !installed("curl") {
        bench.note("The remote verify is left out, because curl is not installed.");
        return Ok(());
    }
    let package = package_of_size(bench, bench.scaled(50_000_000))?;
    let bytes = package.len() as u64;
    let server = ObjectServer::start();
    server.insert("/bucket/p", package);
    let delay = |_| Treatment::Delay(Duration::from_millis(50));
    let proxy = Proxy::start(server.address(), Some(LINK_BYTES_PER_SECOND), delay);
    let mut verify = cmd!(bench.pwarc, "verify", "s3://bucket/p");
    verify.envs(test_environment(proxy.address())).read()?;
    let requests = proxy.replies();
    let download = cmd!("curl", "-fs", "--noproxy", "*", format!("http://{}/bucket/p", proxy.address()));
    let both = vec![Contender::new("curl", download), Contender::new("pwarc verify", verify)];
    let both = bench.race(&format!("A remote package of {}, at 50 ms and 200 Mbit/s", size(bytes)), bytes, both)?;
    bench.target("Remote verify: time against a download", both[0].speedup(&both[1]), AtMost(1.3), Times);
    let each = bytes as f64 / requests as f64 / f64::from(1 << 20);
    bench.target("Remote verify: bytes for each request", each, AtLeast(3.82), MiB);
    Ok(())
}
