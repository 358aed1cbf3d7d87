//! `pwarc keygen`, and the keys that `--identity` and `--encrypt-to` name.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context as _, Result, ensure};
use pwarc_core::Control;
use pwarc_core::fs::{self, AtomicFile, Existing};
use pwarc_io::encryption::{Identity, Recipients};
use serde_json::json;

use crate::context::{Context, Exit};
use crate::{archive, ui};

#[derive(clap::Args)]
pub struct Keygen {
    /// The file for the secret key; the public key goes to FILE.pub
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Keygen {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let secret = self.output;
        archive::ensure_local(&secret)?;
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

/// The user's secret keys. They are read when the first encrypted file is met.
pub struct SecretKeys {
    named: Vec<OsString>,
    loaded: OnceLock<Identity>,
}

impl SecretKeys {
    /// Takes the values of `--identity`, or else `PWARC_IDENTITY`.
    pub fn new(mut named: Vec<OsString>) -> Self {
        if named.is_empty() {
            named.extend(std::env::var_os("PWARC_IDENTITY").filter(|value| !value.is_empty()));
        }
        Self { named, loaded: OnceLock::new() }
    }

    pub fn are_named(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn identity(&self, control: &Control) -> Result<Identity> {
        if let Some(identity) = self.loaded.get() {
            return Ok(identity.clone());
        }
        let mut identity = Identity::default();
        for value in &self.named {
            // A key in place of a file's name must not end up in a message about a missing file.
            identity.extend(match holds_secret_key(value) {
                true => Identity::parse(&value.to_string_lossy()).context("the secret key that was given")?,
                false => Identity::read(value, control)?,
            });
        }
        Ok(self.loaded.get_or_init(|| identity).clone())
    }
}

pub fn holds_secret_key(value: &OsStr) -> bool {
    value.to_string_lossy().to_ascii_uppercase().contains("AGE-SECRET-KEY-")
}

/// The public keys that the values of `--encrypt-to` are, or name the files of.
pub fn recipients(values: &[OsString], control: &Control) -> Result<Recipients> {
    let mut recipients = Recipients::default();
    for value in values {
        ensure!(!holds_secret_key(value), "--encrypt-to takes a public key, which starts with age1, not a secret one");
        let text = value.to_string_lossy();
        let text = text.trim().to_ascii_lowercase();
        // The shortest key has 62 letters and digits, which no one would choose for a file's name.
        let is_key =
            text.starts_with("age1") && text.len() > 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        recipients.extend(match is_key || text.starts_with("ssh-") && text.contains(' ') {
            true => Recipients::parse(&text).context("the value of --encrypt-to")?,
            false => Recipients::read(value, control)?,
        });
    }
    Ok(recipients)
}
