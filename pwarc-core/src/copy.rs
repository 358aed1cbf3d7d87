//! Copies bytes while other threads hash them.

use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::{Cancelled, Control, Hasher, Span};

/// The size of one read or write. Long input uses up to four times this, because every hand-over briefly stalls a
/// hasher.
const CHUNK: u64 = 1 << 20;
/// How many bytes are buffered for each hasher. This keeps the threads busy when there are more of them than cores.
const BUFFERED_PER_HASHER: u64 = 16 << 20;

/// Passes the next `len` bytes of `source` to each hasher and to `sink`, and reports them as progress. Returns `false`
/// if `source` ends early.
///
/// SHA-256 cannot be split, so each hasher gets a thread of its own while this one reads and writes.
///
/// ```
/// use pwarc_core::{Control, Digest, Hasher, copy_hashing};
///
/// let mut hasher = Hasher::new();
/// let mut copy = Vec::new();
/// let mut keep = |bytes: &[u8]| std::io::Write::write_all(&mut copy, bytes);
/// assert!(copy_hashing(&mut &b"abcdef"[..], 3, &mut [&mut hasher], &mut keep, &Control::new())?);
/// assert_eq!((hasher.finish(), &copy[..]), (Digest::of(b"abc"), &b"abc"[..]));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// Those of `source` and `sink`, or [`Cancelled`].
pub fn copy_hashing<E: From<io::Error> + From<Cancelled>>(
    source: &mut dyn Read,
    len: u64,
    hashers: &mut [&mut Hasher],
    sink: &mut dyn FnMut(&[u8]) -> Result<(), E>,
    control: &Control,
) -> Result<bool, E> {
    let parallel = len > CHUNK && control.threads() > 1;
    let (threaded, inline) = hashers.split_at_mut(if parallel { hashers.len() } else { 0 });
    thread::scope(|scope| {
        let threads: Vec<_> =
            threaded.iter_mut().map(|hasher| HashThread::spawn(scope, hasher)).collect::<io::Result<_>>()?;
        let size = if threads.is_empty() { CHUNK } else { CHUNK * (len / (64 * CHUNK)).clamp(1, 4) };
        let slots = ((BUFFERED_PER_HASHER / size) as usize * threads.len()).max(1);
        let mut ring: Vec<Arc<Vec<u8>>> = (0..slots).map(|_| Arc::default()).collect();
        for (index, span) in Span::first(len).chunks(size).enumerate() {
            if index >= slots {
                threads.iter().try_for_each(HashThread::wait)?;
            }
            let chunk = &mut ring[index % slots];
            let buffer = Arc::make_mut(chunk);
            buffer.resize(span.len() as usize, 0);
            if !fill(source, buffer, control)? {
                return Ok(false);
            }
            threads.iter().try_for_each(|thread| thread.send(chunk))?;
            inline.iter_mut().for_each(|hasher| hasher.update(chunk));
            sink(chunk)?;
            control.advance(span.len())?;
        }
        Ok(true)
    })
}

/// Like [`Read::read_exact`], but checks for cancellation between reads, and returns `false` if the input ends.
fn fill(source: &mut dyn Read, mut buffer: &mut [u8], control: &Control) -> io::Result<bool> {
    while !buffer.is_empty() {
        control.check()?;
        match source.read(buffer) {
            Ok(0) => return Ok(false),
            Ok(read) => buffer = &mut buffer[read..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

/// A thread that feeds one hasher. It ends when this is dropped and its queue is empty.
struct HashThread {
    chunks: mpsc::Sender<Arc<Vec<u8>>>,
    done: mpsc::Receiver<()>,
}

impl HashThread {
    fn spawn<'scope>(scope: &'scope thread::Scope<'scope, '_>, hasher: &'scope mut Hasher) -> io::Result<Self> {
        let (chunks, queue) = mpsc::channel::<Arc<Vec<u8>>>();
        let (report, done) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            for chunk in queue {
                hasher.update(&chunk);
                drop(chunk);
                // Sending fails for the last few chunks, whose buffers the reader no longer waits for.
                let _ = report.send(());
            }
        })?;
        Ok(Self { chunks, done })
    }

    fn send(&self, chunk: &Arc<Vec<u8>>) -> Result<(), Cancelled> {
        self.chunks.send(chunk.clone()).map_err(|_| Cancelled)
    }

    /// Waits until the thread has finished with its oldest chunk, so that the buffer can be reused.
    fn wait(&self) -> Result<(), Cancelled> {
        self.done.recv().map_err(|_| Cancelled)
    }
}
