//! Test vectors: input files, each with the results that an implementation must give for it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use pwarc_core::Digest;
use pwarc_testkit::{Tree, write_tree};
use serde::Serialize;

/// The SHA-256 digest of each file below a folder.
pub type Digests = BTreeMap<String, String>;

pub fn digests(tree: &Tree) -> Digests {
    tree.iter().map(|(path, bytes)| (path.clone(), Digest::of(bytes).to_string())).collect()
}

/// One job for an implementation, with its expected result. A result of `None` means that it must refuse the job.
#[derive(Serialize)]
#[serde(tag = "run", rename_all = "lowercase")]
pub enum Step {
    Verify {
        valid: bool,
    },
    /// Print one entry.
    Cat {
        id: String,
        sha256: Option<String>,
    },
    /// Restore over a copy of the folder `onto`, or into a new one. A refusal leaves it as it was.
    Restore {
        onto: Option<String>,
        files: Option<Digests>,
    },
    /// Write the vector's file, byte for byte, from the folder `repo`.
    Cut {
        repo: String,
        from: u64,
    },
}

/// One input file, the rule that it tests, and the jobs to run on it.
#[derive(Serialize)]
pub struct Vector {
    pub file: String,
    pub rule: &'static str,
    pub steps: Vec<Step>,
}

impl Vector {
    /// Whether every step must succeed.
    pub fn valid(&self) -> bool {
        use Step::{Cat, Restore, Verify};
        let refused = |step: &Step| {
            matches!(step, Verify { valid: false } | Cat { sha256: None, .. } | Restore { files: None, .. })
        };
        !self.steps.iter().any(refused)
    }
}

/// The vectors of one format.
#[derive(Default)]
pub struct Vectors {
    pub list: Vec<Vector>,
    /// Their files, and the folders that steps name.
    pub files: Tree,
}

impl Vectors {
    /// Adds a vector whose file is already among [`files`](Self::files).
    pub fn add(&mut self, rule: &'static str, file: impl Into<String>, steps: impl Into<Vec<Step>>) {
        self.list.push(Vector { file: file.into(), rule, steps: steps.into() });
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        for vector in &self.list {
            ensure!(self.files.contains_key(&vector.file), "the vector {} has no file", vector.file);
        }
        write_tree(dir, &self.files);
        Ok(fs::write(dir.join("vectors.json"), serde_json::to_string_pretty(&self.list)? + "\n")?)
    }
}
