//! Making requests from synchronous code, and putting their errors into words that hold no credential.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use pwarc_core::Control;
use tokio::runtime::{Builder, Runtime};

use super::services::Service;
use crate::{Error, ErrorKind, Result};

/// A reply may take any time as a whole, so that slow links work, but it may not fall silent for longer than this.
const SILENCE: Duration = Duration::from_secs(30);
const CANCEL_CHECK: Duration = Duration::from_millis(50);

pub(super) struct Client {
    pub service: Service,
    /// For every request that sends no content.
    pub store: Arc<dyn ObjectStore>,
    uploader: OnceLock<Arc<dyn ObjectStore>>,
    pub runtime: &'static Runtime,
    pub control: Control,
}

impl Client {
    pub fn new(service: Service, control: &Control) -> Result<Self> {
        // This fails only if the program has chosen a TLS provider already, and then that one is used.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and archives have their own encryption")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let store = (service.connect)(options().with_read_timeout(SILENCE));
        let store = store.map_err(|error| Error::new(ErrorKind::Invalid, describe(&error, &service.secrets)))?;
        Ok(Self { service, store, uploader: OnceLock::new(), runtime: runtime()?, control: control.clone() })
    }

    /// The store for requests that send content. The limit on silence would count the time spent sending, so this one
    /// has none, and its callers set a deadline by the size of the content.
    pub fn uploader(&self) -> Result<&Arc<dyn ObjectStore>> {
        if let Some(store) = self.uploader.get() {
            return Ok(store);
        }
        let store = (self.service.connect)(options()).map_err(|error| self.explain(&error))?;
        Ok(self.uploader.get_or_init(|| store))
    }

    /// Blocks until `work` is done or the caller cancels.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(async {
            let mut work = pin!(work);
            loop {
                self.control.check()?;
                if let Ok(done) = tokio::time::timeout(CANCEL_CHECK, &mut work).await {
                    return Ok(done);
                }
            }
        })
    }

    pub fn request<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        self.wait(request)?.map_err(|error| self.explain(&error))
    }

    pub fn head(&self, key: &Path) -> Result<Option<ObjectMeta>> {
        match self.request(self.store.head(key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn explain(&self, error: &object_store::Error) -> Error {
        use object_store::Error::{
            AlreadyExists, NotFound, NotSupported, PermissionDenied, Precondition, Unauthenticated,
        };
        let detail = describe(error, &self.service.secrets);
        match error {
            NotFound { .. } if detail.contains("NoSuchBucket") || detail.contains("ContainerNotFound") => {
                Error::new(ErrorKind::Io, "the bucket does not exist")
            }
            // A server says this when a request to finish an upload is repeated because its reply was lost.
            NotFound { .. } if detail.contains("NoSuchUpload") => {
                Error::new(ErrorKind::Io, "the server has ended the upload")
            }
            NotFound { .. } => Error::new(ErrorKind::NotFound, "it does not exist"),
            AlreadyExists { .. } | Precondition { .. } => Error::new(ErrorKind::Exists, "it already exists"),
            PermissionDenied { .. } | Unauthenticated { .. } => {
                Error::new(ErrorKind::Credentials, format!("access was refused: {detail}"))
            }
            NotSupported { .. } if self.service.is_web => {
                Error::new(ErrorKind::Unsupported, "the server does not send parts of files, so download it first")
            }
            _ => Error::new(ErrorKind::Io, format!("the request failed: {detail}")),
        }
    }
}

fn options() -> ClientOptions {
    // Plain HTTP is used only where the user wrote `http://`, in the URL or as the endpoint.
    ClientOptions::new().with_timeout_disabled().with_connect_timeout(Duration::from_secs(10)).with_allow_http(true)
}

/// The threads that drive all connections. They start with the first URL, so a program that uses none has none.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("pwarc-io").enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}

/// Whether the connection failed, as opposed to the server having answered.
pub(super) fn is_connection_failure(error: &object_store::Error) -> bool {
    causes(error).any(|cause| cause.is::<object_store::client::HttpError>())
}

/// The innermost cause of `error`. The outer ones quote the URL with its signature, and a server's reply can quote the
/// whole request, so only its status, code and message are kept.
fn describe(error: &object_store::Error, secrets: &[String]) -> String {
    let mut text = causes(error).last().map(ToString::to_string).unwrap_or_default();
    if let Some(reply) = text.strip_prefix("Server returned non-2xx status code: ") {
        let (status, body) = reply.split_once(": ").unwrap_or((reply, ""));
        let element = |name| Some(body.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?.to_owned());
        let parts = [Some(format!("the server answered {status}")), element("Code"), element("Message")];
        text = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
    }
    // Text this short is no secret, and hiding it would garble the message.
    for secret in secrets.iter().filter(|secret| secret.len() >= 4) {
        text = text.replace(secret, "[hidden]");
    }
    text
}
