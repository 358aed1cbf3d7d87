//! Reading one version of a remote object in few requests.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStoreExt};
use pwarc_core::ReadAt;

use super::client::{Client, is_connection_failure};
use crate::place::backend::{Stored, changed};
use crate::{Error, ErrorKind, Result};

/// Opening fetches this much of the end, where archives keep their table of contents.
const TAIL_LEN: u64 = 256 << 10;
/// A small read near the start fetches this much, because readers look at the first bytes several times.
const HEAD_LEN: u64 = 16 << 10;
const PAGE_LEN: u64 = 8 << 20;
const PAGES_AHEAD: u64 = 2;
const PAGES_KEPT: usize = 12;
/// How often in a row a reply may break off before its first byte.
const FRUITLESS_TRIES: u32 = 3;

/// A page that is being fetched or has been. Many readers may wait for it, so its error is one that can be cloned.
type Page = Shared<BoxFuture<'static, Result<Bytes, (ErrorKind, String)>>>;

/// The pages of all objects, least recently used first. They share one list so that memory does not grow with the
/// number of open objects.
static PAGES: Mutex<VecDeque<(Arc<Version>, u64, Page)>> = Mutex::new(VecDeque::new());

fn pages() -> std::sync::MutexGuard<'static, VecDeque<(Arc<Version>, u64, Page)>> {
    PAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An object as it was when it was opened.
struct Version {
    client: Arc<Client>,
    meta: ObjectMeta,
}

impl Version {
    /// Each reply is compared here and not by a condition in the request, which some servers ignore.
    fn is(&self, now: &ObjectMeta) -> bool {
        let same_time = self.meta.e_tag.is_some() || now.last_modified == self.meta.last_modified;
        now.size == self.meta.size && now.e_tag == self.meta.e_tag && same_time
    }

    /// Fetches `range`. A reply that breaks off is taken up where it ended.
    async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let len = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(len);
        let mut fruitless = 0;
        while bytes.len() < len {
            let had = bytes.len();
            let options = options(GetRange::Bounded(range.start + had as u64..range.end));
            let reply = match self.client.store.get_opts(&self.meta.location, options).await {
                Ok(reply) if self.is(&reply.meta) => reply,
                Ok(_) | Err(object_store::Error::NotFound { .. }) => return Err(changed()),
                // The range was within the object when it was opened.
                Err(error) if error.to_string().contains("416 Range Not Satisfiable") => return Err(changed()),
                Err(error) => return Err(self.client.explain(&error)),
            };
            let received = reply.into_stream().try_for_each(|piece| {
                bytes.extend_from_slice(&piece);
                std::future::ready(Ok(()))
            });
            let broken = received.await.err();
            fruitless = if bytes.len() > had { 0 } else { fruitless + 1 };
            if fruitless == FRUITLESS_TRIES {
                let empty = || Error::new(ErrorKind::Io, "the server's replies are empty");
                return Err(broken.map_or_else(empty, |error| self.client.explain(&error)));
            }
        }
        bytes.truncate(len);
        Ok(bytes.into())
    }

    fn fetch_now(&self, range: Range<u64>) -> Result<Bytes> {
        self.client.wait(self.fetch(range))?
    }
}

fn options(range: GetRange) -> GetOptions {
    GetOptions { range: Some(range), ..GetOptions::default() }
}

pub(super) struct RemoteObject {
    version: Arc<Version>,
    tail: Bytes,
    head: OnceLock<Bytes>,
    read_ahead: bool,
}

impl RemoteObject {
    pub fn open(client: &Arc<Client>, key: &Path) -> Result<Self> {
        let (meta, tail) = match client.wait(client.store.get_opts(key, options(GetRange::Suffix(TAIL_LEN))))? {
            Ok(reply) => (reply.meta.clone(), client.wait(reply.bytes())?.ok()),
            // Azure cannot count from the end, and an empty object has no range at all. Both need the size first.
            Err(error @ (object_store::Error::Generic { .. } | object_store::Error::NotSupported { .. }))
                if !is_connection_failure(&error) =>
            {
                match client.request(client.store.head(key)) {
                    Ok(meta) => (meta, None),
                    // A signed URL is valid for one method only, so the first answer says more.
                    Err(_) if client.service.is_web => return Err(client.explain(&error)),
                    Err(error) => return Err(error),
                }
            }
            Err(error) => return Err(client.explain(&error)),
        };
        let size = meta.size;
        let version = Arc::new(Version { client: client.clone(), meta });
        let tail = match tail {
            Some(tail) if tail.len() as u64 == size.min(TAIL_LEN) => tail,
            _ => version.fetch_now(size.saturating_sub(TAIL_LEN)..size)?,
        };
        Ok(Self { version, tail, head: OnceLock::new(), read_ahead: false })
    }

    fn tail_start(&self) -> u64 {
        self.version.meta.size - self.tail.len() as u64
    }

    /// Some bytes from `offset`, which is within the object, for a reader who wants those up to `end`.
    fn bytes_from(&self, offset: u64, end: u64) -> Result<Bytes> {
        let tail_start = self.tail_start();
        if offset >= tail_start {
            return Ok(self.tail.slice((offset - tail_start) as usize..));
        }
        if end <= HEAD_LEN {
            let head = match self.head.get() {
                Some(head) => head.clone(),
                None => self.version.fetch_now(0..HEAD_LEN.min(tail_start))?,
            };
            return Ok(self.head.get_or_init(|| head).slice(offset as usize..));
        }
        if !self.read_ahead {
            return self.version.fetch_now(offset..end.min(tail_start));
        }
        let number = offset / PAGE_LEN;
        let page = self.page(number);
        for later in (number + 1..tail_start.div_ceil(PAGE_LEN)).take(PAGES_AHEAD as usize) {
            drop(self.page(later));
        }
        match self.version.client.wait(page)? {
            Ok(bytes) => Ok(bytes.slice((offset % PAGE_LEN) as usize..)),
            Err((kind, message)) => {
                // The next read tries again.
                self.forget_pages();
                Err(Error::new(kind, message))
            }
        }
    }

    /// The page with this number. Its fetch is started unless it is in the list.
    fn page(&self, number: u64) -> Page {
        let mut pages = pages();
        let known = pages.iter().position(|(version, at, _)| Arc::ptr_eq(version, &self.version) && *at == number);
        let page =
            known.and_then(|position| pages.remove(position)).map_or_else(|| self.start(number), |entry| entry.2);
        pages.push_back((self.version.clone(), number, page.clone()));
        if pages.len() > PAGES_KEPT {
            pages.pop_front();
        }
        page
    }

    fn start(&self, number: u64) -> Page {
        let range = number * PAGE_LEN..((number + 1) * PAGE_LEN).min(self.tail_start());
        let version = self.version.clone();
        let task = self.version.client.runtime.spawn(async move { version.fetch(range).await });
        let page = task.map(|joined| match joined {
            Ok(fetched) => fetched.map_err(|error| (error.kind(), error.to_string())),
            Err(panic) => Err((ErrorKind::Io, panic.to_string())),
        });
        page.boxed().shared()
    }

    fn forget_pages(&self) {
        pages().retain(|(version, ..)| !Arc::ptr_eq(version, &self.version));
    }
}

impl ReadAt for RemoteObject {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = self.version.meta.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let bytes = self.bytes_from(offset, offset + wanted as u64)?;
        let len = bytes.len().min(wanted);
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.version.meta.size)
    }
}

impl Stored for RemoteObject {
    fn read_ahead(&mut self) {
        self.read_ahead = true;
    }

    fn ensure_current(&self) -> Result<()> {
        let now = self.version.client.head(&self.version.meta.location)?;
        if now.is_some_and(|now| self.version.is(&now)) { Ok(()) } else { Err(changed()) }
    }
}

impl Drop for RemoteObject {
    fn drop(&mut self) {
        self.forget_pages();
    }
}
