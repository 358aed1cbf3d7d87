//! Encryption against the Go `age` program, and object storage against a real MinIO on loopback.

use anyhow::{Result, ensure};

use crate::project::{Run, cargo, installed};

pub fn run() -> Result<()> {
    for program in ["age", "age-keygen", "minio", "curl"] {
        ensure!(
            installed(program),
            "`{program}` is not on the PATH. This step needs age 1.3 or later, MinIO and curl. `.ci/run` installs the \
             first two from conda-forge if micromamba is there; or install them yourself, or give `--skip storage`"
        );
    }
    cargo("test --workspace --locked --test it -- --ignored storage_peers::").run()
}
