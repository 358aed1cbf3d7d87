//! Hosts, proxies and URLs as users type them. These are often not valid URLs, so a URL parser would not do.

use super::names::Name;
use super::shape::{REMOVED, could_be_key, looks_random};

/// The words that the path of an MCP server may keep. Hosted servers put the account's secret in the path.
const MCP_PATH_WORDS: &str = "api mcp sse http stream streamable messages server rpc";
/// The words that any other path may keep. A secret can look like any word, so only those of known APIs stay.
const API_PATH_WORDS: &str = "ai anthropic api audio azure beta chat claude coding compat compatibility compatible \
    completion completions deployments embeddings engines gateway gemini generate generations google images inference \
    llm messages mode models ollama openai paas proxy rerank responses search studio";

/// The parts of an address, each with its punctuation and possibly empty.
pub struct Address<'a> {
    scheme: &'a str,
    user: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Address<'a> {
    /// Splits an address. Returns `None` if it is unclear which part is the host, as when a password holds a `/`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c));
        let (scheme, rest) =
            text.split_at(text.find("://").filter(|offset| is_scheme(&text[..*offset])).map_or(0, |offset| offset + 3));
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, host) = authority.split_at(authority.rfind('@').map_or(0, |offset| offset + 1));
        let (path, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));

        let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, "0"));
        let name = name.replace(REMOVED, "-");
        let is_name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(ipv6) => ipv6.parse::<std::net::Ipv6Addr>().is_ok(),
            None => name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)),
        };
        let is_surely_host = user.is_empty() && (name.contains('.') || name == "localhost" || authority.is_empty());
        let later_at_is_harmless = is_surely_host && !path.replace("/@", "").contains('@');
        let is_clear = is_name && port.parse::<u16>().is_ok() && !user.contains('\\');
        (is_clear && (!rest.contains('@') || later_at_is_harmless)).then_some(Self { scheme, user, host, path, query })
    }

    /// The password before the host. A user name without a password counts as one, unless it is an ordinary word such
    /// as `git`.
    pub fn password(&self) -> &'a str {
        let user = self.user.trim_end_matches('@');
        user.split_once(':').map_or(if could_be_key(user) { user } else { "" }, |(_, password)| password)
    }

    /// The scheme, host and port, normalised so that they can be compared.
    pub fn origin(&self) -> String {
        let scheme = if self.scheme.is_empty() { "https://" } else { self.scheme };
        let origin = [scheme, self.host].concat().to_lowercase();
        let usual_port = if origin.starts_with("http:") { ":80" } else { ":443" };
        origin.strip_suffix(usual_port).unwrap_or(&origin).to_owned()
    }

    /// This address with the user and query of `other`, where it has none of its own.
    pub fn with_credentials_of(&self, other: &Address<'_>) -> String {
        let user = if self.user.is_empty() { other.user } else { self.user };
        [self.scheme, user, self.host, self.path, if self.query.is_empty() { other.query } else { self.query }].concat()
    }

    /// This address without its user and password.
    pub fn without_user(&self) -> String {
        [self.scheme, self.host, self.path, self.query].concat()
    }

    /// This address without anything that could be a credential: the user, the query, the generated parts of the host
    /// name, and the path from its first segment that is not made of known words. Azure's `api-version` stays.
    pub fn without_credentials(&self, is_mcp: bool) -> String {
        let label = |label: &str| match label.split(':').next() {
            Some(name) if looks_random(name) && !name.starts_with("xn--") => label.replacen(name, REMOVED, 1),
            _ => label.to_owned(),
        };
        let host = self.host.split('.').map(label).collect::<Vec<_>>().join(".");
        let plain = self.path.split('/').take_while(|segment| is_plain(segment, is_mcp));
        let mut bare = [self.scheme, &host, &plain.collect::<Vec<_>>().join("/")].concat();
        let is_date = |date: &str| date.trim_end_matches("-preview").bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let mut pairs = self.query.split(['?', '&', '#']);
        if let Some(version) = pairs.find(|pair| pair.strip_prefix("api-version=").is_some_and(is_date)) {
            bare.extend(["?", version]);
        }
        bare
    }
}

/// Whether a segment of a path consists of known API words and version numbers.
fn is_plain(segment: &str, is_mcp: bool) -> bool {
    let is_version = |word: &str| {
        let digits = word.strip_prefix('v').map(|rest| rest.replace("beta", "").replace("alpha", ""));
        digits.is_some_and(|digits| digits.parse::<u8>().is_ok())
    };
    let known = if is_mcp { MCP_PATH_WORDS } else { API_PATH_WORDS };
    let is_word = |word: &str| word.is_empty() || known.split(' ').any(|known| known == word);
    let words = || segment.split(['-', '_']);
    words().count() <= 3 && words().all(|word| is_word(word) || is_version(word)) && !Name::new(segment).is_secret()
}
