//! Finding the credentials and the server for a URL.
//!
//! Left without credentials, `object_store` would ask the cloud's instance metadata address for some. So each function
//! here either hands it credentials or refuses.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use object_store::aws::AmazonS3Builder;
use object_store::azure::{MicrosoftAzureBuilder, split_sas};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig};
use pwarc_core::names::percent_decode;
use pwarc_core::{Control, fs};
use url::Url;

use super::profile::Profile;
use crate::place::address::split_scheme;
use crate::place::settings::Settings;
use crate::{Error, ErrorKind, Result};

type Connect = Box<dyn Fn(ClientOptions) -> object_store::Result<Arc<dyn ObjectStore>> + Send + Sync>;

pub(super) struct Service {
    pub connect: Connect,
    /// Text that no message may hold.
    pub secrets: Vec<String>,
    /// Whether it is a plain web server, which can only be read.
    pub is_web: bool,
}

impl Service {
    fn new<S: ObjectStore>(
        secrets: Vec<String>,
        connect: impl Fn(ClientOptions) -> object_store::Result<S> + Send + Sync + 'static,
    ) -> Self {
        Self { connect: Box::new(move |options| Ok(Arc::new(connect(options)?))), secrets, is_web: false }
    }
}

/// The service that `url` names, and the path within it.
pub(super) fn for_url<'a>(url: &'a str, settings: &Settings, control: &Control) -> Result<(Service, &'a str)> {
    let (scheme, rest) = split_scheme(url).unwrap_or_default();
    let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name =
        !bucket.is_empty() && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    match scheme.as_str() {
        "http" | "https" => Ok((web(url)?, "")),
        "s3" | "gs" | "az" if !is_name => Err(invalid("the name of a bucket, and nothing else, must follow `://`")),
        "s3" => Ok((s3(bucket, settings, control)?, path)),
        "gs" => Ok((google(bucket, settings, control)?, path)),
        "az" => Ok((azure(bucket, settings)?, path)),
        _ => Err(invalid("this kind of URL is not supported; s3://, gs://, az://, http:// and https:// are")),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

fn no_credentials(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Credentials, message)
}

fn retries() -> RetryConfig {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(5), base: 3.0 };
    // The time runs from the start of a request, so a short one would deny a slow download its retries.
    RetryConfig { backoff, max_retries: 7, retry_timeout: Duration::from_secs(600) }
}

fn endpoint(text: &str) -> Result<String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text.trim_end_matches('/').to_owned()),
        _ => Err(invalid("the server's address (the endpoint) must be a URL that starts with https:// or http://")),
    }
}

fn s3(bucket: &str, settings: &Settings, control: &Control) -> Result<Service> {
    let profile = Profile::read(settings, control)?;
    let (key, secret, token) = match (settings.text(&["AWS_ACCESS_KEY_ID"]), settings.text(&["AWS_SECRET_ACCESS_KEY"]))
    {
        (Some(key), Some(secret)) => (key, secret, settings.text(&["AWS_SESSION_TOKEN"])),
        (Some(_), None) | (None, Some(_)) => {
            return Err(no_credentials("the credentials need both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        (None, None) => match (profile.get("aws_access_key_id"), profile.get("aws_secret_access_key")) {
            (Some(key), Some(secret)) => (key, secret, profile.get("aws_session_token")),
            _ => {
                return Err(no_credentials(format!(
                    "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put keys into the \
                     profile {:?} of ~/.aws/credentials (for SSO and roles, see `aws configure export-credentials`)",
                    profile.name,
                )));
            }
        },
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_access_key_id(&key)
        .with_secret_access_key(&secret)
        .with_disable_bulk_delete(true)
        .with_retry(retries());
    if let Some(token) = &token {
        builder = builder.with_token(token);
    }
    if let Some(region) = settings.text(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or_else(|| profile.get("region")) {
        builder = builder.with_region(region);
    }
    if let Some(url) =
        settings.text(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]).or_else(|| profile.get("endpoint_url"))
    {
        builder = builder.with_endpoint(endpoint(&url)?);
    }
    // It is never asked. Passing it on lets a test watch an address of its own to prove that.
    if let Some(url) = settings.text(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"]) {
        builder = builder.with_metadata_endpoint(url);
    }
    let secrets = [key, secret].into_iter().chain(token).collect();
    Ok(Service::new(secrets, move |options| builder.clone().with_client_options(options).build()))
}

fn google(bucket: &str, settings: &Settings, control: &Control) -> Result<Service> {
    let mut builder =
        GoogleCloudStorageBuilder::new().with_bucket_name(bucket).with_disable_bulk_delete(true).with_retry(retries());
    let token = settings.text(&["GOOGLE_OAUTH_ACCESS_TOKEN"]);
    if let Some(token) = &token {
        builder = builder.with_bearer_token(token);
    } else {
        let gcloud = settings.path("APPDATA").or_else(|| settings.in_home(".config"));
        let usual = gcloud.map(|folder| folder.join("gcloud/application_default_credentials.json"));
        match settings.path("GOOGLE_APPLICATION_CREDENTIALS").or(usual) {
            Some(path) if fs::exists(&path, control)? => {
                builder = builder.with_application_credentials(path.to_string_lossy());
            }
            _ => {
                return Err(no_credentials(
                    "no credentials were found: set GOOGLE_APPLICATION_CREDENTIALS to a key file that exists, or set \
                     GOOGLE_OAUTH_ACCESS_TOKEN",
                ));
            }
        }
    }
    if let Some(url) = settings.text(&["STORAGE_EMULATOR_HOST"]) {
        builder = builder.with_base_url(&endpoint(&url)?);
    }
    Ok(Service::new(token.into_iter().collect(), move |options| builder.clone().with_client_options(options).build()))
}

fn azure(container: &str, settings: &Settings) -> Result<Service> {
    let missing = || {
        no_credentials(
            "no credentials were found: set AZURE_STORAGE_ACCOUNT, and AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN",
        )
    };
    let account = settings.text(&["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"]).ok_or_else(missing)?;
    let mut builder =
        MicrosoftAzureBuilder::new().with_account(account).with_container_name(container).with_retry(retries());
    let mut secrets = Vec::new();
    if let Some(key) = settings.text(&["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"]) {
        builder = builder.with_credential_type("access_key").with_access_key(&key);
        secrets.push(key);
    } else {
        let token = settings.text(&["AZURE_STORAGE_SAS_TOKEN"]).ok_or_else(missing)?;
        let pairs = split_sas(&token).map_err(|_| invalid("AZURE_STORAGE_SAS_TOKEN is not a SAS token"))?;
        secrets.extend(pairs.iter().filter(|(name, _)| name == "sig").map(|(_, signature)| signature.clone()));
        secrets.extend(token.split('&').filter(|pair| pair.contains("sig=")).map(str::to_owned));
        builder = builder.with_credential_type("sas_token").with_sas_authorization(pairs);
    }
    if let Some(url) = settings.text(&["AZURE_STORAGE_ENDPOINT"]) {
        builder = builder.with_endpoint(endpoint(&url)?);
    }
    Ok(Service::new(secrets, move |options| builder.clone().with_client_options(options).build()))
}

fn web(text: &str) -> Result<Service> {
    let mut url = Url::parse(text).map_err(|error| invalid(format!("it is not a valid URL: {error}")))?;
    let mut secrets: Vec<String> = url.query().into_iter().chain(url.password()).map(str::to_owned).collect();
    let mut headers = HeaderMap::new();
    if !url.username().is_empty() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = STANDARD.encode(percent_decode(&login).unwrap_or_else(|| login.into_bytes()));
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).map_err(std::io::Error::other)?;
        value.set_sensitive(true);
        headers.insert("authorization", value);
        secrets.push(encoded);
        // These fail only for a URL without a host, which a web URL always has.
        let _ = url.set_username("");
        let _ = url.set_password(None);
    }
    let builder = HttpBuilder::new().with_url(url).with_retry(retries());
    let connect = move |options: ClientOptions| {
        builder.clone().with_client_options(options.with_default_headers(headers.clone())).build()
    };
    Ok(Service { is_web: true, ..Service::new(secrets, connect) })
}
