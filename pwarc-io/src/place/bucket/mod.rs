//! A bucket, or a web server, as a place.

mod client;
mod profile;
mod read;
mod services;
mod write;

use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use pwarc_core::fs::Existing;
use pwarc_core::{Control, ReadAt};

use self::client::Client;
use self::read::RemoteObject;
use super::backend::{Backend, Listed, Stored};
use super::settings::Settings;
use crate::{Error, ErrorKind, Result};

pub(super) struct Bucket {
    client: Arc<Client>,
    /// What stands before every name: nothing, or a path with its final slash.
    prefix: String,
}

impl Bucket {
    pub fn open(url: &str, settings: &Settings, control: &Control) -> Result<Self> {
        let (service, prefix) = services::for_url(url, settings, control)?;
        let prefix = prefix.trim_end_matches('/');
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        let bucket = Self { client: Arc::new(Client::new(service, control)?), prefix };
        bucket.key("")?;
        Ok(bucket)
    }

    fn key(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}{name}", self.prefix)).map_err(|_| {
            Error::new(ErrorKind::Invalid, "the path has a control character, or an empty, `.` or `..` part")
        })
    }

    fn ensure_bucket(&self) -> Result<()> {
        if self.client.service.is_web {
            return Err(Error::new(ErrorKind::Invalid, "a file on a web server can only be read"));
        }
        Ok(())
    }
}

impl Backend for Bucket {
    fn put(&self, name: &str, content: &dyn ReadAt, existing: Existing) -> Result<()> {
        self.ensure_bucket()?;
        write::put(&self.client, &self.key(name)?, content, existing)
    }

    fn get(&self, name: &str) -> Result<Box<dyn Stored>> {
        Ok(Box::new(RemoteObject::open(&self.client, &self.key(name)?)?))
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(self.client.head(&self.key(name)?)?.is_some())
    }

    fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        self.ensure_bucket()?;
        let objects: Vec<_> = self.client.request(self.client.store.list(Some(&self.key(prefix)?)).try_collect())?;
        let describe = |object: object_store::ObjectMeta| {
            let name = object.location.as_ref().strip_prefix(&self.prefix)?.to_owned();
            Some(Listed { name, size: object.size, modified: object.last_modified.into() })
        };
        Ok(objects.into_iter().filter_map(describe).collect())
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.ensure_bucket()?;
        self.client.request(self.client.store.delete(&self.key(name)?))
    }
}
