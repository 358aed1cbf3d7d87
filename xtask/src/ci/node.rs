//! Checks that pwarc and the Node implementation read and rewrite each other's packages.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::sessions::{Agent, Sessions};
use pwarc_testkit::{Rng, read_tree};
use serde_json::Value;

use crate::project::{Run, build_pwarc, cmd, node_peer};

pub fn run() -> Result<()> {
    let pwarc = build_pwarc("dev")?;
    let scratch = tempfile::tempdir()?;
    let path = |name: &str| scratch.path().join(name);
    let input = path("input");
    let ours = path("ours.pwarc");
    let theirs = path("theirs.pwarc");
    Sessions::new(1).count(12).total_bytes(2_000_000).agents(&Agent::ALL).write(&input)?;
    // This session is large enough to be compressed in pieces, and Node must still read them as one stream.
    Sessions::new(2).count(1).each_bytes(70_000_000).write(&input)?;
    fs::write(input.join("empty.jsonl"), "")?;
    fs::write(input.join("noise 噪音.jsonl"), Rng::new(3).bytes(300_000))?;
    let originals = read_tree(&input);

    eprintln!("Node reads what pwarc wrote");
    cmd!(pwarc, "pack", input, "-o", ours).read()?;
    node_peer(&[&"unpack", &ours, &path("by-node")]).read()?;
    let contents = |folder: &Path| {
        let mut contents: Vec<_> = read_tree(folder).into_values().collect();
        contents.sort();
        contents
    };
    ensure!(contents(&path("by-node")) == contents(&input), "Node unpacked other content");

    eprintln!("pwarc reads what Node wrote");
    node_peer(&[&"pack", &input, &theirs]).read()?;
    cmd!(pwarc, "verify", theirs).read()?;
    cmd!(pwarc, "unpack", theirs, "-o", path("by-pwarc")).read()?;
    ensure!(read_tree(&path("by-pwarc")) == originals, "pwarc unpacked other files");

    eprintln!("Each keeps the other's entries when it removes one");
    let mut expected = entries(&theirs)?;
    let our_entries = entries(&ours)?;
    cmd!(pwarc, "remove", theirs, "empty").read()?;
    node_peer(&[&"verify", &theirs]).read()?;
    expected.remove("empty");
    ensure!(entries(&theirs)? == expected, "pwarc changed Node's entries");
    node_peer(&[&"remove", &ours, &"empty"]).read()?;
    cmd!(pwarc, "verify", ours).read()?;
    ensure!(entries(&ours)?.len() == our_entries.len() - 1, "Node did not remove exactly one entry");

    eprintln!("Node's rewrite keeps other codecs readable, and leaves dense packages alone");
    let zstd = path("zstd.pwarc");
    let dense = path("dense.pwarc");
    cmd!(pwarc, "pack", input, "--codec", "zstd", "-o", zstd).read()?;
    node_peer(&[&"remove", &zstd, &"empty"]).read()?;
    cmd!(pwarc, "verify", zstd).read()?;
    cmd!(pwarc, "pack", input.join("empty.jsonl"), input.join("2026"), "--dense", "-o", dense).read()?;
    let refusal = node_peer(&[&"remove", &dense, &"empty"]).read().err().context("Node rewrote a dense package")?;
    ensure!(refusal.to_string().contains("unknown version"), refusal);
    Ok(())
}

/// The manifest's entries as Node reads them, by id, without their offsets.
fn entries(package: &Path) -> Result<BTreeMap<String, Value>> {
    let mut manifest: Value = serde_json::from_slice(&node_peer(&[&"list", &package]).read()?)?;
    let files = manifest["files"].as_array_mut().context("the manifest lists no files")?;
    let keyed = files.drain(..).map(|mut entry| {
        entry["offset"].take();
        (entry["sessionId"].as_str().unwrap_or_default().to_owned(), entry)
    });
    Ok(keyed.collect())
}
