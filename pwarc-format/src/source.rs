//! Reading from the caller's source, and telling its failures from damage.

use std::io;

use pwarc_core::{ReadAt, Span};

use crate::{Error, ErrorKind};

/// Reads exactly `span`.
///
/// An answer of another length, as from a server that cuts a response short or ignores the range, is a failed read. A
/// source that checks its own bytes reports wrong ones as invalid data, and that is damage.
pub(crate) fn read_span(source: &(impl ReadAt + ?Sized), span: Span) -> io::Result<Vec<u8>> {
    match source.read_span(span) {
        Ok(bytes) if bytes.len() as u64 == span.len() => Ok(bytes),
        Ok(bytes) => Err(io::Error::other(format!("the source gave {} bytes for the range {span}", bytes.len()))),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(error.downcast().unwrap_or_else(|error| Error::caused_by(ErrorKind::Damaged, error)).into())
        }
        Err(error) => Err(error),
    }
}
