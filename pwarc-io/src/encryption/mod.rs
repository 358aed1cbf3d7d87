//! Encryption in the [age](https://age-encryption.org) format, which the `age` program can also read and write.
//!
//! [`Encryptor`] is a [`Write`](std::io::Write) that needs only public keys. [`Decrypted`] is a
//! [`ReadAt`](crate::ReadAt), so one entry of an encrypted archive is read without the rest, from any number of threads.
//!
//! ```
//! use pwarc_io::encryption::{Decrypted, Identity, encrypt};
//! use pwarc_io::{ReadAt, Span};
//!
//! let identity = Identity::generate();
//! let encrypted = encrypt(b"for one reader only", &identity.recipients())?;
//! let plain = Decrypted::new(encrypted, &identity)?;
//! assert_eq!(plain.read_span(Span::new(4, 3)?)?, b"one");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! age does not say who wrote a file: anyone who has the public key can make a valid one.

mod keys;
mod read;
mod unlock;
mod write;

pub use keys::{Identity, Recipients};
pub use read::{Decrypted, decrypt_stream, is_encrypted};
pub use write::{Encryptor, Receipt, encrypt};
