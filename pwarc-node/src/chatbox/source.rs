//! The app's data, which JavaScript holds, as the source of an export.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use chatbox_backup::{Blob, Error, ErrorKind, Json, Object, Source, Text};
use pwarc_core::Cancelled;

use crate::failure::{Failure, Result};
use crate::job::Job;

/// The size that is assumed for a value before it has arrived.
const USUAL_VALUE_BYTES: u64 = 64 << 10;

/// Values are fetched once and kept, because an export reads each chat twice. A blob is asked for by its key when its
/// turn comes, and is not kept.
pub struct JsSource<'a> {
    job: &'a Job<'a>,
    keys: Vec<Text<'static>>,
    /// The position of each key. Its value is the part with that number.
    numbers: HashMap<Text<'static>, usize>,
    values: Vec<OnceLock<Result<Vec<u8>, Cancelled>>>,
    /// The number of blobs that have been asked for, which gives each request a name of its own.
    requests: AtomicUsize,
}

impl<'a> JsSource<'a> {
    pub fn new(job: &'a Job<'a>, keys: Vec<Text<'static>>) -> Result<Self> {
        let mut numbers = HashMap::new();
        for (number, key) in keys.iter().enumerate() {
            if numbers.insert(key.clone(), number).is_some() {
                return Err(Failure::invalid(format_args!("{key:?} is given twice, and one would be lost")));
            }
        }
        let values = keys.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { job, keys, numbers, values, requests: AtomicUsize::new(0) })
    }

    fn number_of(&self, key: &Text<'_>) -> Option<usize> {
        self.numbers.get(&key.clone().into_owned()).copied()
    }
}

impl Source for JsSource<'_> {
    fn keys(&self) -> Result<Vec<Text<'static>>, Error> {
        Ok(self.keys.clone())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>, Error> {
        let Some(number) = self.number_of(key) else { return Ok(None) };
        Ok(Some(self.values[number].get_or_init(|| self.job.fetch_numbered(number)).clone()?))
    }

    fn value_size(&self, key: &Text<'_>) -> u64 {
        match self.number_of(key).and_then(|number| self.values[number].get()) {
            Some(Ok(bytes)) => bytes.len() as u64,
            _ => USUAL_VALUE_BYTES,
        }
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>, Error> {
        let request = self.requests.fetch_add(1, Ordering::Relaxed);
        let Some(part) = self.job.fetch(&format!("[{request},\"{}\"]", key.spelling()))? else { return Ok(None) };
        let blob = match part.media_type {
            Some(mime_type) => Some(Blob::Data { mime_type, bytes: part.bytes }),
            None => str::from_utf8(&part.bytes).ok().and_then(Blob::from_stored),
        };
        blob.map(Some).ok_or_else(|| Error::new(ErrorKind::Damaged, "it is neither UTF-8 text nor a valid data URL"))
    }

    /// The list records are the part after the last value.
    fn records(&self) -> Result<Vec<Object<'static>>, Error> {
        let bytes = self.job.fetch_numbered(self.keys.len())?;
        let records = Json::parse(&bytes)?.into_owned();
        let Json::Array(records) = records else { return Ok(Vec::new()) };
        Ok(records.into_iter().filter_map(Json::into_object).collect())
    }
}
