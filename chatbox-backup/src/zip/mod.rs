//! The ZIP container, which knows nothing of chats.

pub mod fetch;
pub mod read;
pub mod scan;
pub mod write;

use pwarc_codec::ErrorKind as CodecKind;

use crate::error::{Error, ErrorKind};

const LOCAL_SIGNATURE: [u8; 4] = *b"PK\x03\x04";
const LOCAL_HEADER_LEN: u64 = 30;

/// Whether Chatbox treats a file that starts with these bytes as a ZIP backup.
pub fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..])
}

fn codec_error(error: pwarc_codec::Error) -> Error {
    match error.kind() {
        CodecKind::Io | CodecKind::Cancelled => std::io::Error::from(error).into(),
        CodecKind::Encoder => Error::caused_by(ErrorKind::Io, error),
        _ => Error::caused_by(ErrorKind::Damaged, error).context("cannot inflate"),
    }
}
