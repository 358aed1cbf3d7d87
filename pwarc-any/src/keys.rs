//! Keys as users give them: either the key itself, or the path of a file of keys.

use std::ffi::{OsStr, OsString};
use std::sync::OnceLock;

use pwarc_core::Control;
use pwarc_io::encryption::{Identity, Recipients};

use crate::{Error, ErrorKind, Result};

/// The user's secret keys. They are read when they are first needed.
pub(crate) struct SecretKeys {
    named: Vec<OsString>,
    loaded: OnceLock<Identity>,
}

impl SecretKeys {
    pub fn new(named: Vec<OsString>) -> Self {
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
            identity.extend(if holds_secret_key(value) {
                Identity::parse(&value.to_string_lossy())
                    .map_err(|error| error.about("the secret key that was given"))?
            } else {
                Identity::read(value, control)?
            });
        }
        Ok(self.loaded.get_or_init(|| identity).clone())
    }
}

/// Whether `value` has a secret key in it, and so must never be shown.
pub fn holds_secret_key(value: &OsStr) -> bool {
    value.to_string_lossy().to_ascii_uppercase().contains("AGE-SECRET-KEY-")
}

/// The public keys that `values` are, or name the files of.
pub(crate) fn recipients(values: &[OsString], control: &Control) -> Result<Recipients> {
    let mut recipients = Recipients::default();
    for value in values {
        if holds_secret_key(value) {
            let message = "encrypting takes a public key, which starts with age1, not a secret one";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let text = value.to_string_lossy();
        let text = text.trim().to_ascii_lowercase();
        // The shortest key has 62 letters and digits, which no one would choose for a file's name.
        let is_age_key =
            text.starts_with("age1") && text.len() > 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_ssh_key = text.starts_with("ssh-") && text.contains(' ');
        recipients.extend(if is_age_key || is_ssh_key {
            Recipients::parse(&text).map_err(|error| error.about("the public key that was given"))?
        } else {
            Recipients::read(value, control)?
        });
    }
    Ok(recipients)
}
