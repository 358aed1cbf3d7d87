//! Codecs by name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{Codec, Error, ErrorKind, Result};

/// The codec of an entry that names none.
pub const DEFAULT_CODEC: &str = "brotli";

/// Codecs by name. The default registry has the built-in codecs whose features are on.
#[derive(Clone)]
pub struct Registry(BTreeMap<String, Arc<dyn Codec>>);

impl Registry {
    /// A registry with no codec.
    pub fn empty() -> Self {
        Self(BTreeMap::new())
    }

    /// Adds `codec`, in place of any with its name.
    #[must_use]
    pub fn register(mut self, codec: impl Codec + 'static) -> Self {
        self.0.insert(codec.name().to_owned(), Arc::new(codec));
        self
    }

    /// The codec called `name`.
    ///
    /// # Errors
    /// If there is none. The message lists the names that there are.
    pub fn get(&self, name: &str) -> Result<Arc<dyn Codec>> {
        self.0.get(name).cloned().ok_or_else(|| {
            let known = self.iter().map(Codec::name).collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::UnknownCodec, format!("unknown codec {name:?} (known: {known})"))
        })
    }

    /// The codecs, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &dyn Codec> {
        self.0.values().map(|codec| &**codec)
    }
}

impl Default for Registry {
    #[allow(clippy::let_and_return, reason = "which line is last depends on the features")]
    fn default() -> Self {
        let registry = Self::empty();
        #[cfg(feature = "brotli")]
        let registry = registry.register(crate::Brotli);
        #[cfg(feature = "deflate")]
        let registry = registry.register(crate::Deflate);
        #[cfg(feature = "jsonl")]
        let registry = registry.register(crate::Jsonl);
        #[cfg(feature = "stored")]
        let registry = registry.register(crate::Stored);
        #[cfg(feature = "zstd")]
        let registry = registry.register(crate::Zstd);
        registry
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
