//! A worker's encoder, and the decoder that checks what it writes.

use std::io::{Read, Write};
use std::sync::Arc;

use pwarc_codec::{Codec, Decoder, Encoder, encode_checked, encode_stream_checked};
use pwarc_core::{Control, Digest};

use crate::{Error, ErrorKind, Options, Result, repeats};

/// A codec and a level that it is known to have.
#[derive(Clone)]
pub(super) struct Method {
    codec: Arc<dyn Codec>,
    pub codec_name: Arc<str>,
    pub level: i32,
}

impl Method {
    pub fn new(codec_name: &str, level: Option<i32>, options: &Options) -> Result<Self> {
        let codec = options.registry.get(codec_name)?;
        if codec_name.ends_with(repeats::SUFFIX) {
            let message = format!("the format reserves codec names that end in {:?}", repeats::SUFFIX);
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let levels = codec.levels();
        let level = levels.check(level.unwrap_or(levels.default))?;
        Ok(Self { codec, codec_name: codec_name.into(), level })
    }

    /// About the most memory that a [`Coder`] needs for a block of `size` bytes. This includes the compressed block and
    /// the decoder's copy of it, each as large as the content at worst.
    pub fn memory(&self, size: u64) -> u64 {
        self.codec.encoder_memory(self.level, size) + self.codec.decoder_memory(size) + 2 * size
    }
}

/// Compresses blocks and checks them. It keeps the encoder and decoder of the last method for the next block.
#[derive(Default)]
pub(super) struct Coder(Option<Contexts>);

struct Contexts {
    method: Method,
    encoder: Box<dyn Encoder>,
    decoder: Box<dyn Decoder>,
}

impl Coder {
    fn contexts(&mut self, method: &Method) -> Result<&mut Contexts> {
        let is_same =
            |kept: &Contexts| kept.method.codec_name == method.codec_name && kept.method.level == method.level;
        let contexts = match self.0.take().filter(is_same) {
            Some(kept) => kept,
            None => Contexts {
                method: method.clone(),
                encoder: method.codec.encoder(method.level)?,
                decoder: method.codec.decoder()?,
            },
        };
        Ok(self.0.insert(contexts))
    }

    /// The block for `content`, which is reported as progress.
    pub fn encode(&mut self, method: &Method, content: &[u8], control: &Control) -> Result<Vec<u8>> {
        let Contexts { encoder, decoder, .. } = self.contexts(method)?;
        let block = encode_checked(&mut **encoder, &mut **decoder, content, control)?;
        control.advance(content.len() as u64)?;
        Ok(block)
    }

    /// Writes the block for `size` bytes of `input` to `output`, and gives the digest of those bytes.
    pub fn encode_stream(
        &mut self,
        method: &Method,
        input: &mut dyn Read,
        size: u64,
        output: &mut dyn Write,
        control: &Control,
    ) -> Result<Digest> {
        let Contexts { encoder, decoder, .. } = self.contexts(method)?;
        Ok(encode_stream_checked(&mut **encoder, &mut **decoder, input, size, output, control)?)
    }
}
