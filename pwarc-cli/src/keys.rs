//! `pwarc keygen`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use pwarc_core::fs::{self, AtomicFile, Existing};
use pwarc_io::encryption::Identity;
use serde_json::json;

use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
pub struct Keygen {
    /// The file for the secret key; the public key goes to FILE.pub
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Keygen {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let secret = self.output;
        pwarc_any::ensure_local(&secret)?;
        ensure!(secret != *"-", "`keygen` writes two files, so it needs a file name");
        let public = secret.with_added_extension("pub");
        for path in [&secret, &public] {
            let is_free = fs::link_stat(path, &context.control)?.is_none();
            ensure!(is_free, "{} already exists, and a key is never replaced; choose another name", path.display());
        }
        let identity = Identity::generate();
        let public_key = identity.recipients().to_string();
        // The secret key comes first, so that nothing can ever be encrypted for a key that was not saved.
        for (path, text) in [(&secret, identity.to_file_text()), (&public, format!("{public_key}\n"))] {
            AtomicFile::create(path, Existing::Refuse, &context.control)?
                .fill_and_commit(|out: &mut dyn Write| out.write_all(text.as_bytes()))?;
        }
        ui::note(format_args!(
            "wrote the secret key to {}, and the public key to {}",
            secret.display(),
            public.display()
        ));
        ui::note("keep a copy of the secret key somewhere else: without it, nobody can open what is encrypted for it");
        if context.json {
            ui::json(&json!({
                "identity": secret.to_string_lossy(),
                "publicKeyFile": public.to_string_lossy(),
                "publicKey": public_key,
            }))?;
        }
        Ok(Exit::Done)
    }
}
