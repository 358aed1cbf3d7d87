//! The programs that pack a folder of sessions, and their commands to pack, verify and read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Bench, Contender};
use crate::project::{Run, cmd, installed, node_peer, size_of};

/// A program that packs a folder into one file.
#[derive(Clone, Copy, PartialEq)]
pub enum Packer {
    /// `pwarc pack` with these options.
    Pwarc(&'static str),
    Node,
    Zip,
    /// `tar` with this command as its compressor.
    Tar(&'static str),
    SevenZip,
}

pub const DEFAULT: Packer = Packer::Pwarc("");
pub const DENSE: Packer = Packer::Pwarc("--dense");
pub const TAR_ZSTD: Packer = Packer::Tar("zstd -3 -T0 --long");
pub const PEERS: [Packer; 5] = [Packer::Node, Packer::Zip, Packer::Tar("gzip -6"), TAR_ZSTD, Packer::SevenZip];

impl Packer {
    pub fn name(self) -> String {
        match self {
            Self::Pwarc(options) => format!("pwarc {options}").trim_end().into(),
            Self::Node => "Node baseline".into(),
            Self::Zip => "zip -6".into(),
            Self::Tar(compressor) => format!("tar, {}", compressor.replace(" -T0", "")),
            Self::SevenZip => "7z -mx=9".into(),
        }
    }

    pub fn installed(self) -> bool {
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
pub struct Input {
    pub dir: PathBuf,
    /// The size of all files in `dir`.
    pub bytes: u64,
    pwarc: PathBuf,
    /// The folder that the packers write to.
    out: PathBuf,
}

/// One session of an [`Input`]. pwarc finds it by its id, and the other packers by its path in the folder.
pub struct Member {
    id: String,
    pub relative: PathBuf,
}

impl Input {
    pub fn new(bench: &Bench, name: &str, dir: PathBuf) -> Result<Self> {
        let out = bench.path(&format!("{name}-packed"));
        let bytes = size_of(&dir)?;
        ensure!(bytes > 0, "{} holds no sessions", dir.display());
        fs::create_dir_all(&out)?;
        Ok(Self { pwarc: bench.pwarc.clone(), dir, out, bytes })
    }

    /// The archive that `packer` writes.
    pub fn file(&self, packer: Packer) -> PathBuf {
        self.out.join(packer.name().replace([' ', ','], "") + ".archive")
    }

    pub fn pack(&self, packer: Packer) -> Contender<'static> {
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
    pub fn verify(&self, packer: Packer) -> Contender<'static> {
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

    /// The command that prints one session from the archive of `packer`.
    pub fn cat(&self, packer: Packer, member: &Member) -> Command {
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

    /// The `.jsonl` files of up to 4 MiB in a package of ours, smallest first. If all are larger, the smallest one.
    pub fn members(&self, packer: Packer) -> Result<Vec<Member>> {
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

/// Reports each of `peers` that is not installed.
pub fn note_missing(bench: &mut Bench, peers: &[Packer]) {
    for peer in peers.iter().filter(|peer| !peer.installed()) {
        bench.note(format!("Not installed, so left out: {}.", peer.name()));
    }
}
