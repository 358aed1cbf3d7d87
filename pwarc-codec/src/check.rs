//! The properties that every codec must have, as one call.

use std::io::{BufReader, Read};

use pwarc_core::Control;

use crate::{Codec, DecodeReader, Decoder, Encoder, Error, Result, decode_to_vec};

/// Tests `codec` on seeded inputs from nothing to 9 MiB. Call it from a test of your own codec.
///
/// It checks the round trip at the lowest, default and highest level; that the stream depends on neither chunking,
/// threads nor earlier use; that short input, a wrong size, a cut stream and trailing bytes are refused; and that
/// flipped bytes cause no panic and spoil no later stream.
///
/// # Errors
/// The first property that does not hold, with the level and the input's size.
pub fn check_codec(codec: &dyn Codec) -> Result<()> {
    let levels = codec.levels();
    let mut decoder = codec.decoder()?;
    let small = [0, 1, 2, 3, 61, 700, 5_000];
    let all = [&small[..], &[70_000, 9 << 20]].concat();
    for (level, sizes) in [(levels.min, &small[..]), (levels.max, &small), (levels.default, &all)] {
        let mut encoder = codec.encoder(level)?;
        for &size in sizes {
            check_input(&mut *encoder, &mut *codec.encoder(level)?, &mut *decoder, &sample(size)).map_err(|error| {
                Error::new(error.kind(), format!("codec {} at level {level}, on {size} bytes: {error}", codec.name()))
            })?;
        }
    }
    Ok(())
}

fn check_input(used: &mut dyn Encoder, fresh: &mut dyn Encoder, decoder: &mut dyn Decoder, bytes: &[u8]) -> Result<()> {
    let holds = |ok: bool, property: &str| if ok { Ok(()) } else { Err(Error::encoder(property)) };
    let (size, small) = (bytes.len() as u64, bytes.len() <= 5_000);
    let chunk = if small { 1 } else { 4_099 };
    let (one, three) = (Control::new().with_threads(1), Control::new().with_threads(3));

    holds(used.encode(&mut &*bytes, size + 1, &mut Vec::new(), &one).is_err(), "input that ends early is accepted")?;
    let (mut block, mut again) = (Vec::new(), Vec::new());
    fresh.encode(&mut &*bytes, size, &mut block, &one)?;
    used.encode(&mut BufReader::with_capacity(chunk, bytes), size, &mut again, &three)?;
    holds(block == again, "the stream depends on chunking, threads or earlier use")?;

    if small {
        let mut refuses = |block: &[u8], size| decode_to_vec(decoder, block, size).is_err();
        holds(refuses(&block, size + 1) && refuses(&block, u64::MAX), "too large a size is accepted")?;
        holds(size == 0 || refuses(&block, size - 1), "too small a size is accepted")?;
        holds(refuses(&[&block[..], &[0]].concat(), size), "a trailing byte is accepted")?;
        for at in (0..block.len()).step_by(1 + block.len() / 64) {
            holds(refuses(&block[..at], size), "a cut stream is accepted")?;
            again[at] ^= 0x55;
            // Not every format notices a flipped byte. It only has to survive one.
            refuses(&again, size);
            again[at] ^= 0x55;
        }
    }

    holds(decode_to_vec(decoder, &block[..], size)? == bytes, "the round trip changes the content")?;
    let mut reader = DecodeReader::new(decoder, BufReader::with_capacity(chunk, &block[..]), size)?;
    let mut buffer = vec![0; chunk];
    for expected in bytes.chunks(chunk) {
        reader.read_exact(&mut buffer[..expected.len()])?;
        holds(buffer.starts_with(expected), "decoding in small steps changes the content")?;
    }
    holds(reader.read(&mut buffer)? == 0, "decoding in small steps does not end")
}

/// Lines of JSON, runs, noise and far repeats, mixed.
fn sample(size: usize) -> Vec<u8> {
    let mut state = size as u64;
    let mut below = move |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound.max(1)
    };
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        match below(5) {
            0 => {
                bytes.extend(format!("{{\"id\":\"{:08x}\",\"text\":\"a\\n{}\"}}\n", below(1 << 30), below(99)).bytes())
            }
            1 => bytes.extend(std::iter::repeat_n(below(256) as u8, below(300))),
            2 => bytes.extend((0..below(40)).map(|_| below(256) as u8)),
            _ => {
                let start = below(bytes.len());
                bytes.extend_from_within(start..bytes.len().min(start + below(size / 100)));
            }
        }
    }
    bytes.truncate(size);
    bytes
}
