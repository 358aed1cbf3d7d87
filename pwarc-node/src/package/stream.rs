//! Reading an entry a chunk at a time. Between two chunks a stream holds no thread, so any number can be paused.

use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_any::Source;
use pwarc_format::EntryReader;
use self_cell::self_cell;

use super::Package;
use super::read::EntryRequest;
use crate::failure::Result;
use crate::job::{Job, Reply};

const CHUNK: u64 = 512 << 10;

/// The reader of an entry, and how many of its bytes are still to come.
struct Position<'a> {
    reader: EntryReader<'a, Source>,
    remaining: u64,
}

self_cell!(
    /// A position together with the package that it borrows from.
    struct Stream {
        owner: Arc<Package>,
        #[not_covariant]
        dependent: Position,
    }
);

pub fn open(job: &Job<'_>, request: EntryRequest) -> Result<Reply<()>> {
    let stream = Stream::try_new(job.target()?, |package| {
        request.find_in(package).map(|entry| Position { reader: package.reader(entry), remaining: entry.size() })
    })?;
    Ok(Reply::of(&())?.with_handle(Mutex::new(stream)))
}

/// Gives the next bytes, and whether they are the last. The hash is checked before the last are given.
pub fn next_chunk(job: &Job<'_>, (): ()) -> Result<Reply<bool>> {
    let stream = job.target::<Mutex<Stream>>()?;
    let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
    stream.with_dependent_mut(|_, position| {
        let mut chunk = Vec::with_capacity(position.remaining.min(CHUNK) as usize);
        position.reader.by_ref().take(CHUNK).read_to_end(&mut chunk)?;
        position.remaining -= chunk.len() as u64;
        Ok(Reply::of(&(position.remaining == 0))?.with_bytes(chunk))
    })
}
