//! The calls for `.pwarc` packages.

pub mod read;
pub mod stream;
pub mod write;

use pwarc_any::Source;
use pwarc_format::{Compression, Registry};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use ts_rs::TS;

type Package = pwarc_format::Package<Source>;

/// The name of a codec.
#[derive(TS)]
#[ts(type = r#""brotli" | "zstd" | "jsonl" | "deflate" | "stored""#)]
struct CodecName(String);

impl<'de> Deserialize<'de> for CodecName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Registry::default().get(&name).map_err(D::Error::custom)?;
        Ok(Self(name))
    }
}

/// `dense` lets related sessions share blocks, which is smaller and quicker. `best` is as small as it gets, and slow to
/// write. pi-web's own reader opens neither.
#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    Dense,
    Best,
}

impl Preset {
    pub fn compression(self) -> Compression {
        match self {
            Self::Dense => Compression::dense(),
            Self::Best => Compression::best(),
        }
    }
}
