//! No compression.

use std::io::{BufRead, Read, Write};

use pwarc_core::Control;

use crate::input::copy_exact;
use crate::{Codec, Decoder, Encoder, Levels, Result, Step};

/// The codec `stored`: the bytes themselves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stored;

impl Codec for Stored {
    fn name(&self) -> &str {
        "stored"
    }

    fn levels(&self) -> Levels {
        Levels::NONE
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        self.levels().check(level)?;
        Ok(Box::new(Copier { remaining: 0 }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(Copier { remaining: 0 }))
    }
}

struct Copier {
    remaining: u64,
}

impl Encoder for Copier {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, _: &Control) -> Result<()> {
        copy_exact(input, size, output)
    }
}

impl Decoder for Copier {
    fn reset(&mut self, size: u64) -> Result<()> {
        self.remaining = size;
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let copied = input.take(self.remaining).read(output)?;
        self.remaining -= copied as u64;
        Ok(Step { consumed: copied, produced: copied, ended: self.remaining == 0 })
    }
}
