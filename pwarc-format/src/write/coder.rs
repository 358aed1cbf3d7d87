//! A worker's encoder and the decoder that checks it.

use std::io::{Read, Write};
use std::sync::Arc;

use pwarc_codec::{Decoder, Encoder, encode_checked, encode_stream_checked};
use pwarc_core::Digest;

use crate::{Options, Result};

/// A codec and a level that it is known to have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Method {
    pub codec: Arc<str>,
    pub level: i32,
}

impl Method {
    pub fn new(codec: &str, level: Option<i32>, options: &Options) -> Result<Self> {
        let levels = options.registry.get(codec)?.levels();
        Ok(Self { codec: codec.into(), level: levels.check(level.unwrap_or(levels.default))? })
    }
}

struct Contexts {
    method: Method,
    encoder: Box<dyn Encoder>,
    decoder: Box<dyn Decoder>,
}

/// Keeps the contexts of the last method used.
#[derive(Default)]
pub(super) struct Coder(Option<Contexts>);

impl Coder {
    fn contexts(&mut self, method: &Method, options: &Options) -> Result<&mut Contexts> {
        let contexts = match self.0.take().filter(|contexts| contexts.method == *method) {
            Some(contexts) => contexts,
            None => {
                let codec = options.registry.get(&method.codec)?;
                Contexts { method: method.clone(), encoder: codec.encoder(method.level)?, decoder: codec.decoder()? }
            }
        };
        Ok(self.0.insert(contexts))
    }

    pub fn encode(&mut self, method: &Method, bytes: &[u8], options: &Options) -> Result<Vec<u8>> {
        let Contexts { encoder, decoder, .. } = self.contexts(method, options)?;
        let block = encode_checked(&mut **encoder, &mut **decoder, bytes, &options.control)?;
        options.control.advance(bytes.len() as u64)?;
        Ok(block)
    }

    pub fn encode_stream(
        &mut self,
        method: &Method,
        input: &mut dyn Read,
        size: u64,
        output: &mut dyn Write,
        options: &Options,
    ) -> Result<Digest> {
        let Contexts { encoder, decoder, .. } = self.contexts(method, options)?;
        Ok(encode_stream_checked(&mut **encoder, &mut **decoder, input, size, output, &options.control)?)
    }
}
