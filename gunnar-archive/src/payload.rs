//! Moves payload bytes while other threads hash them.

use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::thread;

use pwarc_core::{Cancelled, Control, Digest, Hasher, Span};

use crate::Result;
use crate::header::{Role, Table};
use crate::view::View;

/// The size of one read or write.
pub(crate) const CHUNK: u64 = 1 << 20;
/// How many chunks the slowest hasher may be behind. Three threads on two cores need the slack.
const RING: usize = 32;

/// The digests of an archive as it was read.
pub(crate) struct Digests {
    pub segments: Vec<Digest>,
    pub trailer: Digest,
}

/// Reads the payloads that `table` describes, hands them to `sink`, and takes both digests of each byte in one pass.
/// `None` if `payloads` ends early.
pub(crate) fn digest_all(
    table: &Table,
    payloads: &mut dyn Read,
    sink: &mut dyn FnMut(Role, &[u8]) -> Result<()>,
    control: &Control,
) -> Result<Option<Digests>> {
    let (mut trailer, mut segments) = (Hasher::new(), Vec::new());
    trailer.update(&table.encode());
    for (role, segment) in table.segments() {
        let mut own = Hasher::new();
        if !copy(payloads, segment.len, &mut [&mut trailer, &mut own], &mut |bytes| sink(role, bytes), control)? {
            return Ok(None);
        }
        segments.push(own.finish());
    }
    Ok(Some(Digests { segments, trailer: trailer.finish() }))
}

/// Hands all of `bytes` to `sink`, and returns their digest.
pub(crate) fn digest(bytes: &View, sink: &mut dyn FnMut(&[u8]) -> Result<()>, control: &Control) -> Result<Digest> {
    let mut hasher = Hasher::new();
    copy(&mut bytes.reader(), bytes.len(), &mut [&mut hasher], sink, control)?;
    Ok(hasher.finish())
}

/// Gives `len` bytes of `source` to each hasher and to `sink`. False if `source` ends early.
///
/// SHA-256 cannot be split, so each hasher gets a thread of its own while this one reads and writes.
pub(crate) fn copy(
    source: &mut dyn Read,
    len: u64,
    hashers: &mut [&mut Hasher],
    sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    control: &Control,
) -> Result<bool> {
    let parallel = len > CHUNK && control.threads() > 1 && !hashers.is_empty();
    let (threaded, inline) = hashers.split_at_mut(if parallel { hashers.len() } else { 0 });
    thread::scope(|scope| {
        let lanes: Vec<_> = threaded.iter_mut().map(|hasher| Lane::spawn(scope, hasher)).collect::<Result<_>>()?;
        let mut ring: Vec<Arc<Vec<u8>>> = (0..if parallel { RING } else { 1 }).map(|_| Arc::default()).collect();
        let slots = ring.len();
        for (index, span) in Span::first(len).chunks(CHUNK).enumerate() {
            if index >= slots {
                lanes.iter().try_for_each(Lane::wait)?;
            }
            let chunk = &mut ring[index % slots];
            let buffer = Arc::make_mut(chunk);
            buffer.resize(span.len() as usize, 0);
            if !fill(source, buffer, control)? {
                return Ok(false);
            }
            lanes.iter().try_for_each(|lane| lane.send(chunk))?;
            inline.iter_mut().for_each(|hasher| hasher.update(chunk));
            sink(chunk)?;
            control.advance(span.len())?;
        }
        Ok(true)
    })
}

/// Like [`Read::read_exact`], but a slow pipe can be cancelled between reads, and a clean end is no error.
fn fill(source: &mut dyn Read, mut buffer: &mut [u8], control: &Control) -> Result<bool> {
    while !buffer.is_empty() {
        control.check()?;
        match source.read(buffer) {
            Ok(0) => return Ok(false),
            Ok(read) => buffer = &mut buffer[read..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(true)
}

/// A thread that feeds one hasher. It ends when this is dropped and its queue is empty.
struct Lane {
    chunks: mpsc::Sender<Arc<Vec<u8>>>,
    done: mpsc::Receiver<()>,
}

impl Lane {
    fn spawn<'scope>(scope: &'scope thread::Scope<'scope, '_>, hasher: &'scope mut Hasher) -> Result<Self> {
        let ((chunks, queue), (report, done)) = (mpsc::channel::<Arc<Vec<u8>>>(), mpsc::channel());
        thread::Builder::new().spawn_scoped(scope, move || {
            for chunk in queue {
                hasher.update(&chunk);
                drop(chunk);
                // Nobody waits for the last chunks.
                let _ = report.send(());
            }
        })?;
        Ok(Self { chunks, done })
    }

    fn send(&self, chunk: &Arc<Vec<u8>>) -> Result<(), Cancelled> {
        self.chunks.send(chunk.clone()).map_err(|_| Cancelled)
    }

    /// Returns once the thread has let go of its oldest chunk.
    fn wait(&self) -> Result<(), Cancelled> {
        self.done.recv().map_err(|_| Cancelled)
    }
}
