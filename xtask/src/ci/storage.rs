//! Encryption against the Go `age` program, and object storage against a real MinIO on loopback.

use anyhow::{Result, ensure};

use super::test_output::run_tests;
use crate::project::{cargo, installed};

pub fn run() -> Result<()> {
    for program in ["age", "age-keygen", "minio", "curl"] {
        ensure!(
            installed(program),
            "`{program}` is not on the PATH. This step needs age 1.3 or later, MinIO and curl. `.ci/run` installs the \
             first two from conda-forge if micromamba is there; or install them yourself, or give `--skip storage`"
        );
    }
    run_tests(&mut cargo("test --workspace --locked --test it -- --ignored storage_peers::"))
}
