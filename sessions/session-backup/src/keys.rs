//! The user's secret key, and the lesser keys that it hands to each machine.
//!
//! age does not say who wrote a file, so indexes are signed. The secret key yields an Ed25519 key, the authority, which
//! certifies a signing key of each machine. A machine can then write without being able to read.

use std::fmt;
use std::path::Path;

use age_core::primitives::hkdf;
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use pwarc_core::Control;
use pwarc_core::fs::random_hex;
use pwarc_io::encryption::Identity;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

const SALT: &[u8] = b"pwarc backup v1";

/// What a signature is for. It starts the signed message, so that no signature can serve another purpose.
#[derive(Clone, Copy)]
pub enum Purpose {
    Machine,
    Index,
    Forget,
}

impl Purpose {
    fn message(self, content: &[u8]) -> Vec<u8> {
        let word = match self {
            Self::Machine => "machine",
            Self::Index => "index",
            Self::Forget => "forget",
        };
        [SALT, b" ", word.as_bytes(), b"\n", content].concat()
    }
}

/// The secret key of a backup. It is needed to read, check and forget, but not to back up.
pub struct Key {
    pub(crate) identity: Identity,
    authority: SigningKey,
    pub(crate) tag_key: TagKey,
}

impl Key {
    /// Reads an age identity file that holds one key.
    ///
    /// # Errors
    /// [`ErrorKind::Key`] if the file is missing or holds anything else.
    pub fn read(path: &Path, control: &Control) -> Result<Self> {
        let identity = Identity::read(path, control).map_err(|error| match error.kind() {
            pwarc_io::ErrorKind::NotFound | pwarc_io::ErrorKind::Invalid => {
                Error::new(ErrorKind::Key, error.to_string())
            }
            _ => error.into(),
        })?;
        Self::new(identity).map_err(|error| error.about(path.display()))
    }

    /// Takes the one key of `identity`.
    ///
    /// # Errors
    /// [`ErrorKind::Key`] if it holds none or several.
    pub fn new(identity: Identity) -> Result<Self> {
        let text = identity.to_file_text();
        let secrets: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        let [secret] = secrets[..] else {
            let message = format!("a backup has one secret key, and {} were given", secrets.len());
            return Err(Error::new(ErrorKind::Key, message));
        };
        Ok(Self {
            authority: SigningKey::from_bytes(&hkdf(SALT, b"authority", secret.as_bytes())),
            tag_key: TagKey(hkdf(SALT, b"tags", secret.as_bytes())),
            identity,
        })
    }

    pub(crate) fn authority(&self) -> PublicKey {
        PublicKey(self.authority.verifying_key().to_bytes())
    }

    /// A new signing key for a machine.
    pub(crate) fn new_signer(&self) -> Result<Signer> {
        Ok(self.certify(hkdf(SALT, b"machine", random_hex(64)?.as_bytes())))
    }

    /// The authority itself as a signer, which may sign in the place of any machine.
    pub(crate) fn own_signer(&self) -> Signer {
        self.certify(self.authority.to_bytes())
    }

    fn certify(&self, secret: [u8; 32]) -> Signer {
        let public = SigningKey::from_bytes(&secret).verifying_key();
        Signer { secret, certificate: self.authority.sign(&Purpose::Machine.message(public.as_bytes())).to_bytes() }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

/// An Ed25519 public key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] pub [u8; 32]);

impl PublicKey {
    pub fn has_signed(self, purpose: Purpose, content: &[u8], signature: &[u8; 64]) -> bool {
        let verify =
            |key: VerifyingKey| key.verify_strict(&purpose.message(content), &Signature::from_bytes(signature));
        VerifyingKey::from_bytes(&self.0).and_then(verify).is_ok()
    }

    /// What the names of this key's streams start with.
    pub fn stream_prefix(self) -> String {
        hex::encode(&self.0[..8])
    }
}

/// A machine's signing key, with the authority's signature over its public half.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signer {
    #[serde(with = "hex")]
    secret: [u8; 32],
    #[serde(with = "hex")]
    certificate: [u8; 64],
}

impl Signer {
    pub fn public(&self) -> PublicKey {
        PublicKey(SigningKey::from_bytes(&self.secret).verifying_key().to_bytes())
    }

    pub fn sign(&self, purpose: Purpose, content: &[u8]) -> Seal {
        let signature = SigningKey::from_bytes(&self.secret).sign(&purpose.message(content)).to_bytes();
        Seal { signer: self.public(), certificate: self.certificate, signature }
    }
}

/// A signature, with all that is needed to trace it back to the authority.
#[derive(Serialize, Deserialize)]
pub struct Seal {
    pub signer: PublicKey,
    #[serde(with = "hex")]
    certificate: [u8; 64],
    #[serde(with = "hex")]
    pub signature: [u8; 64],
}

impl Seal {
    pub fn is_valid(&self, authority: PublicKey, purpose: Purpose, content: &[u8]) -> bool {
        authority.has_signed(Purpose::Machine, &self.signer.0, &self.certificate)
            && self.signer.has_signed(purpose, content, &self.signature)
    }
}

/// Stands for a session id in the open, and tells nothing to someone who lacks the [`TagKey`].
pub type Tag = [u8; 16];

#[derive(Clone, Serialize, Deserialize)]
pub struct TagKey(#[serde(with = "hex")] [u8; 32]);

impl TagKey {
    pub fn tag(&self, id: &str) -> Tag {
        let derived = hkdf(SALT, id.as_bytes(), &self.0);
        std::array::from_fn(|index| derived[index])
    }
}
