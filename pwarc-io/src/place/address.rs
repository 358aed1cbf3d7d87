//! Telling URLs from paths, and showing them without their credentials.

use std::ffi::OsStr;

use pwarc_core::names::percent_decode;

use crate::{Error, ErrorKind, Result};

/// The scheme of a URL in lower case, and what follows `://`.
pub(super) fn split_scheme(address: &str) -> Option<(String, &str)> {
    let (scheme, rest) = address.split_once("://")?;
    // A single letter is a Windows drive.
    let is_scheme = scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

/// Whether `address` starts with a scheme and `://`, whether or not that scheme is supported.
pub fn is_url(address: impl AsRef<OsStr>) -> bool {
    split_scheme(&address.as_ref().to_string_lossy()).is_some()
}

pub(super) fn is_web(address: &str) -> bool {
    split_scheme(address).is_some_and(|(scheme, _)| scheme == "http" || scheme == "https")
}

/// `address` for a message. A URL loses its user name and password, and a web URL its query, which may be a signature.
///
/// ```
/// let name = pwarc_io::place::display_name("https://me:secret@example.com/a.pwarc?signature=secret");
/// assert_eq!(name, "https://example.com/a.pwarc");
/// ```
pub fn display_name(address: impl AsRef<OsStr>) -> String {
    let address = address.as_ref().to_string_lossy();
    let Some((scheme, rest)) = split_scheme(&address) else {
        return address.into_owned();
    };
    let rest = if is_web(&address) || scheme == "az" { split_query(rest).0 } else { rest };
    let authority = rest.split('/').next().unwrap_or(rest);
    // A password may hold a slash, and then only its colon shows that the first part is not a host.
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let may_hide_password = authority.contains(':') && !authority.contains('@') && !has_port;
    let searched = if may_hide_password { rest } else { authority };
    let host_start = searched.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

fn split_query(url: &str) -> (&str, &str) {
    url.split_at(url.find(['?', '#']).unwrap_or(url.len()))
}

/// The URL of the folder that holds the object at `url`, and the object's name.
pub(super) fn split_last(url: &str) -> Result<(String, String)> {
    let (path, query) = if is_web(url) { split_query(url) } else { (url, "") };
    let parts = path.rsplit_once('/').filter(|(parent, name)| !name.is_empty() && !parent.ends_with(":/"));
    let Some((parent, name)) = parts else {
        return Err(Error::new(ErrorKind::Invalid, "the URL names a bucket or a folder, and not a file in it"));
    };
    // The name in a bucket's URL is the object's key as it stands, which is how the services' own commands take it.
    let decoded = percent_decode(name).filter(|_| is_web(url)).and_then(|bytes| String::from_utf8(bytes).ok());
    Ok((format!("{parent}{query}"), decoded.unwrap_or_else(|| name.to_owned())))
}
