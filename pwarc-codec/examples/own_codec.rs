//! Adds a run-length codec to a registry, and runs the codec properties on it.

use std::io::{BufRead, Write};

use pwarc_codec::{Codec, Control, Decoder, Encoder, Levels, Registry, Result, Step, check_codec, encode_checked};

/// Pairs of a count and a byte. A count of 0 ends the stream.
struct RunLength;

impl Codec for RunLength {
    fn name(&self) -> &str {
        "example-rle"
    }

    fn levels(&self) -> Levels {
        Levels::NONE
    }

    fn encoder(&self, _level: i32) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Self))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(Expect::Count))
    }
}

impl Encoder for RunLength {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, _: &Control) -> Result<()> {
        let mut count = 0u8;
        let mut last = 0;
        for _ in 0..size {
            let mut byte = [0];
            input.read_exact(&mut byte)?;
            if count > 0 && (byte[0] != last || count == u8::MAX) {
                output.write_all(&[std::mem::take(&mut count), last])?;
            }
            count += 1;
            last = byte[0];
        }
        if count > 0 {
            output.write_all(&[count, last])?;
        }
        Ok(output.write_all(&[0])?)
    }
}

/// The decoder's state: what it needs next. That is a count, the byte to repeat, or room in the output.
#[derive(Clone, Copy)]
enum Expect {
    Count,
    Byte { count: usize },
    Room { count: usize, byte: u8 },
}

impl Decoder for Expect {
    fn reset(&mut self, _size: u64) -> Result<()> {
        *self = Self::Count;
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let mut step = Step { consumed: 1, ..Step::default() };
        match (*self, input.first()) {
            (Self::Room { count, byte }, _) => {
                step = Step { produced: count.min(output.len()), ..Step::default() };
                output[..step.produced].fill(byte);
                let count = count - step.produced;
                *self = if count == 0 { Self::Count } else { Self::Room { count, byte } };
            }
            (_, None) => step.consumed = 0,
            (Self::Count, Some(0)) => step.ended = true,
            (Self::Count, Some(&count)) => *self = Self::Byte { count: count.into() },
            (Self::Byte { count }, Some(&byte)) => *self = Self::Room { count, byte },
        }
        Ok(step)
    }
}

fn main() -> Result<()> {
    check_codec(&RunLength)?;

    // Give this registry to a reader or writer of packages, and entries can name the codec.
    let registry = Registry::default().register(RunLength);
    let codec = registry.get("example-rle")?;
    let block = encode_checked(&mut *codec.encoder(0)?, &mut *codec.decoder()?, &[7; 1000], &Control::new())?;
    println!("1000 bytes became {}; the registry has {registry:?}", block.len());
    Ok(())
}

#[test]
fn the_example_runs() -> Result<()> {
    main()
}
